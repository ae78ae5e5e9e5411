// The send queue and the receive queue at the two ends of a channel. Neither ever blocks.
#pragma once

#include <map>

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

  // The message's size, once that is known.
  size_t size = 0;
  bool done = false;
  Error error{};
  // Its key in its queue: the tag of a recv or 0 for a send, and then the order of posting.
  std::pair<uint64_t, uint64_t> place{};

  void end(Error with = {}) {
    done = true;
    error = std::move(with);
  }
};

// The transfers of one channel. After a failure, all queued and later transfers fail.
class TransferQueue : NonCopyable {
 public:
  virtual void post(Transfer &transfer) = 0;
  virtual void withdraw(Transfer &transfer) = 0;
  virtual void fail(const Error &error);

  // Fails the queue with a final error, so that no wait asks the hub for the cause.
  void fail_finally(const Error &verdict);
  bool awaits_verdict() const { return !has_verdict_; }

  Link *link() const { return link_.get(); }
  void attach(std::unique_ptr<Link> link);
  bool is_busy() const { return !queue_.empty(); }
  // Increases whenever the queue makes progress.
  uint64_t progress_count() const { return progress_count_; }

 protected:
  ~TransferQueue() = default;

  // Runs `move`, which returns whether it made progress. If `move` throws, the queue fails.
  template <class Move>
  bool run_or_fail(Move move) {
    bool moved = true;
    if (const Error error = catch_error([&] { moved = move(); })) fail(error);
    progress_count_ += moved ? 1 : 0;
    return moved;
  }

  void enqueue(Transfer &transfer);

  std::unique_ptr<Link> link_;
  // The unfinished transfers, by their places.
  std::map<std::pair<uint64_t, uint64_t>, Transfer *> queue_;
  Error broken_;

 private:
  bool has_verdict_ = false;
  uint64_t progress_count_ = 0;
  uint64_t posted_count_ = 0;
};

class SendQueue final : public TransferQueue {
 public:
  void post(Transfer &transfer) override;
  void withdraw(Transfer &transfer) override;
  void fail(const Error &error) override;

  // Writes what the link will take. Returns whether it made progress.
  bool advance();

 private:
  bool write_some();

  // The progress of the first transfer in the queue, once it has started.
  std::optional<Source> source_;
  size_t envelope_sent_ = 0;
};

// A message stays in the link, which gives the sender back pressure, until a matching recv is
// posted. It is copied to the unexpected queue only to reach a later message, or when advance() is
// told to drain the link.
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

  // By tag, and then in the order of arrival.
  using Messages = std::multimap<uint64_t, Message>;

  static bool fits(Transfer &transfer, const wire::peer::Envelope &envelope);
  void take_unexpected(Transfer &transfer, Messages::iterator message);
  bool read_envelope();
  void match_envelope(bool drain);
  bool read_some();

  Messages unexpected_;
  // The message that is arriving, and its destination: the recv `matched_` or, if that is null,
  // the unexpected message `buffered_`.
  std::optional<wire::peer::Envelope> envelope_;
  std::optional<Sink> sink_;
  Transfer *matched_ = nullptr;
  Messages::iterator buffered_;
};

}  // namespace muster::comm
