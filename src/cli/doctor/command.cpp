// `muster doctor`: its options, and the order of its checks.
#include <CLI/App.hpp>

#include "cli/commands.hpp"
#include "cli/doctor/checks.hpp"
#include "util/settings.hpp"

namespace muster::cli {
namespace {

int run_checks(const muster::doctor::StepOptions &step) {
  using namespace muster::doctor;
  Report report;
  check_host(report);
  const std::optional<Site> site = Site::discover(report);
  const bool with_mpi_plugin = site && check_plugins(report, *site);
  if (step.nodes == 0 && step.node_list.empty()) {
    if (site) report.note("step", "only this host was checked; --nodes tries a real step");
  } else if (report.has_problems()) {
    report.note("step", "not tried, because of the problems above");
  } else {
    check_step(report, step, with_mpi_plugin);
  }
  report.print_totals();
  return report.has_problems() ? 1 : 0;
}

}  // namespace

Action doctor(CLI::App &command) {
  const auto step = std::make_shared<muster::doctor::StepOptions>();
  const auto timeout = std::make_shared<std::string>("1m");
  command.add_option("-N,--nodes", step->nodes, "Also run a real step, on this many nodes")
      ->check(CLI::Range(1U, 1U << 24));
  command.add_option("-w,--nodelist", step->node_list, "Also run a real step, on these nodes");
  command.add_option("-p,--partition", step->partition, "The partition for the step");
  command.add_option("-t,--timeout", *timeout, "How long a step may queue and run (default: 1m)")
      ->type_name("TIME");
  return [step, timeout] {
    const std::optional<Duration> duration = parse_duration(*timeout);
    if (!duration) {
      throw CLI::ValidationError("--timeout", quote(*timeout) + " is not a time such as 30s or 2m");
    }
    step->timeout = *duration;
    return run_checks(*step);
  };
}

}  // namespace muster::cli
