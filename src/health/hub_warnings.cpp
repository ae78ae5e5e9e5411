#include "health/hub_warnings.hpp"

#include <utility>

#include "health/hub_root_cause.hpp"

namespace muster::health {
namespace {

// The most waits that are listed at once. When each rank fetches a different key, there are as many
// waits as ranks.
constexpr size_t kMostWaits = 4;

double seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

// If a few ranks wait for many that are busy, it is the few that have gone astray.
std::string describe(const Snapshot &snapshot, const wire::status::Step &step, size_t index,
                     Duration age) {
  const PendingWait &pending = snapshot.waits.at(index);
  const Wait &wait = pending.wait;
  const std::string awaited = describe_awaited(step.waits.at(index), step);
  const RankSet busy = pending.missing.within(snapshot.active)
                           .within(snapshot.answered)
                           .without(snapshot.waiting)
                           .without(snapshot.stopped);
  if (wait.kind != WaitKind::round || busy != pending.missing ||
      wait.waiting.size() >= busy.size()) {
    return str_format("{} has waited {:g} s for {}", wait.name, seconds(age), awaited);
  }
  const bool is_one = wait.waiting.size() == 1;
  // MPI libraries fence in MPI_Init, and then not until MPI_Finalize.
  const bool may_be_finalizing = snapshot.reports.has_mpi() && wait.id.round > 0;
  return str_format(
      "{}{} waited {:g} s in {}{} for {}", named(wait.waiting),
      is_one ? str_format(" on {} has", snapshot.nodes.host(pending.nodes.front())) : " have",
      seconds(age), wait.name, may_be_finalizing ? ", probably in MPI_Finalize," : "", awaited);
}

}  // namespace

bool Warnings::are_due(const Snapshot &snapshot) {
  auto earlier = std::exchange(next_, {});
  bool due = false;
  for (const PendingWait &pending : snapshot.waits) {
    earlier.try_emplace(pending.wait.id, settings_.warn.value_or(Duration::max()));
    const Duration next = next_[pending.wait.id] = earlier.at(pending.wait.id);
    due = due || Duration(pending.wait.age_ms) >= std::min(next, settings_.timeout.value_or(next));
  }
  return due;
}

void Warnings::give(const Snapshot &snapshot) {
  if (!are_due(snapshot)) return;
  const wire::status::Step step = snapshot.status();
  size_t given = 0;
  for (size_t index = 0; index < snapshot.waits.size(); ++index) {
    const Duration age(snapshot.waits[index].wait.age_ms);
    Duration &next = next_.at(snapshot.waits[index].wait.id);
    if (next <= age && ++given <= kMostWaits)
      launcher_.print_message(describe(snapshot, step, index, next));
    while (next <= age) next *= 2;
  }
  if (given > kMostWaits) {
    launcher_.print_message(counted(given - kMostWaits, "more wait") + " lasted as long");
  }
}

std::optional<std::string> Warnings::timeout(const Snapshot &snapshot) const {
  if (!settings_.timeout || snapshot.waits.empty() ||
      Duration(snapshot.waits.front().wait.age_ms) < *settings_.timeout) {
    return std::nullopt;
  }
  return str_format("{}; timeout={:g}s ends the step",
                    describe(snapshot, snapshot.status(), 0, *settings_.timeout),
                    seconds(*settings_.timeout));
}

std::string describe_deadlock(const Snapshot &snapshot) {
  std::vector<const Wait *> waits;
  waits.reserve(snapshot.waits.size());
  for (const PendingWait &pending : snapshot.waits) waits.push_back(&pending.wait);
  std::stable_sort(waits.begin(), waits.end(), [](const auto *a, const auto *b) {
    return a->waiting.front() < b->waiting.front();
  });
  std::vector<std::string> pieces;
  for (const Wait *wait : waits) {
    if (pieces.size() == kMostWaits) {
      pieces.push_back("and " + counted(waits.size() - kMostWaits, "more wait"));
      break;
    }
    pieces.push_back(str_format("{} in {}", wait->waiting.text(8), wait->name));
  }
  return "deadlock: every rank waits, and no wait can be met: " + join(pieces, ", ");
}

std::string ranks_were(const RankSet &ranks) {
  return counted(ranks.size(), "rank") + (ranks.size() == 1 ? " was" : " were");
}

}  // namespace muster::health
