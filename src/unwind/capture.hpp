// Gets a thread's registers and the top of its stack, without changing what the thread does.
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <optional>

#include "util/types.hpp"

namespace muster::unwind {

// By DWARF's numbers: the stack pointer, and the registers that a call preserves.
#if defined(__x86_64__)
inline constexpr int kStackPointer = 7;
inline constexpr std::array kPreservedRegisters{3, 6, 12, 13, 14, 15};
#elif defined(__aarch64__)
inline constexpr int kStackPointer = 31;
inline constexpr std::array kPreservedRegisters{19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
#else
#error "muster-stacks knows the registers of x86-64 and 64-bit Arm only"
#endif

struct Capture {
  uint64_t program_counter = 0;
  uint64_t stack_pointer = 0;
  // By DWARF's numbers.
  std::map<int, uint64_t> registers{};
  Bytes stack{};
  // Whether capture_stopped() would do the thread no harm.
  bool may_stop = true;
};

// For a thread that is not running, the kernel gives the two most important registers, and the
// thread notices nothing. Nothing if the thread runs. Both functions throw if they are refused.
std::optional<Capture> capture_asleep(pid_t thread);

// Stops the thread for a few microseconds. The kernel resumes it even if this process is killed.
Capture capture_stopped(pid_t thread);

// As much of it as is mapped.
Bytes read_memory(pid_t thread, uint64_t address, size_t size);

}  // namespace muster::unwind
