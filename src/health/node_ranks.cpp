#include "health/node_ranks.hpp"

#include "util/log.hpp"
#include "util/timeouts.hpp"
#include "util/wait_status.hpp"

namespace muster::health {
namespace {

constexpr size_t kLongestMessage = 1000;

unsigned bit_of(Library library) { return static_cast<unsigned>(library); }

View name_of(Library library) {
  switch (library) {
    case Library::native:
      return "libmuster";
    case Library::pmi:
      return "PMI";
    case Library::pmix:
      return "PMIx";
    default:
      return "PyTorch's store";
  }
}

}  // namespace

RankTable::RankTable(const RankSet &ranks, step::Transport &transport, Reporter &reporter)
    : transport_(transport), reporter_(reporter), living_(ranks.size()) {
  for (const Rank rank : ranks.list()) ranks_[rank];
}

void RankTable::set_libraries(Rank rank, unsigned libraries) {
  State &state = ranks_.at(rank);
  state.libraries = state.ending ? 0 : static_cast<uint8_t>(libraries);
  reporter_.set_active(rank, state.libraries != 0);
}

void RankTable::initialized(Rank rank, Library library) {
  State &state = ranks_.at(rank);
  if ((state.libraries & bit_of(library)) == 0)
    log_event("rank {} has initialized {}", rank, name_of(library));
  state.hung_up_at.reset();
  joined(rank);
  set_libraries(rank, state.libraries | bit_of(library));
}

void RankTable::finalized(Rank rank, Library library) {
  if ((ranks_.at(rank).libraries & bit_of(library)) != 0)
    log_event("rank {} has finalized {}", rank, name_of(library));
  set_libraries(rank, ranks_.at(rank).libraries & ~bit_of(library));
}

void RankTable::hung_up(Rank rank) {
  State &state = ranks_.at(rank);
  if ((state.libraries & bit_of(Library::native)) == 0) return;
  state.hung_up_at = transport_.now();
  log_event("rank {} has lost its libmuster connection without finalizing", rank);
  set_libraries(rank, state.libraries & ~bit_of(Library::native));
}

void RankTable::abort(Rank rank, std::optional<int> exit_code, View message) {
  State &state = ranks_.at(rank);
  state.abort_message = printable(trim(message), kLongestMessage);
  if (exit_code) {
    send_abort(rank, *exit_code);
  } else {
    state.abort_timer =
        transport_.after(timeouts::kExitAfterAbort, [this, rank] { send_abort(rank, 1); });
  }
}

void RankTable::send_abort(Rank rank, int exit_code) {
  State &state = ranks_.at(rank);
  transport_.send(kHub, health::RankAbort{rank, exit_code, state.abort_message.value_or("")});
  state.abort_message.reset();
  state.abort_timer.reset();
}

void RankTable::exited(Rank rank, const TaskEnd &ending) {
  State &state = ranks_.at(rank);
  if (state.ending) return;
  state.ending = ending;
  --living_;
  log_event("rank {} {}", rank, ending.status ? describe_status(*ending.status) : "ended");
  if (state.abort_message) send_abort(rank, std::max(exit_code_of(ending.status.value_or(0)), 1));
  const bool active =
      state.libraries != 0 ||
      (state.hung_up_at && transport_.now() - *state.hung_up_at < timeouts::kExitAfterDisconnect);
  set_libraries(rank, 0);
  reporter_.add(RankExit{rank, ending.status, active && !ending.was_signalled});
}

}  // namespace muster::health
