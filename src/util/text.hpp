// Formatting and parsing of text, independent of the locale.
#pragma once

#include <fmt/core.h>

#include <charconv>
#include <optional>
#include <string>
#include <vector>

#include "util/types.hpp"

namespace muster {

// Keeps fmt's formatting code, which is slow to compile, out of every other file.
std::string format_packed(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string str_format(fmt::format_string<Args...> pattern, Args &&...arguments) {
  return format_packed(pattern, fmt::make_format_args(arguments...));
}

// Makes a user's bytes safe to show on one line: control characters and invalid UTF-8 are escaped,
// and a long text is shortened. quote() also puts it in quotation marks.
std::string printable(View text, size_t longest = 200);
std::string quote(View text);

// "1 rank", "2 ranks".
std::string counted(size_t count, View noun);

View trim(View text);
std::string lower(View text);

// Splits at any of `separators`, leaving out empty pieces.
std::vector<View> split(View text, View separators);
std::string join(const std::vector<std::string> &pieces, View separator);

// An argv or an environment, which points into `words`.
std::vector<char *> pointers_to(const std::vector<std::string> &words);

std::string to_hex(View bytes);
std::optional<Bytes> from_hex(View text);

// The whole of `text` as a number, or nothing.
template <class Number>
std::optional<Number> parse_number(View text) {
  Number number{};
  const char *end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return number;
}

inline View file_name(View path) { return path.substr(path.rfind('/') + 1); }

}  // namespace muster
