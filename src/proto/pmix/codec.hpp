// PMIx's encoding of values, which doc/pmix.md describes. A message is a run of items. An item is a
// count and then that many values, whose type the reader knows from their place in the message.
#pragma once

#include <optional>
#include <vector>

#include "util/bytes.hpp"

namespace muster::pmix {

// Clients since release 4 write integers seven bits to a byte. Earlier ones write them big-endian.
enum class Encoding : uint8_t { compact, fixed };

enum class Type : uint16_t {
  undefined = 0,
  boolean = 1,
  byte = 2,
  string = 3,
  size = 4,
  pid = 5,
  integer = 6,
  int8 = 7,
  int16 = 8,
  int32 = 9,
  int64 = 10,
  unsigned_integer = 11,
  uint8 = 12,
  uint16 = 13,
  uint32 = 14,
  uint64 = 15,
  float32 = 16,
  float64 = 17,
  timeval = 18,
  time = 19,
  status = 20,
  value = 21,
  proc = 22,
  info = 24,
  published_data = 25,
  buffer = 26,
  blob = 27,
  key_value = 28,
  persistence = 30,
  pointer = 31,
  scope = 32,
  range = 33,
  command = 34,
  directives = 35,
  data_type = 36,
  proc_state = 37,
  proc_info = 38,
  array = 39,
  rank = 40,
  query = 41,
  compressed_string = 42,
  allocation_directive = 43,
  output_channel = 45,
  environment_variable = 46,
  coordinate = 47,
  attribute = 48,
  regex = 49,
  job_state = 50,
  link_state = 51,
  cpuset = 52,
  geometry = 53,
  device_distance = 54,
  endpoint = 55,
  device_type = 57,
  locality = 58,
  compressed_blob = 59,
  nspace = 60,
  data_buffer = 65,
};

struct Proc {
  View nspace;
  Rank rank = 0;
};

// A type number and its data, still encoded. The Unpacker that made it has checked all of it.
struct Value {
  Encoding encoding = Encoding::compact;
  View bytes;

  // Each gives nothing for a value of another kind.
  std::optional<int64_t> number() const;
  std::optional<View> text() const;
};

struct Info {
  View key;
  Value value;
};

// The options of a request, which PMIx calls directives.
class Directives {
 public:
  explicit Directives(std::vector<Info> infos) : infos_(std::move(infos)) {}

  const std::vector<Info> &all() const { return infos_; }
  // Null if the key is absent.
  const Value *find(View key) const;
  // A flag without a value counts as true.
  bool is_set(View key) const;
  std::optional<Duration> timeout() const;

 private:
  std::vector<Info> infos_;
};

class Packer {
 public:
  explicit Packer(Encoding encoding) : encoding_(encoding) {}

  Encoding encoding() const { return encoding_; }
  const Bytes &bytes() const { return bytes_; }
  Bytes take() { return std::move(bytes_); }

  // Starts an item.
  Packer &item(size_t count = 1) { return number(Type::int32, static_cast<int64_t>(count)); }
  // Starts a list: an item with the count and, unless that is 0, an item with the elements.
  Packer &list(size_t count);

  // For any type that is a single integer or byte.
  Packer &number(Type type, int64_t value);
  Packer &type(Type type) { return number(Type::data_type, static_cast<int64_t>(type)); }
  Packer &string(View text);
  Packer &blob(View bytes);
  Packer &proc(Proc proc) { return string(proc.nspace).number(Type::rank, proc.rank); }
  // Re-encodes the value if it has the other encoding.
  Packer &value(const Value &value);
  // Starts an Info, whose value must follow.
  Packer &info(View key) { return string(key).number(Type::directives, 0); }
  Packer &raw(View bytes);

 private:
  friend class Unpacker;

  Type concrete(Type type);

  Encoding encoding_;
  Bytes bytes_;
};

// Throws MUSTER_ERR_PROTOCOL for malformed input. Throws MUSTER_ERR_UNSUPPORTED for a value of an
// unknown type, which cannot be skipped because values carry no length. Views borrow from the
// input.
class Unpacker {
 public:
  Unpacker(View input, Encoding encoding) : in_(input), encoding_(encoding) {}

  Encoding encoding() const { return encoding_; }
  bool done() const { return in_.done(); }
  View rest() const { return in_.rest(); }

  // Starts an item, which must have `count` values.
  Unpacker &item(size_t count = 1);
  // Starts a list, and returns its count.
  size_t list();

  int64_t number(Type type);
  Type type() { return static_cast<Type>(number(Type::data_type)); }
  // A null string is empty.
  View string();
  // A string that must be no longer than PMIx allows for a key.
  View key();
  View blob() { return in_.raw(static_cast<size_t>(number(Type::size))); }
  Proc proc();
  Value value();
  Info info();

  // Each reads a whole list.
  std::vector<Proc> procs();
  Directives directives();

  // Checks `count` values and, unless `out` is null, writes them there in its encoding.
  void copy(Type type, uint64_t count, Packer *out) { copy(type, count, out, 0); }

 private:
  Type concrete(Type type);
  void copy(Type type, uint64_t count, Packer *out, int depth);
  void copy_composite(Type type, Packer *out, int depth);
  View regex();

  Reader in_;
  Encoding encoding_;
};

}  // namespace muster::pmix
