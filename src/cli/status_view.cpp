#include "cli/status_view.hpp"

#include <ctime>
#include <map>
#include <nlohmann/json.hpp>

namespace muster::cli {
namespace {

using namespace wire::status;
using Json = nlohmann::ordered_json;

constexpr size_t kMostRuns = 16;
constexpr size_t kMostWaits = 20;

std::vector<std::string> silent_nodes(const Step &step) {
  std::vector<std::string> hosts;
  for (const Ranks &some : step.ranks) {
    if (some.state == State::no_answer) hosts.push_back(printable(some.host));
  }
  return hosts;
}

std::string since(const Wait &wait, const char *format) {
  const std::time_t start = std::time(nullptr) - static_cast<std::time_t>(wait.age_ms / 1000);
  std::tm local{};
  std::array<char, 64> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), format, ::localtime_r(&start, &local))};
}

std::string as_text(const Step &step) {
  std::string text = str_format("{}\n", heading_of(step));
  if (const auto silent = silent_nodes(step); !silent.empty()) {
    text += str_format("  PARTIAL: no answer from {}\n", printable(join(silent, ",")));
  }
  std::map<State, RankSet> by_state;
  for (const Ranks &some : step.ranks) by_state[some.state].add(some.ranks);
  for (const auto &[state, ranks] : by_state) {
    text += str_format("  {}: {}\n", words_for(state), ranks.text(kMostRuns));
  }
  for (const Wait &wait : std::span(step.waits).first(std::min(step.waits.size(), kMostWaits))) {
    text += str_format("  {}: {} waiting for {} s, since {}\n    for {}\n",
                       printable(wait.name, 400), wait.waiting.text(kMostRuns), wait.age_ms / 1000,
                       since(wait, "%T"), describe_awaited(wait, step));
  }
  if (step.waits.size() > kMostWaits) {
    text += str_format("  and {}; --json has all\n",
                       counted(step.waits.size() - kMostWaits, "more wait"));
  }
  if (step.deadlock) text += "  deadlock: every rank waits, and no wait can be met\n";
  return text;
}

Json as_json(const std::vector<Ranks> &list) {
  constexpr std::array<View, 7> kStates{"ended",        "no_agent", "no_answer", "stopped",
                                        "never_joined", "waiting",  "running"};
  Json array = Json::array();
  for (const auto &[host, ranks, state] : list) {
    const auto index = static_cast<size_t>(state);
    array.push_back({{"ranks", ranks.text()},
                     {"node", host},
                     {"state", index < kStates.size() ? kStates.at(index) : "unknown"}});
  }
  return array;
}

Json as_json(const Step &step) {
  Json waits = Json::array();
  for (const Wait &wait : step.waits) {
    waits.push_back({{"name", wait.name},
                     {"seconds", static_cast<double>(wait.age_ms) / 1000},
                     {"since", since(wait, "%FT%T%z")},
                     {"members", wait.members.text()},
                     {"waiting", wait.waiting.text()},
                     {"any_one", wait.any_one},
                     {"awaited", as_json(awaited_by(wait, step))}});
  }
  const std::vector<std::string> silent = silent_nodes(step);
  return {{"step", step.name},
          {"size", step.size},
          {"nodes", step.node_count},
          {"partial", !silent.empty()},
          {"silent_nodes", silent},
          {"deadlock", step.deadlock},
          {"parent", step.parent.empty() ? Json() : Json(step.parent)},
          {"waits", waits},
          {"ranks", as_json(step.ranks)}};
}

}  // namespace

std::string heading_of(const wire::status::Step &step) {
  return str_format("step {}: {} on {}{}", printable(step.name), counted(step.size, "rank"),
                    counted(step.node_count, "node"),
                    step.parent.empty() ? "" : ", spawned by " + printable(step.parent));
}

std::string as_text(const Findings &findings) {
  std::string text;
  for (const auto &[step, error, status, stacks] : findings) {
    text += error.empty() ? as_text(status)
                          : str_format("step {}: {}\n", printable(step), printable(error, 1000));
  }
  return text;
}

std::string as_json(const Findings &findings) {
  Json steps = Json::array();
  for (const auto &[step, error, status, stacks] : findings) {
    steps.push_back(error.empty() ? as_json(status) : Json{{"step", step}, {"error", error}});
  }
  return Json{{"steps", steps}}.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace muster::cli
