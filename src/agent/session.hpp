// One connection from a task: a hello, and then whichever dialect that asks for.
#pragma once

#include "io/protocol.hpp"
#include "io/stream.hpp"
#include "util/weak_guard.hpp"
#include "wire/local.hpp"

namespace muster::agent {

class Session : public dialect::Client, io::Stream::Handler {
 public:
  struct Admission {
    Bytes answer;
    std::unique_ptr<dialect::Protocol> dialect;
  };

  class Owner : muster::NonCopyable {
   public:
    virtual ~Owner() = default;

    // Throws to refuse.
    virtual Admission admit(Session &session, const wire::local::Hello &hello) = 0;
    virtual void catch_up(Rank rank) = 0;
    // The owner must retire the session.
    virtual void closed(Session &session) = 0;
  };

  Session(io::Loop &loop, Fd socket, pid_t pid, Owner &owner, io::Stream::Reading reading);

  // In place of the hello, which a client of PMI_PORT does not send. Throws if the owner refuses.
  void start_pmi(Rank rank);

  Rank rank() const override { return rank_; }
  pid_t pid() const { return pid_; }
  bool is_native() const { return native_; }

  // Serves what has arrived, unless this is the session that is being served.
  void serve_pending();

  void send(View head, SharedBytes tail, Fd attached) override;
  void catch_up() override { owner_.catch_up(rank_); }

 private:
  void on_progress() override;
  void on_closed(int error_number) override;
  size_t greet(View input);

  io::Loop &loop_;
  Owner &owner_;
  pid_t pid_;
  Rank rank_ = 0;
  bool native_ = false;
  bool serving_ = false;
  io::Stream stream_;
  std::unique_ptr<dialect::Protocol> protocol_;
  WeakGuard guard_;
};

}  // namespace muster::agent
