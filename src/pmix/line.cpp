#include "pmix/line.hpp"

#include "util/socket.hpp"
#include "wire/frame.hpp"

namespace muster::pmix {

using namespace wire::pmix;

void Line::send(const ToAgent &message) {
  const Bytes frame = wire::frame(message);
  const std::lock_guard lock(sending_);
  if (!send_all(socket_.get(), frame)) fail(MUSTER_ERR_LOST, "the agent is gone");
}

uint64_t Line::remember(Done done) {
  const std::lock_guard lock(mutex_);
  open_.emplace(++last_id_, std::move(done));
  return last_id_;
}

Line::Done Line::recall(uint64_t id) {
  const std::lock_guard lock(mutex_);
  Done done = std::move(open_.at(id));
  open_.erase(id);
  return done;
}

// One frame at a time, so that a descriptor arrives with the frame that it was sent with.
void Line::serve(const Events &events) {
  for (;;) {
    Fd attached;
    const std::optional<Bytes> bytes = wire::receive_frame(socket_.get(), &attached);
    if (!bytes) return;
    std::visit(Overloaded{[&](const Reply &reply) { recall(reply.id)(reply.error, reply.data); },
                          [&](const Modex &modex) { events.on_modex(modex); },
                          [&](const Dismiss &dismiss) { events.on_dismiss(dismiss.id); },
                          [&](const Connection &) { events.on_connection(std::move(attached)); }},
               wire::decode<ToServer>(*bytes));
  }
}

}  // namespace muster::pmix
