#include "core/attendance.hpp"

#include "base/status.hpp"

namespace muster::core {
namespace {

constexpr Duration kExitAfterAbort{500};
constexpr size_t kLongestMessage = 1000;

}  // namespace

Attendance::Attendance(const RankSet &ranks, Outside &outside)
    : outside_(outside), living_(ranks.size()) {
  for (const Rank rank : ranks.list()) ranks_[rank];
}

void Attendance::abort(Rank rank, std::optional<int> exit_code, View message) {
  State &state = ranks_.at(rank);
  state.abort_message = printable(trim(message), kLongestMessage);
  if (exit_code) {
    send_abort(rank, *exit_code);
  } else {
    state.abort_alarm = outside_.after(kExitAfterAbort, [this, rank] { send_abort(rank, 1); });
  }
}

void Attendance::send_abort(Rank rank, int exit_code) {
  State &state = ranks_.at(rank);
  outside_.send(kHub, wire::step::Abort{rank, exit_code, state.abort_message.value_or("")});
  state.abort_message.reset();
  state.abort_alarm.reset();
}

void Attendance::exited(Rank rank, std::optional<int> status) {
  State &state = ranks_.at(rank);
  if (std::exchange(state.exited, true)) return;
  --living_;
  if (state.abort_message) send_abort(rank, std::max(exit_code_of(status.value_or(0)), 1));
}

}  // namespace muster::core
