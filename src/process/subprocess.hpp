// Runs another program with a timeout, and captures its output.
#pragma once

#include <optional>
#include <vector>

#include "util/timeouts.hpp"
#include "util/types.hpp"

namespace muster::process {

struct Outcome {
  // The exit code as a shell reports it, so 127 if there is no such program. Empty after a timeout.
  std::optional<int> exit_code;
  // Both stdout and stderr.
  std::string output;

  bool succeeded() const { return exit_code == 0; }
  // The first few lines of the output, or else how the program ended.
  std::string error_summary() const;
};

Outcome run_command(const std::vector<std::string> &command,
                    Duration timeout = timeouts::kSubprocess);

// The lines that it prints; none if it fails.
std::vector<std::string> lines_from(const std::vector<std::string> &command);

}  // namespace muster::process
