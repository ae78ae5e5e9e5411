#include "health/hub_report_file.hpp"

#include <ctime>

#include "util/json.hpp"

namespace muster::health {
namespace {

constexpr int kReportVersion = 1;

std::string time_of_day(Time time, Time now) {
  using namespace std::chrono;
  const auto since_1970 =
      floor<milliseconds>(system_clock::now().time_since_epoch() - (now - time));
  const std::time_t whole = floor<seconds>(since_1970).count();
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T", ::gmtime_r(&whole, &parts));
  return json::text(str_format("{}.{:03}Z", text.data(), since_1970.count() % 1000));
}

// SIGKILL for a step takes every agent that is still running, and leaves none to say so.
bool was_killed(const Snapshot &snapshot) {
  std::optional<Time> first_loss;
  for (const auto &[rank, exit] : snapshot.reports.exits()) {
    if (exit.loss == ReportStore::Loss::node_down) return false;
    if (exit.loss == ReportStore::Loss::agent_gone)
      first_loss = std::min(first_loss.value_or(exit.known_at), exit.known_at);
  }
  if (!first_loss) return snapshot.nodes.complete() && !snapshot.living.empty();
  return std::none_of(
      snapshot.reports.exits().begin(), snapshot.reports.exits().end(), [&](const auto &entry) {
        return snapshot.nodes.state(entry.second.node) == step::NodeTable::State::left &&
               entry.second.known_at > *first_loss;
      });
}

}  // namespace

std::string make_report(const Snapshot &snapshot, std::optional<Finding> finding,
                        const StackGroups &stacks, Time started_at) {
  const Time now = snapshot.reports.now();
  const bool has_verdict = finding.has_value();
  const bool is_signalled =
      finding ? finding->follows_a_signal : snapshot.excuse().until.has_value();
  if (!finding && !snapshot.failed.empty()) {
    const Cause cause = root_cause(snapshot, snapshot.failed);
    finding = {cause, moment_of(snapshot, cause.rank.value()).time};
  } else if (!finding && (!snapshot.living.empty() || !snapshot.nodes.complete())) {
    finding = {{.text = "not every task was seen to end", .kind = "launch"}, now};
  }
  const Cause cause = finding ? finding->cause : Cause{.text = "", .exit_code = 0, .kind = ""};
  const bool is_killed =
      (!has_verdict || (cause.kind == "node" && !snapshot.excuse().until)) && was_killed(snapshot);
  const bool is_cancelled = finding && (is_signalled || is_killed);

  std::vector<std::string> hosts;
  for (const wire::NodeEntry &entry : snapshot.nodes.roster()) {
    if (!entry.host.empty()) hosts.push_back(entry.host);
  }
  for (const std::string &host : snapshot.nodes.awaited_hosts()) hosts.push_back(host);
  const bool has_rank = cause.rank && !is_killed;
  const Rank rank = cause.rank.value_or(0);
  return json::object(
             {{"version", std::to_string(kReportVersion)},
              {"step", json::text_or_null(snapshot.nodes.step())},
              {"outcome", json::text(is_cancelled ? "cancelled"
                                     : finding    ? "failed"
                                                  : "completed")},
              {"cause", json::text_or_null(!is_cancelled  ? cause.kind
                                           : is_signalled ? "signal"
                                                          : "killed")},
              {"message", json::text_or_null(is_killed ? "the step was killed" : cause.text)},
              {"rank", has_rank ? std::to_string(rank) : "null"},
              {"node", has_rank ? json::text(host_of(snapshot.nodes, rank)) : "null"},
              {"code", std::to_string(is_killed ? 137 : cause.exit_code)},
              {"started", time_of_day(started_at, now)},
              {"failed", finding ? time_of_day(finding->at, now) : "null"},
              {"ended", time_of_day(now, now)},
              {"nodes", json::array(hosts, json::text)},
              {"stacks", wire::stacks::to_json(stacks)}}) +
         "\n";
}

}  // namespace muster::health
