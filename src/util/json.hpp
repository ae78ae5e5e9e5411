// Writes JSON, for the daemons, which link no JSON library. Each function returns a JSON value.
#pragma once

#include "util/text.hpp"

namespace muster::json {

// Bytes that printable() escapes are given as it escapes them.
std::string text(View value);
inline std::string text_or_null(View value) { return value.empty() ? "null" : text(value); }

std::string object(std::initializer_list<std::pair<View, std::string>> members);

template <class Range, class ToJson>
std::string array(const Range &elements, ToJson to_json) {
  std::string list;
  for (const auto &element : elements) list += (list.empty() ? "" : ",") + to_json(element);
  return "[" + list + "]";
}

}  // namespace muster::json
