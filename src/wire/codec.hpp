// Turns structs into bytes and back. A struct takes part by listing its members in fields().
//
// Numbers are little-endian and of fixed width. Bytes and vectors start with a 32-bit count, an
// optional with a flag, a variant with its index. A decoded View borrows from the input.
//
// To stay compatible, only append: alternatives to a variant, fields to a top-level message. A
// decoder ignores what follows the fields that it knows.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "base/bytes.hpp"

namespace muster::wire {

template <class T>
concept Record = requires(T &record) {
  T::fields(record);
};

template <class T, template <class...> class Template>
inline constexpr bool kIsA = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIsA<Template<Args...>, Template> = true;

template <class T>
void write(Writer &out, const T &value) {
  if constexpr (std::is_same_v<T, bool>) {
    out.number<uint8_t>(value ? 1 : 0);
  } else if constexpr (std::is_integral_v<T>) {
    out.number(value);
  } else if constexpr (std::is_enum_v<T>) {
    out.number(static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (std::is_convertible_v<T, View>) {
    out.sized(value);
  } else if constexpr (std::is_same_v<T, SharedBytes>) {
    out.sized(value ? View(*value) : View());
  } else if constexpr (kIsA<T, std::vector>) {
    out.number(static_cast<uint32_t>(value.size()));
    for (const auto &element : value) write(out, element);
  } else if constexpr (kIsA<T, std::optional>) {
    write(out, value.has_value());
    if (value) write(out, *value);
  } else if constexpr (kIsA<T, std::variant>) {
    out.number(static_cast<uint8_t>(value.index()));
    std::visit([&](const auto &alternative) { write(out, alternative); }, value);
  } else if constexpr (Record<T>) {
    std::apply([&](const auto &...field) { (write(out, field), ...); }, T::fields(value));
  } else {
    static_assert(std::is_empty_v<T>, "this type needs a fields() function");
  }
}

template <class T>
void read(Reader &in, T &value);

template <size_t Index = 0, class Variant>
void read_alternative(Reader &in, size_t index, Variant &value) {
  if constexpr (Index == std::variant_size_v<Variant>) {
    fail(MUSTER_ERR_VERSION, "message type {} is unknown to muster {}", index, MUSTER_VERSION);
  } else if (index == Index) {
    read(in, value.template emplace<Index>());
  } else {
    read_alternative<Index + 1>(in, index, value);
  }
}

template <class T>
void read(Reader &in, T &value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = in.number<uint8_t>() != 0;
  } else if constexpr (std::is_integral_v<T>) {
    value = in.number<T>();
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(in.number<std::underlying_type_t<T>>());
  } else if constexpr (std::is_convertible_v<T, View>) {
    value = in.sized();
  } else if constexpr (std::is_same_v<T, SharedBytes>) {
    value = share(Bytes(in.sized()));
  } else if constexpr (kIsA<T, std::vector>) {
    // The count reserves nothing: a false one runs into the end of the input.
    for (auto count = in.number<uint32_t>(); count > 0; --count) read(in, value.emplace_back());
  } else if constexpr (kIsA<T, std::optional>) {
    if (in.number<uint8_t>() != 0) read(in, value.emplace());
  } else if constexpr (kIsA<T, std::variant>) {
    read_alternative(in, in.number<uint8_t>(), value);
  } else if constexpr (Record<T>) {
    std::apply([&](auto &...field) { (read(in, field), ...); }, T::fields(value));
    if constexpr (requires { value.validate(); }) value.validate();
  }
}

template <class T>
void append(Bytes &bytes, const T &value) {
  Writer out(bytes);
  write(out, value);
}

template <class T>
Bytes encode(const T &value) {
  Bytes bytes;
  append(bytes, value);
  return bytes;
}

template <class T>
T take(Reader &in) {
  T value{};
  read(in, value);
  return value;
}

template <class T>
T decode(View bytes) {
  Reader in(bytes);
  return take<T>(in);
}

// Calls `visit` with each T of a sequence that has no count, and so can be joined to another.
template <class T, class Visit>
void for_each(View sequence, Visit &&visit) {
  for (Reader in(sequence); !in.done();) visit(take<T>(in));
}

}  // namespace muster::wire
