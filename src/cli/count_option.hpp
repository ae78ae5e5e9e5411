// The check for options that take a count.
#pragma once

#include <CLI/Validators.hpp>

#include "util/text.hpp"

namespace muster::cli {

// For Option::transform(). CLI11 alone would read 010 as octal.
inline CLI::Validator count_up_to(size_t most, size_t least = 1) {
  const auto read = [most, least](std::string &text) -> std::string {
    const size_t count = parse_number<size_t>(trim(text)).value_or(SIZE_MAX);
    if (count < least || count > most) {
      return str_format("{} is not a number from {} to {}", quote(text), least, most);
    }
    text = std::to_string(count);
    return {};
  };
  return {read, str_format("{}-{}", least, most)};
}

}  // namespace muster::cli
