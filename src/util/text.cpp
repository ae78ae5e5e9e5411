#define FMT_HEADER_ONLY
#include "util/text.hpp"

#include <fmt/format.h>

namespace muster {

std::string format_packed(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string printable(View text, size_t longest) {
  std::string shown;
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '\n') {
      shown += "\\n";
    } else if (byte < 0x20 || byte == 0x7f) {
      shown += str_format("\\x{:02x}", byte);
    } else {
      shown += c;
    }
  }
  if (text.size() > longest) shown += "...";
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
