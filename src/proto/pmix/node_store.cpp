#include "proto/pmix/node_store.hpp"

#include "util/limits.hpp"

namespace muster::pmix {
namespace {

template <class Tables>
auto *entry_in(Tables &tables, Rank rank, View key) {
  const auto table = tables.find(rank);
  using Pointer = decltype(&table->second.begin()->second);
  if (table == tables.end()) return Pointer();
  const auto entry = table->second.find(key);
  return entry == table->second.end() ? Pointer() : &entry->second;
}

uint64_t estimated_volume(const wire::Part &part) { return 1 + part.bytes.size() / 256; }

}  // namespace

Store::Entry &Store::assign(Table &table, View key, Value value) {
  // About what the heap spends on an entry.
  constexpr size_t kOverhead = 192;
  auto place = table.lower_bound(key);
  const bool is_new = place == table.end() || place->first != key;
  const size_t others =
      is_new ? bytes_ + kOverhead + key.size() : bytes_ - place->second.bytes.size();
  if (others + value.bytes.size() > limits::kStore) {
    fail(MUSTER_ERR_LIMIT, "the ranks' PMIx values are over the limit of {} bytes", limits::kStore);
  }
  bytes_ = others + value.bytes.size();
  if (is_new) place = table.emplace_hint(place, key, Entry());
  Entry &entry = place->second;
  entry.bytes = value.bytes;
  entry.encoding = value.encoding;
  return entry;
}

void Store::make_visible(Entry &entry) {
  entry.added_at = volume_ += entry.volume();
  has_rewrites_ = has_rewrites_ || entry.is_rewrite;
}

void Store::commit(Rank rank, uint64_t program, Scope scope, View key, Value value) {
  auto &tables = scope == Scope::local ? visible_ : outgoing_;
  Entry *earlier = entry_in(tables, rank, key);
  if (earlier != nullptr && earlier->bytes == value.bytes && earlier->encoding == value.encoding) {
    earlier->program = program;
    return;
  }
  Entry &entry = assign(tables[rank], key, value);
  entry.serial = ++last_serial_;
  entry.is_rewrite = std::exchange(entry.program, program) == program;
  entry.replaces_a_value = earlier != nullptr;
  entry.is_on_every_node = false;
  if (scope != Scope::local) return;
  make_visible(entry);
  if (observer_ != nullptr) observer_->on_value(rank, entry.record(key));
}

Bytes Store::records_of(Rank rank, Which which) const {
  Bytes records;
  const auto table = outgoing_.find(rank);
  if (table == outgoing_.end()) return records;
  for (const auto &[key, entry] : table->second) {
    if (which != Which::all && entry.is_on_every_node) continue;
    if (which == Which::replacements && !entry.replaces_a_value) continue;
    wire::append(records, entry.record(key));
  }
  return records;
}

void Store::notify(Rank rank, View records) {
  if (observer_ == nullptr) return;
  wire::for_each<Record>(records, [&](const Record &record) { observer_->on_value(rank, record); });
}

void Store::add_records(Rank rank, View records) {
  decode(rank, records);
  notify(rank, records);
}

void Store::decode(Rank rank, View records) {
  Table &table = visible_[rank];
  wire::for_each<Record>(records, [&](const Record &record) {
    const auto known = table.find(record.key);
    if (known != table.end() && known->second.serial >= record.serial) return;
    Entry &entry = assign(table, record.key, {record.encoding, record.value});
    entry.serial = record.serial;
    entry.is_rewrite = record.is_rewrite;
    entry.replaces_a_value = record.replaces_a_value;
    make_visible(entry);
  });
}

void Store::add_fence(const SharedBytes &parts, bool is_of_all_ranks) {
  // Values that were overwritten take up no more than this, beside the live ones.
  constexpr size_t kMostUndecoded = 4 * limits::kMiB;
  constexpr size_t kMostFences = 256;
  if (fence_bytes_ > std::max(kMostUndecoded, bytes_) || fences_.size() == kMostFences) tables();
  Fence fence{parts, {}};
  wire::for_each<wire::Part>(*parts, [&](const wire::Part &part) {
    if (!local_ranks_.contains(part.rank)) {
      fence.parts.push_back(part);
      undecoded_volume_ += estimated_volume(part);
    } else if (is_of_all_ranks) {
      wire::for_each<Record>(part.bytes, [&](const Record &record) {
        Entry *entry = entry_in(outgoing_, part.rank, record.key);
        if (entry != nullptr && entry->serial == record.serial) entry->is_on_every_node = true;
      });
    }
  });
  if (fence.parts.empty()) return;
  fence_bytes_ += parts->size();
  fences_.push_back(fence);
  for (const wire::Part &part : fence.parts) notify(part.rank, part.bytes);
}

void Store::decode(wire::Part &part) {
  if (part.bytes.empty()) return;
  decode(part.rank, part.bytes);
  undecoded_volume_ -= estimated_volume(part);
  part.bytes = {};
}

const Store::Table &Store::table_of(Rank rank) {
  for (size_t &next = fences_searched_[rank]; next < fences_.size(); ++next) {
    std::vector<wire::Part> &parts = fences_[next].parts;
    const auto part = std::partition_point(
        parts.begin(), parts.end(), [rank](const wire::Part &other) { return other.rank < rank; });
    if (part != parts.end() && part->rank == rank) decode(*part);
  }
  return visible_[rank];
}

const std::unordered_map<Rank, Store::Table> &Store::tables() {
  for (Fence &fence : fences_) {
    for (wire::Part &part : fence.parts) decode(part);
  }
  fences_.clear();
  fences_searched_.clear();
  fence_bytes_ = 0;
  return visible_;
}

const Store::Entry *Store::find(Rank rank, View key) {
  const Table &table = table_of(rank);
  const auto entry = table.find(key);
  return entry != table.end() ? &entry->second : entry_in(outgoing_, rank, key);
}

}  // namespace muster::pmix
