// A node's side of spawning, for every protocol. src/spawn/hub_family.hpp has the path of a spawn.
#pragma once

#include "core/host.hpp"
#include "step/rpc.hpp"

namespace muster::core {

class Spawner : NonCopyable {
 public:
  using Done = std::function<void(const Error &, wire::spawn::WorldId)>;

  Spawner(step::Transport &transport, step::RpcClient &rpc, bool is_spawned);

  // `done` is called once every node of the new world has started, and never before this returns.
  void spawn(Rank rank, const wire::spawn::Request &request, Done done);

  // Whether the step was spawned, or has spawned.
  bool has_relatives() const { return has_relatives_; }

  // Slurm ends a job with its srun, so the agent keeps its step open for the worlds that its ranks
  // have spawned.
  bool has_children() const { return children_ > 0; }
  void on_last_child(std::function<void()> handler) { on_last_child_ = std::move(handler); }

 private:
  void child_ended();

  step::RpcClient &rpc_;
  bool has_relatives_;
  size_t children_ = 0;
  std::function<void()> on_last_child_ = [] {};
};

}  // namespace muster::core
