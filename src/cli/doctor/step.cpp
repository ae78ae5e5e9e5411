// The only check that sees the nodes: a real step.
#include <unistd.h>

#include <climits>

#include "cli/doctor/checks.hpp"
#include "cli/subprocess.hpp"
#include "util/error.hpp"

namespace muster::doctor {
namespace {

std::string this_program() {
  std::string path(PATH_MAX, '\0');
  const ssize_t size = ::readlink("/proc/self/exe", path.data(), path.size());
  if (size < 0) fail_system("find this program");
  return path.substr(0, static_cast<size_t>(size));
}

cli::Outcome run_step(const StepOptions &options, std::vector<std::string> command) {
  command.insert(command.end(), {"--job-name=muster-doctor", "--ntasks-per-node=1", "--time=2",
                                 "--chdir=/", "--kill-on-bad-exit"});
  if (options.nodes > 0) command.push_back(str_format("--nodes={}", options.nodes));
  if (!options.node_list.empty()) command.push_back("--nodelist=" + options.node_list);
  if (!options.partition.empty()) command.push_back("--partition=" + options.partition);
  command.insert(command.end(), {this_program(), "check"});
  return cli::run_command(command, options.timeout);
}

View fix_for(const cli::Outcome &outcome, bool with_mpi_plugin) {
  const auto says = [&](View text) { return outcome.output.find(text) != View::npos; };
  if (says("Unable to allocate") || (says("queued and waiting") && !says("has been allocated"))) {
    return "ask for other nodes, allow a longer --timeout, or run this inside salloc";
  }
  if (says("cannot reach")) return "open the firewall, or set `interface` and `ports`";
  if (with_mpi_plugin) return "put mpi_muster.so on every node, then run `scontrol reconfigure`";
  return "run `muster doctor` on the node named: each needs muster, and the plugstack.conf line";
}

bool try_step(Report &report, const StepOptions &options, bool with_mpi_plugin) {
  const View flag = with_mpi_plugin ? "--mpi=muster" : "--muster";
  const cli::Outcome outcome = with_mpi_plugin
                                   ? run_step(options, {"srun", "--mpi=muster"})
                                   : run_step(options, {"srun", "--mpi=none", "--muster"});
  // `muster check` starts with "step NAME: 4 ranks on 4 nodes".
  for (const View line : split(outcome.output, "\n")) {
    if (!outcome.succeeded() || !line.starts_with("step ")) continue;
    report.ok("step", str_format("srun {} passes `muster check` with {}", flag,
                                 trim(line.substr(line.rfind(':') + 1))));
    return true;
  }
  report.problem("step", str_format("srun {} fails:\n{}", flag, outcome.error_summary()),
                 fix_for(outcome, with_mpi_plugin));
  return false;
}

}  // namespace

void check_step(Report &report, const StepOptions &options, bool with_mpi_plugin) {
  if (!try_step(report, options, false)) return;
  if (with_mpi_plugin) {
    try_step(report, options, true);
  } else {
    report.note("step", "srun --mpi=muster was not tried, because of a warning above");
  }
}

}  // namespace muster::doctor
