#include "util/json.hpp"

namespace muster::json {

std::string text(View value) {
  std::string escaped = "\"";
  for (const char byte : printable(value, SIZE_MAX)) {
    if (byte == '"' || byte == '\\') escaped += '\\';
    escaped += byte;
  }
  return escaped + '"';
}

std::string object(std::initializer_list<std::pair<View, std::string>> members) {
  std::string list;
  for (const auto &[name, value] : members)
    list += str_format("{}{}:{}", list.empty() ? "" : ",", text(name), value);
  return "{" + list + "}";
}

}  // namespace muster::json
