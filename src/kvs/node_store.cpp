#include "kvs/node_store.hpp"

#include "util/memory.hpp"
#include "wire/records.hpp"

namespace muster::kvs {
namespace {

// A put's size, plus an estimate of its heap overhead, so that many tiny puts reach the limit too.
size_t memory_cost(const Store::Puts::value_type &put) {
  constexpr size_t kOverhead = 160;
  return kOverhead + put.first.first.size() + put.first.second.size() + put.second.bytes.size();
}

}  // namespace

void Store::check_room(size_t size) const {
  if (staged_bytes_ + size > limits::kStaged) {
    fail(MUSTER_ERR_LIMIT,
         "this node's ranks have put {} bytes since the last fence, and the limit is {}; "
         "fence first",
         staged_bytes_, limits::kStaged);
  }
}

void Store::put(GroupId group, Rank rank, const table::Record &record, uint64_t stamp) {
  std::pair<Bytes, Bytes> key(record.key.space, record.key.name);
  if (const auto ahead = late_puts_.find({group, rank}); ahead != late_puts_.end()) {
    const auto fenced = ahead->second.find(key);
    if (fenced != ahead->second.end() && stamp < fenced->second) return;
  }
  Puts &puts = staged_[{group, rank}];
  Value value{stamp, Bytes(record.value)};
  const auto superseded = [&](const Puts::value_type &put) {
    const bool same =
        put.first.first == key.first && (key.second.empty() || put.first.second == key.second);
    return same && put.second.stamp <= stamp;
  };
  auto at = puts.lower_bound(key);
  while (at != puts.end() && superseded(*at)) {
    staged_bytes_ -= memory_cost(*at);
    at = puts.erase(at);
  }
  if (const auto [put, added] = puts.emplace(std::move(key), std::move(value)); added) {
    staged_bytes_ += memory_cost(*put);
  }
}

Store::Packed Store::take(GroupId group, Rank rank) {
  late_puts_.erase({group, rank});
  const auto entry = staged_.extract({group, rank});
  if (!entry) return {};
  size_t cost = 0;
  for (const auto &put : entry.mapped()) cost += memory_cost(put);
  staged_bytes_ -= cost;
  Packed packed;
  packed.part.reserve(cost);
  packed.stamps.reserve(entry.mapped().size());
  HeapTrimmer trimmer(cost);
  for (Puts &puts = entry.mapped(); !puts.empty(); puts.erase(puts.begin())) {
    trimmer.copied(packed.part.size());
    const auto &[key, value] = *puts.begin();
    wire::append(packed.part, wire::Entry{key.first, key.second, value.bytes});
    packed.stamps.push_back(value.stamp);
    if (value.stamp > fence_start_) late_puts_[{group, rank}][key] = value.stamp;
  }
  return packed;
}

void Store::give_back(GroupId group, Rank rank, View part, std::span<const uint64_t> stamps) {
  auto stamp = stamps.begin();
  wire::for_each<wire::Entry>(part, [&](const wire::Entry &entry) {
    put(group, rank, {{entry.space, entry.key}, entry.value}, *stamp++);
  });
}

// Parts are in rank order, which is how the highest rank's put wins.
void Store::commit(GroupId group, View parts) {
  std::vector<table::Record> records;
  records.reserve(std::min<size_t>(parts.size() / 64, 1024));
  wire::for_each<wire::Part>(parts, [&](const wire::Part &part) {
    wire::for_each<wire::Entry>(part.bytes, [&](const wire::Entry &entry) {
      records.push_back({{entry.space, entry.key}, entry.value});
    });
  });
  tables_[group].apply(records, [parts](const table::Record &last) {
    if (parts.size() >= kLargeData) discard_pages({parts.data(), last.value.data()});
  });
}

void Store::forget(GroupId group) { tables_.erase(group); }

}  // namespace muster::kvs
