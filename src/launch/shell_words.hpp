// Splits shell text into commands and words. It expands nothing and runs nothing.
#pragma once

#include <vector>

#include "util/types.hpp"

namespace muster::launch {

using Argv = std::vector<std::string>;

// The simple commands of `script`, without quotation marks and comments. None is empty.
std::vector<Argv> split_commands(View script);

}  // namespace muster::launch
