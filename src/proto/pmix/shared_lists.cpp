#include "proto/pmix/shared_lists.hpp"

#include <atomic>
#include <numeric>

namespace muster::pmix {
namespace {

// A record is its size, its key's hash, the key with a NUL, and a value. Two flags share the word
// of the size. muster appends the value's serial, which clients do not notice, and then a link: a
// record with an empty key, whose value is the offset of the next record, or 0.
constexpr size_t kIsLink = ~(SIZE_MAX >> 1);
constexpr size_t kIsReplaced = kIsLink >> 1;
constexpr size_t kKeyOffset = 2 * sizeof(size_t);
constexpr size_t kLinkSize = kKeyOffset + 1 + sizeof(size_t);

// Records are not aligned.
template <class T>
T load(const char *place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

template <class T>
char *put(char *place, T value) {
  std::memcpy(place, &value, sizeof value);
  return place + sizeof value;
}

char *put_key(char *place, size_t size_and_flags, View key) {
  place = put(place, size_and_flags);
  place = put(place, std::accumulate(key.begin(), key.end(), size_t{0}));
  return put(std::copy(key.begin(), key.end(), place), '\0');
}

void publish(size_t &word, size_t value) {
  std::atomic_ref(word).store(value, std::memory_order_release);
}

}  // namespace

SharedLists::SharedLists(SharedFiles &files, Encoding encoding, size_t ranks)
    : files_(files),
      encoding_(encoding),
      item_(Packer(encoding).item().take()),
      heads_(files.make_index(encoding, ranks + 1)),
      newest_(ranks) {}

void SharedLists::clear() {
  std::fill(heads_.begin(), heads_.end(), SharedFiles::Head{});
  std::fill(newest_.begin(), newest_.end(), 0);
  keys_.clear();
  wasted_ = 0;
}

size_t SharedLists::write(View key, Value value, uint64_t serial, size_t next) {
  Packer converted(encoding_);
  const View bytes = value.encoding == encoding_ ? value.bytes : converted.value(value).bytes();
  const size_t size = kKeyOffset + key.size() + 1 + item_.size() + bytes.size() + sizeof serial;
  const size_t offset = files_.allocate(size + kLinkSize);
  char *place = put_key(files_.at(offset), size, key);
  place = std::copy(item_.begin(), item_.end(), place);
  place = put(std::copy(bytes.begin(), bytes.end(), place), serial);
  put(put_key(place, kLinkSize | kIsLink, ""), next);
  return offset;
}

void SharedLists::start(std::span<const Rank> ranks, View key_values) {
  SharedFiles::Head head{};
  for (Unpacker in(key_values, encoding_); !in.done(); ++head.count) {
    const View key = in.item().key();
    head.offset = write(key, in.value(), 0, head.offset);
  }
  for (const Rank rank : ranks) head_of(rank) = head;
}

// A reader loads the offset and then the count. With a count that is too high it stops at the last
// link, and with one that is too low it would miss a key.
size_t SharedLists::push(Rank rank, const Record &record) {
  SharedFiles::Head &head = head_of(rank);
  const size_t offset =
      write(record.key, {record.encoding, record.value}, record.serial, head.offset);
  publish(head.count, head.count + 1);
  publish(head.offset, offset);
  return offset;
}

void SharedLists::mark_replaced(Rank rank, size_t offset) {
  if (offset == 0) return;
  const auto size = load<size_t>(files_.at(offset));
  put(files_.at(offset), size | kIsReplaced);
  publish(head_of(rank).count, head_of(rank).count - 1);
  wasted_ += size + kLinkSize;
}

void SharedLists::add(Rank rank, const Record &record) {
  uint64_t &newest = newest_.at(rank);
  const bool is_new_key = record.serial > newest && !record.replaces_a_value;
  newest = std::max(newest, record.serial);
  if (is_new_key && !keys_.contains(rank)) return static_cast<void>(push(rank, record));

  Latest &latest = keys_of(rank)[std::string(record.key)];
  if (latest.serial >= record.serial) return;
  const Latest older = std::exchange(latest, {record.serial, 0});
  const Error error = catch_error([&] { latest.offset = push(rank, record); });
  mark_replaced(rank, older.offset);
  if (error) throw Exception(error);
}

// Until this has run, the list has no replaced record. It ends with job data, whose serial is 0.
SharedLists::Keys &SharedLists::keys_of(Rank rank) {
  const auto [keys, is_new] = keys_.try_emplace(rank);
  for (size_t offset = is_new ? head_of(rank).offset : 0; offset != 0;) {
    const char *record = files_.at(offset);
    const char *link = record + load<size_t>(record);
    const auto serial = load<uint64_t>(link - sizeof(uint64_t));
    if (serial == 0) break;
    keys->second[record + kKeyOffset] = {serial, offset};
    offset = load<size_t>(link + kKeyOffset + 1);
  }
  return keys->second;
}

}  // namespace muster::pmix
