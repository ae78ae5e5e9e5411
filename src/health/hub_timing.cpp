#include "health/hub_timing.hpp"

#include <array>

namespace muster::core {
namespace {

constexpr size_t kSlowestNamed = 3;

struct Phase {
  View name;
  // Microseconds, and the node that took them.
  std::vector<std::pair<uint64_t, NodeId>> times{};
};

std::string milliseconds(uint64_t microseconds) {
  return sprint("{:.1f} ms", static_cast<double>(microseconds) / 1000);
}

std::string describe(Phase &phase, const Registry &registry) {
  auto &times = phase.times;
  std::sort(times.begin(), times.end(), std::greater());
  std::vector<std::string> slowest;
  for (const auto &[time, node] : std::span(times).first(std::min(times.size(), kSlowestNamed))) {
    slowest.push_back(sprint("{} {}", registry.host(node), milliseconds(time)));
  }
  return sprint("  {:<34} {:>10} {:>10}   {}", phase.name, milliseconds(times.back().first),
                milliseconds(times[times.size() / 2].first), join(slowest, ", "));
}

}  // namespace

std::vector<std::string> describe_start_up(const Registry &registry, const Ledger &ledger,
                                           Time start) {
  std::array<Phase, 4> phases{{{"Slurm launching the node's tasks"},
                               {"programs loading, until all join"},
                               {"programs before their first fence"},
                               {"that fence, waiting for all nodes"}}};
  for (NodeId node = 0; node < registry.roster().size(); ++node) {
    if (registry.state(node) == Registry::State::awaited) continue;
    phases[0].times.emplace_back((stamp_of(registry.joined_at(node)) - stamp_of(start)) / 1000,
                                 node);
    const auto sheet = ledger.sheets().find(node);
    if (sheet == ledger.sheets().end()) continue;
    const auto &[joined, arrived, released] = sheet->second.milestones;
    const auto add = [&](size_t phase, std::optional<uint64_t> from, std::optional<uint64_t> to) {
      if (from && to) phases.at(phase).times.emplace_back(*to - std::min(*from, *to), node);
    };
    add(1, 0, joined);
    add(2, joined, arrived);
    add(3, arrived, released);
  }
  std::vector<std::string> lines{
      sprint("{:<36} {:>10} {:>10}   slowest nodes",
             sprint("start-up of {} on {}", counted(registry.size(), "rank"),
                    counted(registry.roster().size(), "node")),
             "fastest", "median")};
  for (Phase &phase : phases) {
    if (!phase.times.empty()) lines.push_back(describe(phase, registry));
  }
  return lines;
}

}  // namespace muster::core
