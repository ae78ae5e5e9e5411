// Converts the nodes' times to the hub's, so that failures on different nodes can be ordered.
//
// A message arrives after it was sent. So each one that has the sender's time bounds the difference
// between two clocks from one side, and a few round trips enclose it.
#pragma once

#include <map>

#include "health/messages.hpp"
#include "step/transport.hpp"

namespace muster::health {

// A time on the hub's clock, which is right to within `error`.
struct Moment {
  Time time;
  Clock::duration error{};
};

class Clocks : NonCopyable {
 public:
  explicit Clocks(step::Transport &transport);

  // A message has just arrived that the node sent at this time.
  void heard(NodeId node, uint64_t sent_at);
  // Starts some round trips, unless that was done a moment ago.
  void measure(NodeId node);

  Moment convert(NodeId node, uint64_t stamp) const;

 private:
  // The bounds of the hub's time minus the node's. Clocks drift, so bounds are used only briefly.
  struct Offset {
    Time since;
    Clock::duration at_most;
    std::optional<Clock::duration> at_least{};
    int probes = 0;
  };

  void probe(NodeId node);

  step::Transport &transport_;
  std::map<NodeId, Offset> offsets_;
};

}  // namespace muster::health
