// How a process ended, from its wait(2) status.
#pragma once

#include <string>

namespace muster {

// A bit that wait(2) leaves unused: the out-of-memory killer has killed one of the task's
// processes.
inline constexpr int kOutOfMemory = 1 << 24;

// With another unused bit: a Python script has raised, and its process has yet to exit with 1.
inline constexpr int kRaised = 1 << 25 | 1 << 8;

// The exit code as a shell reports it: the process's own, or 128 plus the signal's number.
int exit_code_of(int status);

// "exited with code 1", or "was killed by signal 9 (Killed)".
std::string describe_status(int status);

}  // namespace muster
