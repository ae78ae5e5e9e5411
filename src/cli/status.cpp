// `muster status`: its options, and the polling loop of --watch.
#include <unistd.h>

#include <CLI/App.hpp>
#include <thread>

#include "cli/commands.hpp"
#include "cli/status_view.hpp"
#include "util/fd.hpp"
#include "util/timeouts.hpp"

namespace muster::cli {
namespace {

struct StatusOptions {
  std::string which;
  bool json = false;
  bool watch = false;
  bool relay = false;
  // From the hub of a step whose MPI_Comm_connect was refused.
  std::string tried_port;
};

// Each query through srun uses up one of the job's limited step numbers, so the interval between
// such queries grows.
Duration next_pause(Duration pause, bool used_srun) {
  if (!used_srun) return timeouts::kWatchInterval;
  return std::clamp(pause + pause / 8, timeouts::kShortestSrunWatchInterval,
                    timeouts::kLongestSrunWatchInterval);
}

int show(const StatusOptions &options) {
  Selection selection = Selection::parse(options.which);
  selection.request.tried_port = options.tried_port;
  if (options.relay) {
    write_all(STDOUT_FILENO, relayed(ask_here(selection)));
    return 0;
  }
  Search search = ask_anywhere(selection);
  if (search.findings.empty()) {
    if (options.json) write_all(STDOUT_FILENO, as_json({}));
    fail_to_find(selection);
  }
  const bool redraws = options.watch && !options.json && ::isatty(STDOUT_FILENO) == 1;
  for (Duration pause{}; !search.findings.empty(); search = ask_anywhere(selection)) {
    const Findings &findings = search.findings;
    if (redraws) write_all(STDOUT_FILENO, "\033[H\033[2J");
    write_all(STDOUT_FILENO, options.json ? as_json(findings) : as_text(findings));
    if (!options.watch) return exit_code_for(findings);
    pause = next_pause(pause, search.used_srun);
    std::this_thread::sleep_for(pause);
  }
  return 0;
}

}  // namespace

Action status(CLI::App &command) {
  const auto options = std::make_shared<StatusOptions>();
  command.add_option("step", options->which, "Which job or step (default: all of yours)")
      ->type_name("JOB[.STEP]");
  command.add_flag("--json", options->json, "Print one line of JSON");
  command.add_flag("-w,--watch", options->watch, "Ask again and again, until no step is left");
  command.add_flag("--relay", options->relay)->group("");
  command.add_option("--tried-port", options->tried_port)->group("");
  return [options] { return show(*options); };
}

}  // namespace muster::cli
