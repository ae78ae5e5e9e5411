// Turns frames into text. A summary keeps the user's own frames and leaves out the inside of
// libraries, so that ranks which wait at the same line compare equal.
#pragma once

#include "unwind/frame.hpp"

namespace muster::unwind {

struct Call {
  // Empty if the thread is in no communication library.
  std::string name{};
  // The index of the frame that made the call.
  size_t caller = 0;
};

// A wait for the GPU counts only in a process that `uses_gpu` for its collectives.
Call find_call(const Frames &native, bool uses_gpu);

// The native frames that the innermost Python frame has called.
Frames below_python(const Frames &native);

std::string summarize_native(const Frames &frames, const Call &call);
std::string summarize_python(const Frames &frames);

// "main (train.py:33)", or "poll (libc.so.6)".
std::string describe(const Frame &frame);

}  // namespace muster::unwind
