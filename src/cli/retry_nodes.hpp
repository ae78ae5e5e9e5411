// Chooses the nodes that `muster retry` leaves out, from what the reports and Slurm say.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace muster::cli {

// What `muster retry` uses of a step's report.
struct StepReport {
  std::string outcome;
  std::string cause;
  std::string message;
  // That of the first failure, if any.
  std::string node;
  std::vector<std::string> nodes;
};

class BadNodes {
 public:
  struct Plan {
    bool can_run = false;
    // Why not; or else which nodes are left out from now on, if any.
    std::string text{};
  };

  Plan after(const StepReport &report);

  // srun's command line, with the nodes added to its --exclude.
  std::vector<std::string> exclude_in(std::vector<std::string> command) const;

 private:
  std::map<std::string, int> failures_;
  std::set<std::string> excluded_;
  std::set<std::string> usable_;
};

}  // namespace muster::cli
