// The loopback port that PMIx clients are told to connect to.
//
// OpenPMIx costs a node megabytes, threads and time for every rank of the whole step, so nothing is
// started until the first client comes. It then runs in a process of its own, muster-pmix, which is
// handed each client whose owner the kernel vouches for.
#pragma once

#include "io/listener.hpp"
#include "io/stream.hpp"
#include "proto/pmix/service.hpp"

namespace muster::pmix {

class Frontend : io::Stream::Handler {
 public:
  Frontend(io::Loop &loop, core::Node &node);

  uint16_t port() const { return port_; }

  void task_started(Rank rank, pid_t pid);
  void task_exited(Rank rank);

  // Serves what the server has sent so far.
  void catch_up();

 private:
  Frontend(io::Loop &loop, core::Node &node, Fd listener);

  void accept(Fd client);
  void start_when_ready();
  void start(const step::Layout &layout);
  void hand_over(Fd client);
  void on_progress() override;
  void on_closed(int error_number) override;

  io::Loop &loop_;
  core::Node &node_;
  Service service_;
  uint16_t port_;
  io::Listener listener_;
  std::map<Rank, pid_t> pids_;
  std::vector<Fd> waiting_;
  bool starting_ = false;
  pid_t server_pid_ = 0;
  std::optional<io::Stream> server_;
};

}  // namespace muster::pmix
