#include "proto/pmix/codec.hpp"

#include <climits>

#include "util/limits.hpp"

namespace muster::pmix {
namespace {

constexpr int kMaxDepth = 32;
constexpr size_t kMostInfos = 4096;
constexpr size_t kLongestKey = 511;

struct IntegerFormat {
  size_t bytes;
  bool is_signed;
};

// Nothing for a type that is not a single integer.
std::optional<IntegerFormat> integer_format(Type type) {
  using enum Type;
  switch (type) {
    case int8:
      return IntegerFormat{1, true};
    case boolean:
    case byte:
    case uint8:
    case persistence:
    case pointer:
    case scope:
    case range:
    case command:
    case proc_state:
    case allocation_directive:
    case job_state:
    case link_state:
      return IntegerFormat{1, false};
    case int16:
      return IntegerFormat{2, true};
    case uint16:
    case data_type:
    case output_channel:
    case locality:
      return IntegerFormat{2, false};
    case int32:
    case integer:
    case status:
      return IntegerFormat{4, true};
    case uint32:
    case unsigned_integer:
    case pid:
    case directives:
    case rank:
      return IntegerFormat{4, false};
    case int64:
      return IntegerFormat{8, true};
    case uint64:
    case size:
    case time:
    case device_type:
      return IntegerFormat{8, false};
    default:
      return std::nullopt;
  }
}

// Values of a C type whose width varies follow the number of the fixed-width type that it is. This
// returns that type for a 64-bit host, or nothing if `type` has no such prefix.
std::optional<Type> prefix_of(Type type, Encoding encoding) {
  if (type == Type::pid) return Type::uint32;
  if (encoding == Encoding::compact) return std::nullopt;
  if (type == Type::size) return Type::uint64;
  if (type == Type::integer) return Type::int32;
  if (type == Type::unsigned_integer) return Type::uint32;
  return std::nullopt;
}

}  // namespace

// ---- Values and directives ----

std::optional<int64_t> Value::number() const {
  Unpacker in(bytes, encoding);
  const Type type = in.type();
  return integer_format(type) ? std::optional(in.number(type)) : std::nullopt;
}

std::optional<View> Value::text() const {
  Unpacker in(bytes, encoding);
  return in.type() == Type::string ? std::optional(in.string()) : std::nullopt;
}

const Value *Directives::find(View key) const {
  for (const Info &info : infos_) {
    if (info.key == key) return &info.value;
  }
  return nullptr;
}

bool Directives::is_set(View key) const {
  const Value *value = find(key);
  return value != nullptr && value->number() != 0;
}

std::optional<Duration> Directives::timeout() const {
  const Value *value = find("pmix.timeout");
  const int64_t seconds = value == nullptr ? 0 : value->number().value_or(0);
  if (seconds <= 0) return std::nullopt;
  return std::chrono::seconds(std::min<int64_t>(seconds, INT32_MAX));
}

// ---- Packing ----

Packer &Packer::list(size_t count) {
  item().number(Type::size, static_cast<int64_t>(count));
  return count == 0 ? *this : item(count);
}

// Writes the type's prefix, if it has one, and returns the type that the values then have.
Type Packer::concrete(Type type) {
  const std::optional<Type> prefix = prefix_of(type, encoding_);
  if (prefix) this->type(*prefix);
  return prefix.value_or(type);
}

Packer &Packer::number(Type type, int64_t value) {
  const IntegerFormat format = integer_format(concrete(type)).value();
  auto bits = static_cast<uint64_t>(value);
  if (encoding_ == Encoding::fixed || format.bytes == 1) {
    for (size_t left = format.bytes; left-- > 0;) bytes_ += static_cast<char>(bits >> 8 * left);
    return *this;
  }
  if (format.is_signed) bits = value < 0 ? ~(bits << 1) : bits << 1;
  // A ninth byte holds eight bits.
  for (int written = 0; written < 8 && bits >= 0x80; ++written, bits >>= 7) {
    bytes_ += static_cast<char>(bits | 0x80);
  }
  bytes_ += static_cast<char>(bits);
  return *this;
}

Packer &Packer::string(View text) {
  number(Type::int32, static_cast<int64_t>(text.size() + 1)).raw(text);
  bytes_ += '\0';
  return *this;
}

Packer &Packer::blob(View bytes) {
  return number(Type::size, static_cast<int64_t>(bytes.size())).raw(bytes);
}

Packer &Packer::value(const Value &value) {
  if (value.encoding == encoding_) return raw(value.bytes);
  Unpacker(value.bytes, value.encoding).copy(Type::value, 1, this);
  return *this;
}

Packer &Packer::raw(View bytes) {
  bytes_ += bytes;
  return *this;
}

// ---- Unpacking ----

Unpacker &Unpacker::item(size_t count) {
  if (const int64_t found = number(Type::int32); found != static_cast<int64_t>(count)) {
    fail(MUSTER_ERR_PROTOCOL, "an item has {} values in place of {}", found, count);
  }
  return *this;
}

size_t Unpacker::list() {
  const auto count = static_cast<uint64_t>(item().number(Type::size));
  if (count > std::min(rest().size(), limits::kRanks)) {
    fail(MUSTER_ERR_PROTOCOL, "a list claims {} elements", count);
  }
  if (count > 0) item(count);
  return count;
}

Type Unpacker::concrete(Type type) {
  if (!prefix_of(type, encoding_)) return type;
  const Type named = this->type();
  if (!integer_format(named) || prefix_of(named, Encoding::fixed)) {
    fail(MUSTER_ERR_PROTOCOL, "an integer claims to be of type {}", static_cast<int>(named));
  }
  return named;
}

int64_t Unpacker::number(Type type) {
  const IntegerFormat format = integer_format(concrete(type)).value();
  uint64_t bits = 0;
  if (encoding_ == Encoding::fixed || format.bytes == 1) {
    for (const char byte : in_.raw(format.bytes)) bits = bits << 8 | static_cast<uint8_t>(byte);
    const size_t unused = format.is_signed ? CHAR_BIT * (sizeof bits - format.bytes) : 0;
    return static_cast<int64_t>(bits << unused) >> unused;
  }
  for (int shift = 0;; shift += 7) {
    const uint64_t byte = in_.number<uint8_t>();
    const bool is_last = byte < 0x80 || shift == 56;
    bits |= (is_last ? byte : byte & 0x7f) << shift;
    if (is_last) break;
  }
  if (format.is_signed) bits = (bits & 1) != 0 ? ~(bits >> 1) : bits >> 1;
  return static_cast<int64_t>(bits);
}

View Unpacker::string() {
  const View text = in_.raw(static_cast<size_t>(number(Type::int32)));
  if (!text.empty() && text.back() != '\0') fail(MUSTER_ERR_PROTOCOL, "a string has no end");
  return text.substr(0, text.find('\0'));
}

View Unpacker::key() {
  const View text = string();
  if (text.size() > kLongestKey) fail(MUSTER_ERR_PROTOCOL, "a key has {} bytes", text.size());
  return text;
}

Proc Unpacker::proc() {
  const View nspace = key();
  return {nspace, static_cast<Rank>(number(Type::rank))};
}

Value Unpacker::value() {
  const View start = rest();
  copy(Type::value, 1, nullptr);
  return {encoding_, start.substr(0, start.size() - rest().size())};
}

Info Unpacker::info() {
  const View name = key();
  number(Type::directives);
  return {name, value()};
}

std::vector<Proc> Unpacker::procs() {
  std::vector<Proc> procs;
  for (size_t left = list(); left > 0; --left) procs.push_back(proc());
  return procs;
}

Directives Unpacker::directives() {
  std::vector<Info> infos;
  const size_t count = list();
  if (count > kMostInfos) fail(MUSTER_ERR_LIMIT, "a request has over {} infos", kMostInfos);
  for (size_t left = count; left > 0; --left) infos.push_back(info());
  return Directives(std::move(infos));
}

// A list of nodes or ranks, with its NUL. Its compressed form is binary, and is not supported.
View Unpacker::regex() {
  if (!rest().starts_with("raw:") && !rest().starts_with("pmix[")) {
    fail(MUSTER_ERR_UNSUPPORTED, "muster does not know that form of a regex value");
  }
  return in_.raw(std::min(rest().find('\0'), rest().size()) + 1);
}

// Every value takes at least a byte, so a false count runs into the end of the input.
void Unpacker::copy(Type type, uint64_t count, Packer *out, int depth) {
  if (depth > kMaxDepth) fail(MUSTER_ERR_PROTOCOL, "values are nested over {} deep", kMaxDepth);
  if (count == 0 || type == Type::undefined) return;
  if (!integer_format(type)) {
    for (; count > 0; --count) copy_composite(type, out, depth + 1);
    return;
  }
  // All of an array's values share one prefix. Pointers are not sent: one byte stands for them all.
  const Type from = concrete(type);
  const Type to = out == nullptr ? from : out->concrete(type);
  for (count = type == Type::pointer ? 1 : count; count > 0; --count) {
    const int64_t element = number(from);
    if (out != nullptr) out->number(to, element);
  }
}

void Unpacker::copy_composite(Type type, Packer *out, int depth) {
  const auto copy_number = [&](Type of) {
    const int64_t found = number(of);
    if (out != nullptr) out->number(of, found);
    return static_cast<uint64_t>(found);
  };
  const auto copy_bytes = [&](View bytes) {
    if (out != nullptr) out->raw(bytes);
  };
  const auto fields = [&](std::initializer_list<Type> types) {
    for (const Type field : types) copy(field, 1, out, depth);
  };
  const auto sequence = [&](Type count, Type element) {
    copy(element, copy_number(count), out, depth);
  };
  switch (type) {
    case Type::string:
    case Type::nspace:
    case Type::cpuset:
    case Type::float32:
    case Type::float64: {
      const View text = in_.raw(copy_number(Type::int32));
      if (!text.empty() && text.back() != '\0') fail(MUSTER_ERR_PROTOCOL, "a string has no end");
      return copy_bytes(text);
    }
    case Type::blob:
    case Type::compressed_string:
    case Type::compressed_blob:
    case Type::data_buffer:
      return copy_bytes(in_.raw(copy_number(Type::size)));
    case Type::regex:
      return copy_bytes(regex());
    case Type::value:
      return fields({static_cast<Type>(copy_number(Type::data_type))});
    case Type::array:
      return sequence(Type::size, static_cast<Type>(copy_number(Type::data_type)));
    case Type::buffer:
      return fields({Type::byte, Type::blob});
    case Type::timeval:
      return fields({Type::int64, Type::int64});
    case Type::proc:
      return fields({Type::string, Type::rank});
    case Type::key_value:
      return fields({Type::string, Type::value});
    case Type::info:
      return fields({Type::string, Type::directives, Type::value});
    case Type::published_data:
      return fields({Type::proc, Type::string, Type::value});
    case Type::proc_info:
      return fields({Type::proc, Type::string, Type::string, Type::pid, Type::proc_state});
    case Type::environment_variable:
      return fields({Type::string, Type::string, Type::byte});
    case Type::endpoint:
      return fields({Type::string, Type::string, Type::blob});
    case Type::device_distance:
      return fields({Type::string, Type::string, Type::device_type, Type::uint16, Type::uint16});
    case Type::coordinate:
      fields({Type::uint8});
      return sequence(Type::size, Type::uint32);
    case Type::geometry:
      fields({Type::size, Type::string, Type::string});
      return sequence(Type::size, Type::coordinate);
    case Type::attribute:
      fields({Type::string, Type::string, Type::data_type});
      return sequence(Type::int32, Type::string);
    case Type::query:
      sequence(Type::int32, Type::string);
      return sequence(Type::size, Type::info);
    default:
      fail(MUSTER_ERR_UNSUPPORTED, "muster does not know values of type {}",
           static_cast<int>(type));
  }
}

}  // namespace muster::pmix
