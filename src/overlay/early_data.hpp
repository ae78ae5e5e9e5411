// One end of the datagrams that go ahead of a link's first connection, without I/O. Only links
// to the hub of a large step have them.
//
// A datagram holds what a new connection would start with: a Resume, and the messages that the
// Sequence still keeps. So one that is lost, repeated or late does no harm, and the connection,
// which is being made meanwhile, delivers whatever is missing. The hub answers each datagram. An
// agent repeats its own until the answer comes.
#pragma once

#include <functional>

#include "overlay/sequence.hpp"
#include "util/timer.hpp"

namespace muster::overlay {

struct Datagram {
  step::Resume resume;
  std::vector<View> messages{};

  static auto fields(auto &m) { return std::tie(m.resume, m.messages); }
};

class EarlyData : NonCopyable {
 public:
  using Send = std::function<void(const Datagram &)>;
  using After = std::function<Timer(Duration, std::function<void()>)>;

  // With its encryption and headers, a datagram then fits any IPv6 path.
  static constexpr size_t kMostBytes = 1100;

  // `link` is the link's name, as in Resume.
  EarlyData(Sequence &sequence, NodeId self, uint64_t link, Send send, After after)
      : sequence_(sequence),
        self_(self),
        link_(link),
        send_(std::move(send)),
        after_(std::move(after)) {}

  // Call when the Sequence has kept an urgent message. Others are sent only ahead of such a one.
  void send_kept();
  // What `action` has sent goes in one datagram.
  void batch(const std::function<void()> &action);

  // Whether the datagram is from the other end of this link.
  bool accepts(const Datagram &datagram) const;
  // Calls `deliver` for each new message.
  void receive(const Datagram &datagram, const std::function<void(View)> &deliver);

  // May be called from `deliver`.
  void stop();

 private:
  void flush();
  void transmit(Duration retry);
  bool is_acknowledged() const { return sequence_.resume_point().forgotten >= urgent_; }

  Sequence &sequence_;
  NodeId self_;
  uint64_t link_;
  Send send_;
  After after_;
  // How many messages the link had been given, up to the latest urgent one.
  uint64_t urgent_ = 0;
  bool is_due_ = false;
  bool is_batching_ = false;
  bool is_stopped_ = false;
  Timer retry_timer_;
};

}  // namespace muster::overlay
