// The protocol between a rank and its node's agent.
//
// Every connection opens with a Hello. A native connection then carries requests, one at a time,
// each answered by a frame that holds an Error and then the answer named below.
#pragma once

#include "util/tcp.hpp"
#include "wire/records.hpp"

namespace muster::wire::local {

inline constexpr uint32_t kMagic = 0x7473756d;  // "must"
inline constexpr Versions kVersions{1, 1};

// What tasks find in their environment.
inline constexpr const char *kAgentVariable = "MUSTER_AGENT";
inline constexpr const char *kRankVariable = "MUSTER_RANK";
// Both, as "AGENT/RANK", for a container runtime that passes on only SLURM_ and PMI_ variables.
inline constexpr const char *kContactVariable = "PMI_MUSTER";
// From srun to the plugin on each node, which removes it.
inline constexpr const char *kRendezvousVariable = "SLURM_MUSTER_RENDEZVOUS";

enum class Purpose : uint8_t {
  native,  // answered by Welcome
  pmi,     // the answer is empty; the connection then speaks PMI
  launch,  // from a task about to exec: answered by its Variables, then speaks PMI. If the
           // variables are not ready, an empty answer comes first, to show that the agent is alive
};

// The GPUs that a task can use.
struct VisibleGpus {
  uint32_t count = 0;
  // Equal for two tasks of a node only if they see the same GPUs, in the same order.
  std::string identity{};

  static auto fields(auto &m) { return std::tie(m.count, m.identity); }
};

struct Hello {
  uint32_t magic = kMagic;
  Versions versions = kVersions;
  Purpose purpose = Purpose::native;
  Rank rank = 0;
  // For Purpose::launch.
  VisibleGpus gpus{};
  // For Purpose::native: the same on all connections of one world handle, and on no other of the
  // process.
  uint32_t handle = 0;

  static auto fields(auto &m) {
    return std::tie(m.magic, m.versions, m.purpose, m.rank, m.gpus, m.handle);
  }
};

// The handle of a command that makes one request, such as `muster fetch`. No rank waits for such a
// command but in the agent, so its death is no failure.
inline constexpr uint32_t kCommandHandle = UINT32_MAX;

// Identifies which of a task's successive programs a handle belongs to. If all ranks run the same
// programs, the programs that belong together have the same epoch. A completed round of the world
// resets any earlier difference between ranks.
struct ProgramEpoch {
  // The world's completed rounds, and the world handles that the rank has finalized since the last
  // of those rounds.
  uint64_t rounds = 0;
  uint32_t programs = 0;

  bool operator<(const ProgramEpoch &other) const {
    return std::tie(rounds, programs) < std::tie(other.rounds, other.programs);
  }
  static auto fields(auto &m) { return std::tie(m.rounds, m.programs); }
};

struct Welcome {
  uint16_t version = 0;
  std::string step;
  uint32_t size = 0;
  NodeId node = 0;
  uint32_t node_count = 0;
  RankSet local_ranks;
  // Where this node's ranks should listen.
  std::string host;
  PortRange ports;
  ProgramEpoch epoch{};

  static auto fields(auto &m) {
    return std::tie(m.version, m.step, m.size, m.node, m.node_count, m.local_ranks, m.host, m.ports,
                    m.epoch);
  }
};

struct Variable {
  enum class Action : uint8_t {
    set,
    set_if_absent,
    unset_prefix,
    // Sets the variable to the descriptor number of the connection that brought the variables.
    set_to_connection = 5,
    // Sets a variable that still counts as the user's, so a nested step keeps it.
    amend,
  };

  Action action = Action::set;
  std::string name;
  std::string value{};

  static auto fields(auto &m) { return std::tie(m.action, m.name, m.value); }
};
using Variables = std::vector<Variable>;

// The agent replies, and so can refuse the put, only if `confirm` is set. A client sets `confirm`
// at least once every kUnconfirmedBytes, which saves small puts a round trip and still bounds
// memory. `stamp` is the monotonic clock, which orders puts that a rank makes on several
// connections.
struct Put {
  static constexpr uint8_t kType = 0;

  GroupId group = kWorld;
  uint64_t stamp = 0;
  bool confirm = false;
  Entry entry;

  static auto fields(auto &m) { return std::tie(m.group, m.stamp, m.confirm, m.entry); }
};
inline constexpr size_t kUnconfirmedBytes = 65536;

struct Fence {
  static constexpr uint8_t kType = 1;

  GroupId group = kWorld;

  static auto fields(auto &m) { return std::tie(m.group); }
};

// Answered with the descriptor of the group's current table attached.
struct OpenTable {
  static constexpr uint8_t kType = 2;

  GroupId group = kWorld;

  static auto fields(auto &m) { return std::tie(m.group); }
};

// Answered by a sequence of Parts, in rank order.
struct Exchange {
  static constexpr uint8_t kType = 3;

  GroupId group = kWorld;
  Call call;
  View part;

  static auto fields(auto &m) { return std::tie(m.group, m.call, m.part); }
};

// Answered by a Membership. `position` is the rank's number in `group`.
struct Split {
  static constexpr uint8_t kType = 4;

  GroupId group = kWorld;
  int32_t color = 0;
  int32_t key = 0;
  uint32_t position = 0;

  static auto fields(auto &m) { return std::tie(m.group, m.color, m.key, m.position); }
};

// `members` is in the subgroup's own order, and empty for a rank that opted out.
struct Membership {
  GroupId group = kWorld;
  std::vector<Rank> members;

  static auto fields(auto &m) { return std::tie(m.group, m.members); }
};

// Releases a subgroup. For the world, it finalizes this program's use of muster.
struct Release {
  static constexpr uint8_t kType = 5;

  GroupId group = kWorld;
  // False for the `muster` command, which scripts often run on some ranks only.
  bool ends_program = true;

  static auto fields(auto &m) { return std::tie(m.group, m.ends_program); }
};

struct Publish {
  static constexpr uint8_t kType = 6;

  View key;
  View value;

  static auto fields(auto &m) { return std::tie(m.key, m.value); }
};

// Answered by the value's bytes. A negative timeout never expires.
struct Fetch {
  static constexpr uint8_t kType = 7;

  View key;
  int32_t timeout_ms = -1;

  static auto fields(auto &m) { return std::tie(m.key, m.timeout_ms); }
};

// Answered by the Roster, once every node has joined.
struct Describe {
  static constexpr uint8_t kType = 8;
};

// Answered by an authentication token of kTokenSize bytes, which only this step's ranks can get. It
// authenticates `from` to `to` on one connection of a group; `serial` tells the group's connections
// apart.
struct GetToken {
  static constexpr uint8_t kType = 9;

  GroupId group = kWorld;
  uint64_t serial = 0;
  Rank from = 0;
  Rank to = 0;

  static auto fields(auto &m) { return std::tie(m.group, m.serial, m.from, m.to); }
};
inline constexpr size_t kTokenSize = 32;

struct Abort {
  static constexpr uint8_t kType = 10;

  int32_t exit_code = 0;
  View message;

  static auto fields(auto &m) { return std::tie(m.exit_code, m.message); }
};

// Reports that the rank is blocked on a direct link to another rank. The agent replies only if the
// wait can never complete, with an error that says why. If the wait completes, the rank closes this
// connection.
struct Await {
  static constexpr uint8_t kType = 11;

  WaitInfo wait_info;

  static auto fields(auto &m) { return std::tie(m.wait_info); }
};

// Registers at the hub, until this connection closes, the encoded endpoint at which the rank
// receives the group's messages. Refused with MUSTER_ERR_EXISTS while the rank has another.
struct Advertise {
  static constexpr uint8_t kType = 12;

  GroupId group = kWorld;
  View endpoint;

  static auto fields(auto &m) { return std::tie(m.group, m.endpoint); }
};

// Answered by the endpoint that `rank` advertises, or at once by MUSTER_ERR_NOT_FOUND.
struct LookUp {
  static constexpr uint8_t kType = 13;

  GroupId group = kWorld;
  Rank rank = 0;

  static auto fields(auto &m) { return std::tie(m.group, m.rank); }
};

// Not answered. The process has called exit() without finalizing.
struct Exiting {
  static constexpr uint8_t kType = 14;

  uint8_t exit_code = 0;

  static auto fields(auto &m) { return std::tie(m.exit_code); }
};

using Request = std::variant<Put, Fence, OpenTable, Exchange, Split, Release, Publish, Fetch,
                             Describe, GetToken, Abort, Await, Advertise, LookUp, Exiting>;

}  // namespace muster::wire::local
