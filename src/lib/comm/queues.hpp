// The two ends of a channel, which runs one way between two ranks. Neither ever waits.
#pragma once

#include <list>

#include "lib/comm/link.hpp"
#include "lib/comm/staging.hpp"
#include "wire/peer.hpp"

namespace muster::comm {

// One send or recv.
struct Transfer {
  enum class Direction { send, recv };

  Direction direction;
  int peer;
  int tag;
  void *data;
  size_t capacity;

  // The message's, once that is known.
  size_t size = 0;
  bool done = false;
  Error error{};

  void end(Error with = {}) {
    done = true;
    error = std::move(with);
  }
};

// A channel that has failed stays so, and fails the transfers in it.
class TransferQueue : NonCopyable {
 public:
  virtual void post(Transfer &transfer) = 0;
  virtual void withdraw(Transfer &transfer) = 0;
  virtual void fail(const Error &error);

  // Fails it for a reason that needs no more looking into.
  void fail_finally(const Error &verdict);
  bool awaits_verdict() const { return !has_verdict_; }

  Link *link() const { return link_.get(); }
  void attach(std::unique_ptr<Link> link);
  bool is_busy() const { return !queue_.empty(); }
  // Grows whenever anything moves.
  uint64_t progress_count() const { return progress_count_; }

 protected:
  ~TransferQueue() = default;

  // Runs `move`, which says whether anything did. If it throws, the channel fails.
  template <class Move>
  bool run_or_fail(Move move) {
    bool moved = true;
    if (const Error error = catch_error([&] { moved = move(); })) fail(error);
    progress_count_ += moved ? 1 : 0;
    return moved;
  }

  std::unique_ptr<Link> link_;
  // Those not yet done, oldest first.
  std::list<Transfer *> queue_;
  Error broken_;

 private:
  bool has_verdict_ = false;
  uint64_t progress_count_ = 0;
};

class SendQueue final : public TransferQueue {
 public:
  void post(Transfer &transfer) override;
  void withdraw(Transfer &transfer) override;
  void fail(const Error &error) override;

  // Says whether anything moved.
  bool advance();

 private:
  bool write_some();

  // Of the first in the queue, once it has its turn.
  std::optional<Source> source_;
  size_t envelope_sent_ = 0;
};

// A message stays in the link, and so holds its sender back, until there is a recv for it. It is
// set aside only to get at a later one, or when advance() is told to drain the link.
class RecvQueue final : public TransferQueue {
 public:
  void post(Transfer &transfer) override;
  void withdraw(Transfer &transfer) override;
  void fail(const Error &error) override;

  bool advance(bool drain);

 private:
  struct Message {
    wire::peer::Envelope envelope;
    std::unique_ptr<char[]> bytes;
  };

  static bool fits(Transfer &transfer, const wire::peer::Envelope &envelope);
  void take_unexpected(Transfer &transfer, std::list<Message>::iterator message);
  bool read_envelope();
  void match_envelope(bool drain);
  bool read_some();

  std::list<Message> unexpected_;
  // The message that is arriving, and where it goes: to `matched_`, or else to the last set aside.
  std::optional<wire::peer::Envelope> envelope_;
  std::optional<Sink> sink_;
  Transfer *matched_ = nullptr;
};

}  // namespace muster::comm
