// The one bounds-checked reader that all decoding goes through, and its writer. Little-endian.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstring>

#include "util/error.hpp"

namespace muster {

template <class T>
View bytes_of(const T &object) {
  return {reinterpret_cast<const char *>(&object), sizeof object};
}

// Converts between the host's byte order and little-endian, either way.
template <std::integral Number>
constexpr Number little_endian(Number number) {
  if constexpr (std::endian::native == std::endian::little) return number;
  auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<Number>(bytes);
}

class Reader {
 public:
  explicit Reader(View input) : rest_(input) {}

  bool done() const { return rest_.empty(); }
  View rest() const { return rest_; }

  View raw(size_t size) {
    if (size > rest_.size()) fail(MUSTER_ERR_PROTOCOL, "a message ends too early");
    const View taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <std::integral Number>
  Number number() {
    Number value{};
    std::memcpy(&value, raw(sizeof value).data(), sizeof value);
    return little_endian(value);
  }

  // A 32-bit length, then that many bytes.
  View sized() { return raw(number<uint32_t>()); }

 private:
  View rest_;
};

class Writer {
 public:
  explicit Writer(Bytes &output) : output_(output) {}

  void raw(View bytes) { output_.append(bytes); }

  template <std::integral Number>
  void number(Number value) {
    raw(bytes_of(little_endian(value)));
  }

  void sized(View bytes) {
    number(static_cast<uint32_t>(bytes.size()));
    raw(bytes);
  }

 private:
  Bytes &output_;
};

}  // namespace muster
