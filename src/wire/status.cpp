#include "wire/status.hpp"

#include <array>

namespace muster::wire::status {
namespace {

constexpr size_t kMostNamed = 8;

}  // namespace

View words_for(State state) {
  constexpr std::array<View, 7> kWords{"ended",
                                       "no agent has joined from there",
                                       "its node does not answer",
                                       "stopped",
                                       "never joined",
                                       "waiting",
                                       "joined, not waiting"};
  const auto index = static_cast<size_t>(state);
  return index < kWords.size() ? kWords.at(index) : "unknown";
}

std::vector<Ranks> awaited_by(const Wait &wait, const Step &step) {
  std::vector<Ranks> awaited;
  for (const Ranks &some : step.ranks) {
    RankSet ranks = some.ranks.within(wait.missing);
    if (!ranks.empty()) awaited.push_back({some.host, std::move(ranks), some.state});
  }
  return awaited;
}

std::string describe_awaited(const Wait &wait, const Step &step) {
  if (wait.missing.empty()) {
    return wait.any_one ? "what no other rank is left to give" : "its data to arrive";
  }
  std::vector<Ranks> awaited = awaited_by(wait, step);
  // If the list is too long, drop first the ranks that are themselves waiting: they are the least
  // likely cause.
  if (awaited.size() > kMostNamed) {
    std::stable_sort(awaited.begin(), awaited.end(), [](const Ranks &a, const Ranks &b) {
      return a.state != State::waiting && b.state == State::waiting;
    });
    awaited.resize(kMostNamed);
  }
  std::vector<std::string> pieces;
  RankSet rest = wait.missing;
  for (const auto &[host, ranks, state] : awaited) {
    pieces.push_back(str_format("{}{}{} ({}{})", ranks.text(kMostNamed), host.empty() ? "" : " on ",
                                printable(host), words_for(state),
                                state == State::waiting ? " for something else" : ""));
    rest = rest.without(ranks);
  }
  if (!rest.empty()) pieces.push_back(rest.text(kMostNamed) + " (elsewhere)");
  return str_format("{}{} of {}: {}", wait.any_one ? "any of " : "", wait.missing.size(),
                    counted(wait.members.size(), "rank"), join(pieces, ", "));
}

}  // namespace muster::wire::status
