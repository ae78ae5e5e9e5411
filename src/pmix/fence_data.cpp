// Under libpmix 4.2, with [...] for a byte object:
//
//     node:   [ flags, (count, keys)?, [rank]... ]
//     rank:   its number, then entries: a key or its index in the table, and a value
#include "pmix/fence_data.hpp"

namespace muster::pmix {
namespace {

constexpr uint8_t kHasKeyTable = 2;

using KeyTable = std::optional<std::vector<std::string>>;

Bytes pack_object(View bytes) {
  const pmix_byte_object_t object{const_cast<char *>(bytes.data()), bytes.size()};
  return pack(&object, PMIX_BYTE_OBJECT);
}

std::string unpack_key(Unpacker &in, const KeyTable &table) {
  if (!table) return in.take_string();
  const auto index = in.take<uint32_t>(PMIX_UINT32);
  if (index >= table->size()) fail(MUSTER_ERR_PROTOCOL, "a key is not in the table");
  return (*table)[index];
}

struct OwnedValue : NonCopyable {
  ~OwnedValue() { PMIX_VALUE_DESTRUCT(&value); }

  pmix_value_t value{};
};

Bytes filter_rank(const Bytes &data, const KeyTable &table,
                  const std::function<bool(const Committed &)> &keeps) {
  Unpacker in(data);
  const auto rank = in.take<pmix_rank_t>(PMIX_PROC_RANK);
  const size_t header = in.position();
  Bytes kept;
  while (!in.done()) {
    const size_t start = in.position();
    const std::string key = unpack_key(in, table);
    // Each packed item starts with a count, but without a table a key and its value share one.
    if (!table) in.put_back(data.at(start));
    const size_t value_start = in.position() + 1;
    OwnedValue owned;
    in.take(&owned.value, 1, PMIX_VALUE);
    const View packed = View(data).substr(value_start, in.position() - value_start);
    if (keeps({rank, key, packed, owned.value})) kept.append(data, start, in.position() - start);
  }
  return kept.empty() ? kept : pack_object(data.substr(0, header) + kept);
}

}  // namespace

// A debugging build of libpmix labels each item, and so takes more than a count and the byte.
bool fence_layout_is_known() {
  static const bool known =
      libpmix_version().starts_with("4.2.") && pack(&kHasKeyTable, PMIX_BYTE).size() == 2;
  return known;
}

Bytes filter_fence_data(View data, const std::function<bool(const Committed &)> &keeps) {
  Unpacker outer{Bytes(data)};
  const Bytes node = outer.take_object();
  if (!outer.done()) fail(MUSTER_ERR_PROTOCOL, "more follows the node's data");

  Unpacker in(node);
  KeyTable table;
  if ((in.take<uint8_t>(PMIX_BYTE) & kHasKeyTable) != 0) {
    table = in.take_strings(in.take<uint32_t>(PMIX_UINT32));
  }
  const size_t header = in.position();
  Bytes kept;
  while (!in.done()) kept += filter_rank(in.take_object(), table, keeps);
  return kept.empty() ? kept : pack_object(node.substr(0, header) + kept);
}

}  // namespace muster::pmix
