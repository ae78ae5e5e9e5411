#include "table/table.hpp"

#include "util/bytes.hpp"

namespace muster::table {

// FNV-1a, then a finishing mix so that both ends of the word depend on every byte.
uint64_t layout::hash(Key key) {
  uint64_t state = 0xcbf29ce484222325 ^ key.space.size();
  for (const View piece : {key.space, key.name}) {
    for (const char byte : piece)
      state = (state ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  state = (state ^ (state >> 32)) * 0x9e3779b97f4a7c15;
  return state ^ (state >> 32);
}

Table::Table(Mapping mapping) : mapping_(std::move(mapping)) {
  Reader header({mapping_.data(), mapping_.size()});
  const auto magic = header.number<uint32_t>();
  const auto version = header.number<uint32_t>();
  if (magic == layout::kMagic && version != layout::kVersion) {
    fail(MUSTER_ERR_VERSION, "the agent's table has layout version {}, but muster {} reads {}",
         version, MUSTER_VERSION, layout::kVersion);
  }
  slot_count_ = header.number<uint64_t>();
  if (magic != layout::kMagic || !std::has_single_bit(slot_count_) ||
      mapping_.size() < layout::kSlotsAt ||
      slot_count_ > (mapping_.size() - layout::kSlotsAt) / sizeof(uint64_t)) {
    fail(MUSTER_ERR_PROTOCOL, "the shared table is malformed");
  }
}

uint64_t Table::load(size_t offset) const {
  const auto *word = reinterpret_cast<const uint64_t *>(mapping_.data() + offset);
  return little_endian(__atomic_load_n(word, __ATOMIC_ACQUIRE));
}

Record Table::record_at(uint64_t slot_value) const {
  Reader in({mapping_.data(), mapping_.size()});
  in.raw(slot_value & layout::kOffsetMask);
  const auto value_size = in.number<uint32_t>();
  const auto space_size = in.number<uint16_t>();
  const auto name_size = in.number<uint16_t>();
  return {{in.raw(space_size), in.raw(name_size)}, in.raw(value_size)};
}

Table::Place Table::search(Key key, uint64_t hash) const {
  for (size_t step = 0; step < slot_count_; ++step) {
    const size_t slot = (hash + step) & (slot_count_ - 1);
    const uint64_t value = load_slot(slot);
    if (value == 0) return {slot, std::nullopt};
    if (((value ^ hash) & ~layout::kOffsetMask) != 0) continue;
    if (const Record record = record_at(value); record.key == key) return {slot, record};
  }
  fail(MUSTER_ERR_PROTOCOL, "the shared table has no free slot");
}

std::optional<View> Table::find(Key key) const {
  const Place place = search(key, layout::hash(key));
  if (!place.record) return std::nullopt;
  return place.record->value;
}

std::optional<Record> Table::at(size_t slot) const {
  const uint64_t value = load_slot(slot);
  if (value == 0) return std::nullopt;
  return record_at(value);
}

Table::Place Table::next_in(View space, size_t from) const {
  for (size_t slot = from; slot < slot_count_; ++slot) {
    if (const auto record = at(slot); record && record->key.space == space) return {slot, record};
  }
  return {slot_count_, std::nullopt};
}

bool Table::superseded() const { return load(offsetof(layout::Header, superseded)) != 0; }

}  // namespace muster::table
