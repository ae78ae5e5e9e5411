// What has become of each of a node's ranks, and what the hub must hear of it.
#pragma once

#include <map>

#include "core/outside.hpp"

namespace muster::core {

class Attendance : Pinned {
 public:
  Attendance(const RankSet &ranks, Outside &outside);

  // PMI-2's abort has no exit code: its client exits with one straight afterwards, so the abort
  // waits a moment for that.
  void abort(Rank rank, std::optional<int> exit_code, View message);

  // `status` is as from wait(2), if the launcher gave one.
  void exited(Rank rank, std::optional<int> status);

  bool has_exited(Rank rank) const { return ranks_.at(rank).exited; }
  bool all_exited() const { return living_ == 0; }

 private:
  struct State {
    bool exited = false;
    std::optional<std::string> abort_message;
    Alarm abort_alarm;
  };

  void send_abort(Rank rank, int exit_code);

  Outside &outside_;
  std::map<Rank, State> ranks_;
  size_t living_;
};

}  // namespace muster::core
