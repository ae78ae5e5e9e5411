// Starts a program from the hub as its user could have started it beside srun: with the environment
// that the user gave the hub's launcher, and with no signal blocked.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace muster::process {

struct Command {
  std::string path;
  std::vector<std::string> words;
  // More of the environment, as NAME=VALUE.
  std::vector<std::string> variables{};
  // Its stdout and stderr, if they are not the hub's.
  int output = -1;
  // It gets this descriptor as kAttachedFd.
  int attached = -1;
};
inline constexpr int kAttachedFd = 3;

pid_t start_beside_launcher(Command command);

}  // namespace muster::process
