// The table: one group's keys on one node, in a memfd that the agent writes and ranks map
// read-only. This file has its layout and the reader; table_writer.hpp has the other half.
//
//     header | slots: an open-addressed index | records, appended and never changed
//
// The writer finishes a record, then stores one 64-bit slot. So readers take no lock and never wait
// for the agent, dead or alive. When the table fills up, or is mostly overwritten records, the
// writer copies what is live into a new file and marks this one as superseded.
#pragma once

#include <optional>

#include "util/fd.hpp"

namespace muster::table {

struct Key {
  View space;
  View name;

  bool operator==(const Key &) const = default;
};

struct Record {
  Key key;
  View value;
};

// All numbers are little-endian.
namespace layout {

inline constexpr uint32_t kMagic = 0x6c62746d;  // "mtbl"
inline constexpr uint32_t kVersion = 1;

struct Header {
  uint32_t magic;
  uint32_t version;
  uint64_t slot_count;  // a power of two
  uint64_t superseded;  // nonzero once a newer table exists
};
inline constexpr size_t kSlotsAt = 64;

// A slot is 0 when free. Otherwise its low bits are a record's offset in the file, and the rest are
// the high bits of its key's hash. The search starts at the hash's low bits and goes up by one.
inline constexpr uint64_t kOffsetMask = (uint64_t{1} << 40) - 1;

// A record is the value's size (32 bits), the space's and the name's (16 bits each), and then the
// space, the name and the value.
inline constexpr size_t kRecordHeader = 8;

uint64_t hash(Key key);

inline size_t size_of(const Record &record) {
  return kRecordHeader + record.key.space.size() + record.key.name.size() + record.value.size();
}

}  // namespace layout

class Table {
 public:
  // The result of a search: the key's slot and record, or the free slot that the key would take.
  struct Place {
    size_t slot = 0;
    std::optional<Record> record;
  };

  // Throws if the mapping is not a table of a version that this code can read.
  explicit Table(Mapping mapping);

  Place search(Key key, uint64_t hash) const;

  // The view lives as long as this object.
  std::optional<View> find(Key key) const;

  // The first record of `space` at or after slot `from`. For iterating over a space's keys, in no
  // particular order.
  Place next_in(View space, size_t from) const;

  std::optional<Record> at(size_t slot) const;
  // Takes an offset, or a slot's value.
  Record record_at(uint64_t slot_value) const;
  size_t slot_count() const { return slot_count_; }
  bool superseded() const;
  const Mapping &mapping() const { return mapping_; }

 private:
  uint64_t load(size_t offset) const;
  uint64_t load_slot(size_t slot) const { return load(layout::kSlotsAt + slot * sizeof(uint64_t)); }

  Mapping mapping_;
  size_t slot_count_ = 0;
};

}  // namespace muster::table
