// The hub of world 0 starts every spawned step, and links them. The path of MPI_Comm_spawn:
//
// 1. The rank's protocol calls core::Node::spawn(), which finds the program and sends the RPC
// `spawn`.
//    A spawned world's hub passes that on.
// 2. Family::spawn() has Placement choose the nodes, and start_child_step() run srun. Its tasks run
//    muster-spawned, which becomes the program.
// 3. The new step's hub connects, and is a peer on this hub's transport from then on. It sends
// Started
//    once its nodes have joined, and the rank gets its reply.
// 4. MPICH's processes connect by themselves. Open MPI's use the family's names, barriers and gets.
// 5. ended() learns that srun has exited. The agent of the spawning rank may then leave.
#pragma once

#include "io/server.hpp"
#include "spawn/hub_role.hpp"
#include "spawn/placement.hpp"

namespace muster::spawn {

class Family : public Role {
 public:
  Family(io::Loop &loop, overlay::HubLinks &links, core::Hub &hub, const Settings &settings,
         bool under_srun);

  void on_verdict(int exit_code) override;
  int finish() override;
  void add_to(wire::status::Step &status) const override;

 private:
  using Caller = step::RpcServer::Caller;
  using WorldId = wire::spawn::WorldId;
  class Connection;

  struct World {
    uint32_t depth = 0;
    std::vector<std::string> hosts;
    pid_t launcher = 0;
    Fd handle;
    std::optional<io::Watch> watch;
    // Until the world has started.
    std::optional<Caller> spawner;
    Started started;
    std::vector<Caller> awaiting_end;
    // Whether its hub has said how it ends.
    bool has_reported = false;
  };

  void spawn(Caller caller, const wire::spawn::Request &request);
  void check_limits(const wire::spawn::Request &request, uint32_t depth) const;
  void started(WorldId id, const Started &message);
  void failed(WorldId id, int exit_code);
  void ended(WorldId id);
  const wire::Roster &roster_of(WorldId id) const;
  void barrier(Caller caller, View key);

  io::Loop &loop_;
  const Settings &settings_;
  bool under_srun_;
  std::string socket_name_;
  std::optional<Placement> placement_;
  // The spawned worlds that are running.
  std::map<WorldId, World> worlds_;
  WorldId last_world_ = 0;
  std::map<Bytes, std::vector<Caller>> barriers_;
  int highest_exit_code_ = 0;
  std::optional<int> verdict_;
  std::optional<io::Server> server_;
};

}  // namespace muster::spawn
