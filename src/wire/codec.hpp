// Turns structs into bytes and back. A struct becomes serializable by listing its members in
// fields().
//
// Numbers are little-endian and of fixed width. Bytes and vectors start with a 32-bit count, an
// optional with a flag, a variant with its alternative's kType. A decoded View borrows from the
// input.
//
// A message, which is what decode() reads, can gain fields at its end: a decoder ignores the fields
// that it does not know, and gives those that are missing their defaults. A struct inside a message
// cannot change.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "util/bytes.hpp"

namespace muster::wire {

template <class T>
concept Record = requires(T &record) {
  T::fields(record);
};

template <class T, template <class...> class Template>
inline constexpr bool kIsA = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIsA<Template<Args...>, Template> = true;

// A message's number on the wire.
template <class... Messages>
uint8_t type_of(const std::variant<Messages...> &message) {
  static constexpr std::array kTypes{Messages::kType...};
  static_assert(((std::count(kTypes.begin(), kTypes.end(), Messages::kType) == 1) && ...),
                "two messages have the same number");
  return kTypes[message.index()];
}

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
    out.number(type_of(value));
    std::visit([&](const auto &alternative) { write(out, alternative); }, value);
  } else if constexpr (Record<T>) {
    std::apply([&](const auto &...field) { (write(out, field), ...); }, T::fields(value));
  } else {
    static_assert(std::is_empty_v<T>, "this type needs a fields() function");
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
    value.clear();
    // No memory is reserved from the count, so a false count only runs into the end of the input.
    for (auto count = in.number<uint32_t>(); count > 0; --count) read(in, value.emplace_back());
  } else if constexpr (kIsA<T, std::optional>) {
    value.reset();
    if (in.number<uint8_t>() != 0) read(in, value.emplace());
  } else {
    std::apply([&](auto &...field) { (read(in, field), ...); }, T::fields(value));
    if constexpr (requires { value.validate(); }) value.validate();
  }
}

// Reads fields until the input ends. The remaining fields keep their defaults.
template <class Message>
void read_fields(Reader &in, Message &message) {
  if constexpr (Record<Message>) {
    std::apply([&](auto &...field) { ((in.done() ? void() : read(in, field)), ...); },
               Message::fields(message));
    if constexpr (requires { message.validate(); }) message.validate();
  }
}

// False if no alternative has the number that the input starts with.
template <class... Messages>
bool read_message(Reader &in, std::variant<Messages...> &message) {
  const auto type = in.number<uint8_t>();
  return (
      (type == Messages::kType && (read_fields(in, message.template emplace<Messages>()), true)) ||
      ...);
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
  T value{};
  if constexpr (kIsA<T, std::variant>) {
    if (!read_message(in, value)) {
      fail(MUSTER_ERR_VERSION, "message type {} is unknown to muster {}",
           static_cast<uint8_t>(bytes[0]), MUSTER_VERSION);
    }
  } else if constexpr (Record<T>) {
    if (bytes.empty()) fail(MUSTER_ERR_PROTOCOL, "a message ends too early");
    read_fields(in, value);
  } else {
    read(in, value);
  }
  return value;
}

// Calls `visit` with each T of a sequence. A sequence has no leading count, so two sequences can be
// concatenated.
template <class T, class Visit>
void for_each(View sequence, Visit &&visit) {
  for (Reader in(sequence); !in.done();) visit(take<T>(in));
}

}  // namespace muster::wire
