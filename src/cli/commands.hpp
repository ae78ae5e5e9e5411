// The subcommands of `muster`. Each returns the exit code, or throws.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace muster::cli {

struct RunOptions {
  unsigned ranks = 1;
  unsigned nodes = 1;
  bool cyclic = false;
  std::vector<std::string> settings;
  std::vector<std::string> command;
};
int run(const RunOptions &options);

int retry(const std::vector<std::string> &command, unsigned most_restarts);

int exec_with_pmi(const std::vector<std::string> &command);

// Without `value`, put() and publish() read the value from stdin.
int put(const std::string &key, const std::optional<std::string> &value);
int publish(const std::string &key, const std::optional<std::string> &value);

struct ReadOptions {
  std::string key;
  bool raw = false;
  std::optional<std::string> timeout;
};
int get(const ReadOptions &options);
int fetch(const ReadOptions &options);

int fence();
int check();

// These add their own options to `command`, and return the action to run after parsing.
using Action = std::function<int()>;
Action bench(CLI::App &command);
Action status(CLI::App &command);
Action stacks(CLI::App &command);
Action doctor(CLI::App &command);

}  // namespace muster::cli
