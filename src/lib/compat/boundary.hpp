// What all of PMI's C calls share: PMI's error numbers, argument checks, and the boundary that no
// exception crosses.
#pragma once

#include <cstring>

#include "util/error.hpp"

namespace muster::compat {

// Slurm's pmi.h and pmi2.h agree on all but the last number.
enum Code : int {
  kFail = -1,
  kSuccess = 0,
  kNotInitialized = 1,
  kNoMemory = 2,
  kBadArgument = 3,
  kBadKey = 4,
  kBadKeyLength = 5,
  kBadValue = 6,
  kBadValueLength = 7,
  kBadLength = 8,
  kBadArgumentCount = 9,
  kBadArguments = 10,
  kBadParsedCount = 11,
  kBadPairs = 12,
  kBadSize = 13,
  kBadSpace = 14,  // PMI-1
  kOther = 14,     // PMI-2
};

// Thrown to end a call with that code.
struct PmiError {
  Code code;
};

inline void require(bool condition, Code otherwise) {
  if (!condition) throw PmiError{otherwise};
}

template <class T>
T &need(T *pointer, Code otherwise = kBadArgument) {
  require(pointer != nullptr, otherwise);
  return *pointer;
}

// A caller's string. Throws `otherwise` if it is null or has more than `longest` characters.
inline View text_of(const char *text, size_t longest, Code otherwise) {
  const View view(text, ::strnlen(&need(text, otherwise), longest + 1));
  require(view.size() <= longest, otherwise);
  return view;
}

// False for a value with a NUL, which libmuster can put but a C string cannot hold.
inline bool is_text(View bytes) { return bytes.find('\0') == View::npos; }

inline bool fits(View text, int capacity) {
  return capacity > 0 && text.size() < static_cast<size_t>(capacity);
}

// Copies all of `text` and a NUL. If it returns an error, nothing was copied.
[[nodiscard]] inline Code copy_out(View text, char *buffer, int capacity) {
  if (!is_text(text)) return kBadValue;
  if (!fits(text, capacity)) return kBadLength;
  buffer[text.copy(buffer, text.size())] = '\0';
  return kSuccess;
}

// Runs `action`, which returns a Code or nothing. Any of muster's own failures becomes `kFailed`.
template <Code kFailed, class Action>
int guarded(Action &&action) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(action())>) {
      action();
      return kSuccess;
    } else {
      return action();
    }
  } catch (const PmiError &error) {
    return error.code;
  } catch (...) {
    return current_error().code == MUSTER_ERR_NO_MEMORY ? kNoMemory : kFailed;
  }
}

}  // namespace muster::compat
