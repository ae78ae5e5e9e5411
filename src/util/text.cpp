#define FMT_HEADER_ONLY
#include "util/text.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>

namespace muster {
namespace {

// The length of the UTF-8 character at the front of `text`; 0 if it is malformed, or a control
// character. Some terminals obey C1 controls as they do ESC.
size_t printable_character_size(View text) {
  const auto first = static_cast<uint8_t>(text[0]);
  if (first < 0x80) return first < 0x20 || first == 0x7f ? 0 : 1;
  const auto size = static_cast<size_t>(std::countl_one(first));
  if (size < 2 || size > 4 || size > text.size()) return 0;
  uint32_t code = first & (0x7fU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (static_cast<uint8_t>(next) & 0x3fU);
  }
  // Lower codes have a shorter form or, with two bytes, are the C1 controls.
  constexpr std::array<uint32_t, 3> kLowest{0xa0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kLowest[size - 2] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

}  // namespace

std::string format_packed(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string printable(View text, size_t longest) {
  std::string shown;
  size_t at = 0;
  while (at < std::min(text.size(), longest)) {
    const size_t size = printable_character_size(text.substr(at));
    if (size > 0) {
      shown += text.substr(at, size);
    } else {
      shown += text[at] == '\n' ? "\\n" : "\\x" + to_hex(text.substr(at, 1));
    }
    at += std::max<size_t>(size, 1);
  }
  if (at < text.size()) shown += "...";
  return shown;
}

std::string quote(View text) { return '"' + printable(text) + '"'; }

std::string counted(size_t count, View noun) {
  return str_format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

View trim(View text) {
  constexpr View kBlanks = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == View::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string lower(View text) {
  std::string lowered(text);
  for (char &c : lowered) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lowered;
}

std::vector<View> split(View text, View separators) {
  std::vector<View> pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string join(const std::vector<std::string> &pieces, View separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::vector<char *> pointers_to(const std::vector<std::string> &words) {
  std::vector<char *> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string &word : words) pointers.push_back(const_cast<char *>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string to_hex(View bytes) {
  std::string text;
  for (const char byte : bytes) text += str_format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

std::optional<Bytes> from_hex(View text) {
  if (text.size() % 2 != 0) return std::nullopt;
  Bytes bytes;
  for (size_t at = 0; at < text.size(); at += 2) {
    unsigned char byte = 0;
    const char *digits = text.data() + at;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace muster
