// Under libpmix 4.2, with [...] for a byte object:
//
//     node:   [ flags, (count, keys)?, [rank]... ]
//     rank:   its number, then entries: a key or its index in the table, and a value
#include "pmix/delta.hpp"

#include "pmix/values.hpp"

namespace muster::pmix {
namespace {

constexpr uint8_t kHasKeyTable = 2;

bool layout_is_known() {
  static const bool known = View(PMIx_Get_version()).starts_with("OpenPMIx 4.2.");
  return known;
}

Bytes unpack_object(Unpacker &in) {
  auto object = in.take<pmix_byte_object_t>(PMIX_BYTE_OBJECT);
  const CString owned(object.bytes, std::free);
  return Bytes(View(object.bytes, object.size));
}

Bytes pack_object(View bytes) {
  const pmix_byte_object_t object{const_cast<char *>(bytes.data()), bytes.size()};
  return pack(&object, PMIX_BYTE_OBJECT);
}

std::vector<std::string> unpack_strings(Unpacker &in, uint32_t count) {
  std::vector<char *> raw(count);
  in.take(raw.data(), count, PMIX_STRING);
  std::vector<std::string> strings;
  strings.reserve(count);
  for (char *text : raw)
    strings.emplace_back(text == nullptr ? "" : CString(text, std::free).get());
  return strings;
}

}  // namespace

Delta::Trimmed Delta::trim(const RankSet &members, View data) {
  const std::lock_guard lock(mutex_);
  Bytes trimmed;
  if (data.empty() || !layout_is_known() ||
      attempt([&] { trimmed = trim_node(data, delivered_[members.text()]); })) {
    // What this carries is not on record, so no group may be assumed to have anything.
    if (!data.empty()) delivered_.clear();
    return {Bytes(data), 0};
  }
  return {std::move(trimmed), version_};
}

void Delta::delivered(const RankSet &members, uint64_t version) {
  const std::lock_guard lock(mutex_);
  if (version != 0) delivered_[members.text()] = version;
}

Bytes Delta::trim_node(View data, uint64_t known) {
  Unpacker outer{Bytes(data)};
  const Bytes node = unpack_object(outer);
  if (!outer.done()) fail(MUSTER_ERR_PROTOCOL, "more follows the node's data");

  Unpacker in(node);
  std::optional<std::vector<std::string>> key_table;
  if ((in.take<uint8_t>(PMIX_BYTE) & kHasKeyTable) != 0) {
    key_table = unpack_strings(in, in.take<uint32_t>(PMIX_UINT32));
  }
  Bytes kept = node.substr(0, in.position());
  while (!in.done()) {
    const Bytes rank = trim_rank(unpack_object(in), key_table ? &*key_table : nullptr, known);
    if (!rank.empty()) kept += pack_object(rank);
  }
  return pack_object(kept);
}

// Empty if the rank has entries, and none is new.
Bytes Delta::trim_rank(const Bytes &data, const std::vector<std::string> *key_table,
                       uint64_t known) {
  Unpacker in(data);
  const auto rank = in.take<pmix_rank_t>(PMIX_PROC_RANK);
  const size_t header = in.position();
  Bytes kept = data.substr(0, header);
  while (!in.done()) {
    const size_t start = in.position();
    const std::string key = key_table == nullptr ? unpack_strings(in, 1).front()
                                                 : key_table->at(in.take<uint32_t>(PMIX_UINT32));
    // Each packed item starts with a count, but here a key and its value share one.
    if (key_table == nullptr) in.put_back(data.at(start));
    const size_t value_start = in.position() + 1;
    auto value = in.take<pmix_value_t>(PMIX_VALUE);
    PMIX_VALUE_DESTRUCT(&value);

    Value &latest = values_[{rank, key}];
    if (const View packed = View(data).substr(value_start, in.position() - value_start);
        packed != latest.packed) {
      latest = {Bytes(packed), ++version_};
    }
    if (latest.changed_at > known) kept.append(data, start, in.position() - start);
  }
  return kept.size() == header && data.size() > header ? Bytes() : kept;
}

}  // namespace muster::pmix
