#include "overlay/early_data.hpp"

#include <utility>

#include "step/transport.hpp"
#include "util/timeouts.hpp"

namespace muster::overlay {

void EarlyData::send_kept() {
  urgent_ = sequence_.resume_point().forgotten + sequence_.kept().size();
  is_due_ = true;
  flush();
}

void EarlyData::batch(const std::function<void()> &action) {
  is_batching_ = true;
  action();
  is_batching_ = false;
  flush();
}

bool EarlyData::accepts(const Datagram &datagram) const {
  return datagram.resume.link == link_ && (datagram.resume.node == kHub) != (self_ == kHub);
}

void EarlyData::receive(const Datagram &datagram, const std::function<void(View)> &deliver) {
  if (is_stopped_) return;
  sequence_.receive(step::Message(datagram.resume).encode());
  if (is_acknowledged()) retry_timer_.reset();
  is_due_ = self_ == kHub;
  batch([&] {
    for (const View message : datagram.messages) {
      if (!is_stopped_ && sequence_.receive(message)) deliver(message);
    }
  });
}

// If all nodes send at once, the hub's socket overflows. They then try again in the order of their
// numbers, no faster than the hub can answer.
void EarlyData::flush() {
  if (is_batching_ || is_stopped_ || !std::exchange(is_due_, false)) return;
  transmit(timeouts::kRepeatDatagram +
           std::chrono::floor<Duration>(self_ * timeouts::kRepeatDatagramPerNode));
}

void EarlyData::transmit(Duration retry) {
  Datagram datagram{sequence_.resume_point()};
  std::tie(datagram.resume.node, datagram.resume.link) = std::tuple(self_, link_);
  size_t size = 0;
  for (const SharedBytes &message : sequence_.kept()) {
    size += sizeof(uint32_t) + message->size();
    if (size > kMostBytes || datagram.resume.forgotten + datagram.messages.size() >= urgent_) break;
    datagram.messages.emplace_back(*message);
  }
  send_(datagram);
  if (self_ != kHub) retry_timer_ = after_(retry, [this, retry] { transmit(2 * retry); });
}

void EarlyData::stop() {
  is_stopped_ = true;
  retry_timer_.reset();
}

}  // namespace muster::overlay
