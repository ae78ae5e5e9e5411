// The check for options that take a count.
#pragma once

#include <CLI/Validators.hpp>

#include "util/text.hpp"

namespace muster::cli {

// For Option::transform(). CLI11 alone would read 010 as octal.
inline CLI::Validator count_up_to(size_t most) {
  const auto read = [most](std::string &text) -> std::string {
    const size_t count = parse_number<size_t>(trim(text)).value_or(0);
    if (count < 1 || count > most) {
      return str_format("{} is not a number from 1 to {}", quote(text), most);
    }
    text = std::to_string(count);
    return {};
  };
  return {read, str_format("1-{}", most)};
}

}  // namespace muster::cli
