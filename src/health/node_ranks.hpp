// What has become of each of a node's ranks, and what the hub must hear of it.
//
// A rank is engaged from initializing a library until finalizing it. Meanwhile other ranks may be
// waiting for it where muster cannot see, inside MPI or NCCL.
#pragma once

#include <map>

#include "health/node_reporter.hpp"

namespace muster::health {

// A rank can use several at once, and finalizes each on its own.
enum class Library : uint8_t { native = 1, pmi = 2, pmix = 4, torch = 8 };

struct TaskEnd {
  // As from wait(2), if the launcher gave one.
  std::optional<int> status;
  // The whole step was signalled, and this may be how the rank answers that.
  bool was_signalled = false;
};

class RankTable : NonCopyable {
 public:
  RankTable(const RankSet &ranks, step::Transport &transport, Reporter &reporter);

  // The rank has shown that it uses muster. Initializing implies that.
  void joined(Rank rank) { reporter_.joined(rank); }
  void initialized(Rank rank, Library library);
  void finalized(Rank rank, Library library);
  // The rank's last native connection has closed. Either its task is ending, or one program in it.
  void hung_up(Rank rank);

  // PMI-2's abort has no exit code: its client exits with one straight afterwards, so the abort
  // waits a moment for that.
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
