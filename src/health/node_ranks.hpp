// The state of each of a node's ranks. Changes are reported to the hub.
//
// A rank is active from initializing a library until finalizing it. During that time other ranks
// may be waiting for it inside MPI or NCCL, where muster cannot see the wait.
#pragma once

#include <map>

#include "health/node_reporter.hpp"

namespace muster::health {

// A rank can use several libraries at once, and finalizes each separately.
enum class Library : uint8_t { native = 1, pmi = 2, pmix = 4, torch = 8 };

struct TaskEnd {
  // As from wait(2), if the launcher gave one.
  std::optional<int> status;
  // The whole step was sent a signal, and this exit may be the rank's response.
  bool was_signalled = false;
};

class RankTable : NonCopyable {
 public:
  RankTable(const RankSet &ranks, step::Transport &transport, Reporter &reporter);

  // Records that the rank uses muster. initialized() implies this.
  void joined(Rank rank) { reporter_.joined(rank); }
  void initialized(Rank rank, Library library);
  void finalized(Rank rank, Library library);
  // The rank's last libmuster connection has closed. Either the task is exiting, or only one of the
  // programs that the task runs.
  void hung_up(Rank rank);

  // PMI-2's abort request has no exit code, but the client exits with one straight afterwards. So
  // without `exit_code`, the report to the hub waits briefly for the rank's exit.
  void abort(Rank rank, std::optional<int> exit_code, View message);

  void exited(Rank rank, const TaskEnd &ending);

  bool has_exited(Rank rank) const { return ranks_.at(rank).ending.has_value(); }
  bool all_exited() const { return living_ == 0; }

 private:
  struct State {
    uint8_t libraries = 0;
    std::optional<Time> hung_up_at;
    std::optional<TaskEnd> ending;
    std::optional<std::string> abort_message;
    Timer abort_timer;
  };

  void set_libraries(Rank rank, unsigned libraries);
  void send_abort(Rank rank, int exit_code);

  step::Transport &transport_;
  Reporter &reporter_;
  std::map<Rank, State> ranks_;
  size_t living_;
};

}  // namespace muster::health
