// One node's logic, without I/O: the parts that every step has. Each client protocol translates its
// requests into calls of this class. Other features register their handlers with transport(). The
// path of a fence:
//
// 1. put() stages a rank's keys in the kvs::Store.
// 2. fence() packs the staged keys, and passes them to exchange::Allgather::enter() as the rank's
//    part of a round.
// 3. When the round's result arrives, kvs::Store::commit() writes all parts into the shared table.
// 4. Each rank's `done` callback runs, and its protocol replies. A get then only reads the table.
//
// A call that throws has changed nothing. A `done` callback may run before its call returns, and
// must not call back into the node.
#pragma once

#include "core/spawner.hpp"
#include "exchange/allgather.hpp"
#include "exchange/split.hpp"
#include "health/node_proc.hpp"
#include "health/node_ranks.hpp"
#include "health/node_waits.hpp"
#include "kvs/node_endpoints.hpp"
#include "kvs/node_publish.hpp"
#include "kvs/node_store.hpp"
#include "step/layout.hpp"
#include "util/settings.hpp"
#include "wire/local.hpp"

namespace muster::core {

// For a program that joins MPI while another program of its rank is in it.
Error second_program_error();

class Node : NonCopyable {
 public:
  struct Identity {
    std::string step;
    NodeId id = 0;
    uint32_t node_count = 0;
    uint32_t size = 0;
    wire::NodeEntry entry;
    wire::spawn::Allocation allocation{};
    std::optional<wire::spawn::Origin> origin{};

    std::string world_name() const { return origin ? origin->world_name() : step; }
    // How many processes the job's CPUs can hold.
    uint32_t universe_size() const;
  };

  // Operations that need I/O, and that the agent therefore supplies.
  struct Hooks {
    // Returns the state of a running rank's processes, for the reply to the hub's poll.
    std::function<health::ProcState(Rank)> proc_state = [](Rank) {
      return health::ProcState::active;
    };
    // Serves the requests that the rank has already sent on its libmuster connections.
    std::function<void(Rank)> serve_pending = [](Rank) {};
  };

  // Gives a client's process, from that of its task.
  using FindProcess = std::function<pid_t(pid_t task)>;

  Node(Identity identity, const Settings &settings, step::Transport &transport);

  const Identity &identity() const { return identity_; }
  // The tree of all nodes.
  Tree tree() const { return tree_; }
  Hooks &hooks() { return hooks_; }
  Host &host() { return *host_; }
  void set_host(Host &host) { host_ = &host; }
  step::Transport &transport() { return transport_; }
  step::RpcClient &rpc() { return rpc_; }
  step::RpcServer &rpc_server() { return rpc_server_; }
  health::Reporter &reporter() { return reporter_; }
  health::RankTable &rank_table() { return rank_table_; }
  health::WaitRegistry &wait_registry() { return wait_registry_; }
  exchange::Allgather &allgather() { return allgather_; }
  kvs::Store &store() { return store_; }
  kvs::PublishCache &publish_cache() { return publish_cache_; }
  kvs::EndpointLookup &endpoints() { return endpoints_; }

  Spawner &spawner() { return spawner_; }

  // Call when the node has joined the step.
  void start() { reporter_.start(); }
  void exited(Rank rank, std::optional<int> status);

  // Ends the step. In a step of one task, a program that the task has started is a world of its
  // own, and only that program ends. `find_process` is called only in such a step.
  void abort(
      Rank rank, std::optional<int> exit_code, View message, const FindProcess &find_process,
      std::function<void()> reply = [] {});

  // Starts a new world. `process` is the caller's, whose directory and PATH say where the programs
  // are. A refusal goes to `done`, and to srun's stderr.
  void spawn(Rank rank, pid_t process, wire::spawn::Order order, const Spawner::Done &done);

  // At a program's init. See health::RankTable::open().
  std::shared_ptr<health::RankTable::Program> open_program(Rank rank, health::Library library,
                                                           const FindProcess &find_process,
                                                           uint32_t handle = 0);

  // Says on srun's stderr that `what` is refused, once in the step for each reason.
  void report_refusal(std::optional<Rank> rank, View what, View reason);

  // Serves the rank's pending libmuster requests. libmuster's puts get no reply, so call this
  // before any request that must be ordered after them, whichever connection that request came on.
  void catch_up(Rank rank) { hooks_.serve_pending(rank); }

  // `stamp` is the time at which the rank made the put. The default is the current time.
  void put(GroupId group, Rank rank, const table::Record &record,
           std::optional<uint64_t> stamp = std::nullopt);
  void fence(GroupId group, Rank rank, exchange::Allgather::Done done);

  // Defines another group of all ranks, like MPI_Comm_dup. Its rounds are numbered separately from
  // the world's.
  void duplicate_world(GroupId group);

  // A rank that opts out, with a negative colour, gets a subgroup with no members.
  void split(GroupId group, Rank rank, exchange::SplitArguments arguments,
             std::function<void(const Error &, const exchange::Subgroup &)> done);
  void release(GroupId group, Rank rank);
  void release_subgroups(Rank rank);

  // epoch() is the epoch that the rank's next world handle gets. end_program() advances the epoch,
  // when the rank finalizes a world handle.
  wire::local::ProgramEpoch epoch(Rank rank);
  void end_program(Rank rank);

  // Calls `done` once every node has joined. The layout is null after an error. Otherwise it stays
  // valid as long as this object.
  void with_layout(Rank rank, std::function<void(const Error &, const step::Layout *)> done);

  // Valid only after with_layout() has succeeded.
  const step::Layout &layout() const { return layout_.value(); }

 private:
  void reply_to_poll(const health::PollRequest &request);

  Identity identity_;
  Tree tree_;
  Hooks hooks_;
  Host no_host_;
  Host *host_ = &no_host_;
  step::Transport &transport_;
  step::RpcClient rpc_{transport_};
  step::RpcServer rpc_server_{transport_};
  Spawner spawner_{transport_, rpc_, identity_.origin.has_value()};
  health::Reporter reporter_;
  health::RankTable rank_table_;
  kvs::Store store_;
  exchange::Allgather allgather_;
  kvs::PublishCache publish_cache_;
  kvs::EndpointLookup endpoints_{rpc_};
  health::WaitRegistry wait_registry_{transport_, reporter_};
  std::optional<step::Layout> layout_;
  std::map<Rank, std::set<GroupId>> subgroups_;
  std::map<Rank, wire::local::ProgramEpoch> epochs_;
  std::set<std::string, std::less<>> refusals_;
  uint32_t last_serial_ = 0;
};

}  // namespace muster::core
