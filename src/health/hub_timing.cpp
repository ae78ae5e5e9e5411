#include "health/hub_timing.hpp"

#include <array>

namespace muster::health {
namespace {

constexpr size_t kSlowestNamed = 3;

struct Phase {
  View name;
  // The phase's duration on each node, in microseconds.
  std::vector<std::pair<uint64_t, NodeId>> times{};
};

std::string milliseconds(uint64_t microseconds) {
  return str_format("{:.1f} ms", static_cast<double>(microseconds) / 1000);
}

std::string describe(Phase &phase, const step::NodeTable &nodes) {
  auto &times = phase.times;
  std::sort(times.begin(), times.end(), std::greater());
  std::vector<std::string> slowest;
  for (const auto &[time, node] : std::span(times).first(std::min(times.size(), kSlowestNamed))) {
    slowest.push_back(str_format("{} {}", nodes.host(node), milliseconds(time)));
  }
  return str_format("  {:<34} {:>10} {:>10}   {}", phase.name, milliseconds(times.back().first),
                    milliseconds(times[times.size() / 2].first), join(slowest, ", "));
}

}  // namespace

std::vector<std::string> describe_start_up(const step::NodeTable &nodes, const ReportStore &reports,
                                           Time start) {
  std::array<Phase, 4> phases{{{"Slurm launching the node's tasks"},
                               {"programs loading, until all join"},
                               {"programs before their first fence"},
                               {"that fence, waiting for all nodes"}}};
  for (NodeId node = 0; node < nodes.roster().size(); ++node) {
    if (nodes.state(node) == step::NodeTable::State::awaited) continue;
    phases[0].times.emplace_back((stamp_of(nodes.joined_at(node)) - stamp_of(start)) / 1000, node);
    const auto latest = reports.by_node().find(node);
    if (latest == reports.by_node().end()) continue;
    const auto &[joined, arrived, released] = latest->second.milestones;
    const auto add = [&](size_t phase, std::optional<uint64_t> from, std::optional<uint64_t> to) {
      if (from && to) phases.at(phase).times.emplace_back(*to - std::min(*from, *to), node);
    };
    add(1, 0, joined);
    add(2, joined, arrived);
    add(3, arrived, released);
  }
  std::vector<std::string> lines{
      str_format("{:<36} {:>10} {:>10}   slowest nodes",
                 str_format("start-up of {} on {}", counted(nodes.size(), "rank"),
                            counted(nodes.roster().size(), "node")),
                 "fastest", "median")};
  for (Phase &phase : phases) {
    if (!phase.times.empty()) lines.push_back(describe(phase, nodes));
  }
  return lines;
}

}  // namespace muster::health
