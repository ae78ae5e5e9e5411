// All that the core knows of the world beyond it. The core does no I/O: messages and alarms come
// in as calls, and go out through this interface, which the agent, the hub and the tests implement.
#pragma once

#include <functional>
#include <span>

#include "step/messages.hpp"
#include "util/timer.hpp"

namespace muster::core {

using Message = wire::step::Message;

class Transport : NonCopyable {
 public:
  virtual ~Transport() = default;

  // Messages to one node arrive in order, unless it is gone. Never calls back into the core.
  virtual void multicast(std::span<const NodeId> to, const Message &message) = 0;
  void send(NodeId to, const Message &message) { multicast({&to, 1}, message); }

  virtual Time now() const = 0;
  virtual Timer after(Duration delay, std::function<void()> action) = 0;
};

}  // namespace muster::core
