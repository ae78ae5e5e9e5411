// Decides what follows from programs that have aborted, or have ended without finalizing. Other
// ranks may be waiting for such a program inside MPI or NCCL, where muster cannot see the wait.
#pragma once

#include "health/hub_root_cause.hpp"

namespace muster::health {

struct Judgement {
  enum class Action : uint8_t {
    none,
    wait,     // until `review_at`, for more evidence
    dismiss,  // no rank depends on the failed ones any more
    excuse,   // the step was sent a signal, so others may be saving their state until `review_at`
    look,     // a verdict, unless the survivors' stacks show that they are past MPI_Finalize
    verdict,
    abort,  // a verdict that ends the step even under on-failure=continue
  };

  Action action = Action::none;
  // What to print. Nothing if there is no news.
  std::optional<Cause> cause{};
  std::optional<Time> review_at{};
  // Whether it would matter if the other ranks were waiting inside a library.
  bool needs_watching = false;
};

// `is_over` means that all tasks have ended, so that no more evidence will come.
Judgement judge_programs(const Snapshot &snapshot, bool is_over = false);

// The warning or the verdict about ranks that have left without failing, while others go on, if it
// is due. Otherwise `review_at` says when it will be.
Judgement judge_early_leavers(const Snapshot &snapshot, Duration warn);

}  // namespace muster::health
