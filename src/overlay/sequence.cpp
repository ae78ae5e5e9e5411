#include "overlay/sequence.hpp"

#include "step/transport.hpp"
#include "util/limits.hpp"

namespace muster::overlay {
namespace {

// An acknowledgement costs the peer a wake-up, so it waits for 32 small messages or a few large
// ones.
constexpr size_t kAcknowledgeAfter = 256 * limits::kKiB;
constexpr size_t kCostOfAMessage = kAcknowledgeAfter / 32;

}  // namespace

void Sequence::forget_until(uint64_t count) {
  if (count > forgotten_ + kept_.size()) {
    fail(MUSTER_ERR_PROTOCOL, "the other end acknowledges more than it was sent");
  }
  for (; forgotten_ < count; ++forgotten_) kept_.pop_front();
}

bool Sequence::receive(View message) {
  if (const auto acknowledge = step::decode_as<step::Acknowledge>(message)) {
    forget_until(acknowledge->received);
    return false;
  }
  if (const auto resume = step::decode_as<step::Resume>(message)) {
    if (resume->forgotten > received_) fail(MUSTER_ERR_PROTOCOL, "the other end has lost messages");
    forget_until(resume->received);
    repeats_ = received_ - resume->forgotten;
    return false;
  }
  if (repeats_ > 0) {
    --repeats_;
    return false;
  }
  ++received_;
  unacknowledged_bytes_ += std::max(message.size(), kCostOfAMessage);
  return true;
}

std::optional<step::Acknowledge> Sequence::take_acknowledgement() {
  if (unacknowledged_bytes_ < kAcknowledgeAfter) return std::nullopt;
  unacknowledged_bytes_ = 0;
  return step::Acknowledge{received_};
}

}  // namespace muster::overlay
