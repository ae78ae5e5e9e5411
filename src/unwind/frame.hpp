// A frame of a native or a Python stack.
#pragma once

#include <string>
#include <vector>

#include "util/text.hpp"

namespace muster::unwind {

struct Frame {
  // Without its parameters. Empty if the file has no symbol for it.
  std::string function{};
  // The path of the program or library. Empty for a Python frame.
  std::string module{};
  std::string source{};
  int line = 0;
  uint64_t address = 0;
  uint64_t stack_pointer = 0;
  // The values of the registers that a call preserves.
  Bytes registers{};
};

// The innermost first.
using Frames = std::vector<Frame>;

inline bool mentions(View text, View part) { return text.find(part) != View::npos; }

}  // namespace muster::unwind
