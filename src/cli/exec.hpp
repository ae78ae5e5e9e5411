// Running the user's program. The exit codes are the shell's: 127 if it is not found, 126 if it
// cannot be run.
#pragma once

#include <string>
#include <vector>

namespace muster::cli {

// If `program` cannot be run, prints the reason and returns the exit code. Otherwise returns 0.
// Checking first gives one message where the tasks would give one each.
int check_program(const std::string &program);

[[noreturn]] void exec(const std::vector<std::string> &command);

}  // namespace muster::cli
