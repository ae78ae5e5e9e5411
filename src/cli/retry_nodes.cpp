#include "cli/retry_nodes.hpp"

#include <algorithm>

#include "process/subprocess.hpp"
#include "util/error.hpp"
#include "util/slurm_lists.hpp"

namespace muster::cli {
namespace {

// Under --no-kill, Slurm takes a node that is down out of the job. Empty if the job is over.
std::set<std::string> job_nodes(const std::string &job) {
  const std::vector<std::string> lists =
      process::lines_from({"squeue", "--noheader", "--states=R", "--format=%N", "--jobs=" + job});
  const std::vector<std::string> hosts = expand_hosts(join(lists, ","));
  return {hosts.begin(), hosts.end()};
}

}  // namespace

BadNodes::Plan BadNodes::after(const StepReport &report) {
  const bool has_failed_twice =
      report.outcome == "failed" && !report.node.empty() && ++failures_[report.node] >= 2;
  const bool may_be_lost = report.cause == "node" || report.cause == "killed";
  const char *job = std::getenv("SLURM_JOB_ID");
  if (job == nullptr || (!may_be_lost && !has_failed_twice))
    return {report.outcome == "failed", report.outcome == "failed" ? "" : "it was cancelled"};

  usable_ = job_nodes(job);
  std::vector<std::string> down = report.nodes;
  std::erase_if(down, [this](const std::string &node) { return usable_.contains(node); });
  if (usable_.empty() || (down.empty() && report.outcome != "failed"))
    return {false, "it was cancelled"};
  const auto spares = std::count_if(usable_.begin(), usable_.end(), [&](const std::string &node) {
    return !excluded_.contains(node) &&
           std::count(report.nodes.begin(), report.nodes.end(), node) == 0;
  });
  if (!down.empty()) {
    const std::string names = printable(join(down, ","));
    if (static_cast<size_t>(spares) < down.size())
      return {false, str_format("the job has lost {}, and has no spare", names)};
    return {true, str_format("without {}, which is down", names)};
  }
  if (spares == 0)
    return {true,
            str_format("with {} again, because the job has no spare", printable(report.node))};
  excluded_.insert(report.node);
  return {true, str_format("without {}, which {}", printable(report.node),
                           may_be_lost ? "was lost" : "had the first failure twice")};
}

// srun obeys only the last --exclude. A word of the program's may look like that option, but would
// not name the job's nodes.
std::vector<std::string> BadNodes::exclude_in(std::vector<std::string> command) const {
  const auto srun = std::find_if(command.begin(), command.end(), [](View word) {
    return word == "srun" || word.ends_with("/srun");
  });
  if (excluded_.empty() || srun == command.end()) return command;
  const std::string names = join({excluded_.begin(), excluded_.end()}, ",");
  for (auto word = srun + 1; word != command.end(); ++word) {
    const bool is_value = word[-1] == "-x" || word[-1] == "--exclude";
    const size_t start = is_value                          ? 0
                         : word->starts_with("--exclude=") ? 10
                         : word->starts_with("-x")         ? 2
                                                           : word->size();
    std::vector<std::string> hosts;
    std::ignore = catch_error([&] { hosts = expand_hosts(View(*word).substr(start)); });
    if (std::none_of(hosts.begin(), hosts.end(),
                     [this](const std::string &host) { return usable_.contains(host); }))
      continue;
    *word += "," + names;
    return command;
  }
  command.insert(srun + 1, "--exclude=" + names);
  return command;
}

}  // namespace muster::cli
