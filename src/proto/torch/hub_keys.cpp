#include "proto/torch/hub_keys.hpp"

#include <cstdlib>
#include <utility>

namespace muster::torch {
namespace {

// Cached values must be small, because every subscribed node gets all of them, needed or not.
constexpr size_t kLongestCachedValue = 4 * limits::kKiB;
// An estimate of the heap overhead of a key, or of an item of a queue.
constexpr size_t kOverhead = 128;

}  // namespace

void Keys::execute(const HubRequest &request, HubReply &reply) {
  const std::vector<View> &keys = request.keys;
  const std::vector<View> &values = request.values;
  switch (request.action) {
    case Action::nothing:
      return;
    case Action::set:
      for (size_t at = 0; at < keys.size(); ++at) write(keys[at], values.at(at), true);
      return;
    case Action::append:
      return append(keys.at(0), values.at(0));
    case Action::push:
      return push(keys.at(0), values.at(0));
    case Action::compare_set:
      reply.values = {compare_set(keys.at(0), values.at(0), values.at(1))};
      return;
    case Action::add:
      reply.number = add(keys.at(0), request.number);
      return;
    case Action::erase:
      reply.number = erase(keys.at(0)) ? 1 : 0;
      return;
    case Action::get:
      reply.values = get(keys);
      return;
    case Action::check:
      reply.number = std::all_of(keys.begin(), keys.end(), [&](View k) { return has(k); }) ? 1 : 0;
      return;
    case Action::list:
      for (const auto &[key, slot] : slots_) {
        if (slot.value) reply.values.push_back(key);
      }
      [[fallthrough]];
    case Action::count:
      reply.number = static_cast<int64_t>(value_count_);
      return;
    case Action::pop:
    case Action::length:
      reply.number = static_cast<int64_t>(length_at(keys.at(0)));
      if (request.action == Action::pop && reply.number > 0) reply.values = {pop(keys[0])};
      return;
    default:
      fail(MUSTER_ERR_VERSION, "the hub, of muster {}, does not know that request", MUSTER_VERSION);
  }
}

Entry Keys::entry_of(View key, const Slot &slot) {
  return {Bytes(key), slot.value.has_value(), slot.queue.has_value(),
          slot.is_cached ? slot.value : std::nullopt};
}

std::vector<Entry> Keys::entries() const {
  std::vector<Entry> all;
  all.reserve(slots_.size());
  for (const auto &[key, slot] : slots_) all.push_back(entry_of(key, slot));
  return all;
}

void Keys::clear() {
  slots_.clear();
  bytes_ = 0;
  value_count_ = 0;
}

const Bytes *Keys::value_at(View key) const {
  const auto slot = slots_.find(key);
  return slot != slots_.end() && slot->second.value ? &*slot->second.value : nullptr;
}

size_t Keys::length_at(View key) const {
  const auto slot = slots_.find(key);
  return slot != slots_.end() && slot->second.queue ? slot->second.queue->size() : 0;
}

bool Keys::has(View key) const { return value_at(key) != nullptr || length_at(key) > 0; }

bool Keys::claim(View key) {
  if (value_at(key) != nullptr) return true;
  const auto slot = slots_.find(key);
  if (slot == slots_.end() || slot->second.claimed >= length_at(key)) return false;
  ++slot->second.claimed;
  return true;
}

Keys::Slot &Keys::make_room(View key, size_t more, size_t freed) {
  if (!slots_.contains(key)) more += kOverhead + key.size();
  if (bytes_ - freed + more > limit_) {
    fail(MUSTER_ERR_LIMIT, "the store holds {} bytes, and the limit is {}", bytes_, limit_);
  }
  bytes_ = bytes_ - freed + more;
  return slots_[Bytes(key)];
}

// A value that has changed once is likely to change again, so nodes do not cache it.
void Keys::write(View key, View value, bool may_cache) {
  const Bytes *old = value_at(key);
  if (old != nullptr && *old == value) return;
  const bool is_new = old == nullptr;
  Slot &slot = make_room(key, value.size(), is_new ? 0 : old->size());
  slot.value = value;
  if (is_new) ++value_count_;
  const bool was_cached =
      std::exchange(slot.is_cached, is_new && may_cache && value.size() <= kLongestCachedValue);
  if (is_new || was_cached) events_.on_update(entry_of(key, slot), was_cached);
  events_.on_write(key);
}

void Keys::append(View key, View more) {
  if (value_at(key) == nullptr) return write(key, more, false);
  Slot &slot = make_room(key, more.size(), 0);
  slot.value->append(more);
  if (std::exchange(slot.is_cached, false)) events_.on_update(entry_of(key, slot), true);
  events_.on_write(key);
}

Bytes Keys::compare_set(View key, View expected, View desired) {
  const Bytes *old = value_at(key);
  // For an absent key, torch's server replies with the expected value.
  if (old == nullptr && !expected.empty()) return Bytes(expected);
  if (old != nullptr && *old != expected) return *old;
  write(key, desired, false);
  return Bytes(desired);
}

// Parses as std::stoll() does, which is what torch uses.
std::optional<int64_t> Keys::number_at(View key) const {
  const Bytes *text = value_at(key);
  if (text == nullptr) return 0;
  char *end = nullptr;
  errno = 0;
  const int64_t number = std::strtoll(text->c_str(), &end, 10);
  if (errno != 0 || end == text->c_str()) return std::nullopt;
  return number;
}

int64_t Keys::add(View key, int64_t more) {
  const std::optional<int64_t> old = number_at(key);
  if (!old) fail(MUSTER_ERR_ARGUMENT, "cannot add to {}, whose value is no number", quote(key));
  const auto sum = static_cast<int64_t>(static_cast<uint64_t>(*old) + static_cast<uint64_t>(more));
  write(key, std::to_string(sum), false);
  return sum;
}

bool Keys::erase(View key) {
  if (value_at(key) == nullptr) return false;
  const auto place = slots_.find(key);
  Slot &slot = place->second;
  bytes_ -= slot.value->size();
  --value_count_;
  slot.value.reset();
  slot.is_cached = false;
  events_.on_update(entry_of(key, slot), true);
  if (!slot.queue) {
    bytes_ -= kOverhead + key.size();
    slots_.erase(place);
  }
  return true;
}

void Keys::push(View key, View value) {
  Slot &slot = make_room(key, kOverhead + value.size(), 0);
  if (!slot.queue) {
    slot.queue.emplace();
    events_.on_update(entry_of(key, slot), false);
  }
  slot.queue->emplace_back(value);
  events_.on_write(key);
}

Bytes Keys::pop(View key) {
  Slot &slot = slots_.find(key)->second;
  Bytes value = std::move(slot.queue->front());
  slot.queue->pop_front();
  if (slot.claimed > 0) --slot.claimed;
  bytes_ -= kOverhead + value.size();
  return value;
}

std::vector<Bytes> Keys::get(const std::vector<View> &keys) const {
  std::vector<Bytes> values;
  size_t size = 0;
  for (const View key : keys) {
    const Bytes *value = value_at(key);
    size += kOverhead + (value == nullptr ? 0 : value->size());
    if (size > limit_) fail(MUSTER_ERR_LIMIT, "the values come to more than {} bytes", limit_);
    values.push_back(value == nullptr ? Bytes() : *value);
  }
  return values;
}

}  // namespace muster::torch
