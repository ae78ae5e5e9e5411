// `muster stacks`: its options, and what it prints.
#include <unistd.h>

#include <CLI/App.hpp>

#include "cli/commands.hpp"
#include "cli/status_view.hpp"
#include "util/json.hpp"

namespace muster::cli {
namespace {

struct StacksOptions {
  std::string which;
  bool full = false;
  bool json = false;
  bool relay = false;
};

RankSet ranks_in(const wire::status::Step &step, wire::status::State state) {
  RankSet ranks;
  for (const wire::status::Ranks &some : step.ranks) {
    if (some.state == state) ranks.add(some.ranks);
  }
  return ranks;
}

std::string stacks_as_text(const Finding &finding) {
  const std::string step = printable(finding.step);
  if (!finding.error.empty())
    return str_format("step {}: {}\n", step, printable(finding.error, 1000));
  const size_t count = finding.stacks.size();
  std::string text = str_format("{}, {}\n", heading_of(finding.status),
                                counted(count, count == 1 ? "stack" : "different stack"));
  for (const std::string &line : wire::stacks::describe(finding.stacks)) text += line + "\n";
  for (const auto state : {wire::status::State::ended, wire::status::State::no_agent}) {
    const RankSet ranks = ranks_in(finding.status, state);
    if (!ranks.empty())
      text += str_format("  {}: {}\n", wire::status::words_for(state), ranks.text(8));
  }
  return text;
}

std::string stacks_as_json(const Finding &finding) {
  if (!finding.error.empty())
    return json::object({{"step", json::text(finding.step)}, {"error", json::text(finding.error)}});
  return json::object(
      {{"step", json::text(finding.step)},
       {"size", std::to_string(finding.status.size)},
       {"nodes", std::to_string(finding.status.node_count)},
       {"parent", json::text_or_null(finding.status.parent)},
       {"ended", json::text(ranks_in(finding.status, wire::status::State::ended).text())},
       {"stacks", wire::stacks::to_json(finding.stacks)}});
}

int show_stacks(const StacksOptions &options) {
  Selection selection = Selection::parse(options.which);
  selection.request.depth = options.full ? wire::stacks::Depth::full : wire::stacks::Depth::summary;
  if (options.relay) {
    write_all(STDOUT_FILENO, relayed(ask_here(selection)));
    return 0;
  }
  const Findings findings = ask_anywhere(selection).findings;
  if (options.json)
    write_all(STDOUT_FILENO,
              json::object({{"steps", json::array(findings, stacks_as_json)}}) + "\n");
  if (findings.empty()) fail_to_find(selection);
  for (size_t at = 0; !options.json && at < findings.size(); ++at)
    write_all(STDOUT_FILENO, stacks_as_text(findings[at]));
  return exit_code_for(findings);
}

}  // namespace

Action stacks(CLI::App &command) {
  const auto options = std::make_shared<StacksOptions>();
  command.add_option("step", options->which, "Which job or step (default: all of yours)")
      ->type_name("JOB[.STEP]");
  command.add_flag("--full", options->full, "Show every frame of every thread");
  command.add_flag("--json", options->json, "Print one line of JSON");
  command.add_flag("--relay", options->relay)->group("");
  return [options] { return show_stacks(*options); };
}

}  // namespace muster::cli
