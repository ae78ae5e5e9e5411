// The only check that sees the nodes: a real step.
#include "cli/doctor/checks.hpp"
#include "cli/doctor/container.hpp"
#include "process/subprocess.hpp"
#include "util/error.hpp"

namespace muster::doctor {
namespace {

using Command = std::vector<std::string>;

std::string this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

process::Outcome run_step(const StepOptions &options, Command command, const Command &runtime) {
  command.insert(command.end(), {"--job-name=muster-doctor", "--ntasks-per-node=1", "--time=2",
                                 "--chdir=/", "--kill-on-bad-exit"});
  if (options.nodes > 0) command.push_back(str_format("--nodes={}", options.nodes));
  if (!options.node_list.empty()) command.push_back("--nodelist=" + options.node_list);
  if (!options.partition.empty()) command.push_back("--partition=" + options.partition);
  command.insert(command.end(), runtime.begin(), runtime.end());
  command.insert(command.end(), {this_program(), "check"});
  return process::run_command(command, options.timeout);
}

View fix_for(const process::Outcome &outcome, View otherwise) {
  const auto says = [&](View text) { return outcome.output.find(text) != View::npos; };
  if (says("Unable to allocate") || (says("queued and waiting") && !says("has been allocated"))) {
    return "ask for other nodes, allow a longer --timeout, or run this inside salloc";
  }
  if (says("cannot reach")) return "open the firewall, or set `interface` and `ports`";
  return otherwise;
}

struct Trial {
  View subject;
  Command srun;
  View fix;
  Command runtime{};
};

bool try_step(Report &report, const StepOptions &options, const Trial &trial) {
  const process::Outcome outcome = run_step(options, trial.srun, trial.runtime);
  // `muster check` starts with "step NAME: 4 ranks on 4 nodes".
  for (const View line : split(outcome.output, "\n")) {
    if (!outcome.succeeded() || !line.starts_with("step ")) continue;
    report.ok("step", str_format("{} passes `muster check` with {}", trial.subject,
                                 trim(line.substr(line.rfind(':') + 1))));
    return true;
  }
  report.problem("step", str_format("{} fails:\n{}", trial.subject, outcome.error_summary()),
                 fix_for(outcome, trial.fix));
  return false;
}

void try_containers(Report &report, const StepOptions &options, const Command &srun) {
  constexpr View kFix =
      "check that the runtime works without muster, and that the nodes share $HOME";
  if (process::run_command({"srun", "--help"}).output.find("[pyxis]") != std::string::npos) {
    const EmptyImage image(this_program());
    Command command = srun;
    for (const std::string &option : image.pyxis_options()) command.push_back(option);
    try_step(report, options, {"a pyxis container", command, kFix});
  }
  for (const std::string runtime : {"apptainer", "singularity"}) {
    if (!process::run_command({runtime, "--version"}).succeeded()) continue;
    const EmptyImage image(this_program());
    try_step(report, options,
             {"a container of " + runtime, srun, kFix, image.apptainer_command(runtime)});
    return;
  }
}

}  // namespace

void check_step(Report &report, const StepOptions &options, bool with_mpi_plugin) {
  const Command srun{"srun", "--mpi=none", "--muster"};
  if (!try_step(report, options,
                {"srun --muster", srun,
                 "run `muster doctor` on the node named: each needs muster, and the plugstack.conf "
                 "line"})) {
    return;
  }
  if (with_mpi_plugin) {
    try_step(report, options,
             {"srun --mpi=muster",
              {"srun", "--mpi=muster"},
              "put mpi_muster.so on every node, then run `scontrol reconfigure`"});
  } else {
    report.note("step", "srun --mpi=muster was not tried, because of a warning above");
  }
  if (const Error error = catch_error([&] { try_containers(report, options, srun); })) {
    report.note("step", "no container was tried: " + error.message);
  }
}

}  // namespace muster::doctor
