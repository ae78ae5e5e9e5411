// What agents tell the hub about their ranks, and what the hub asks or tells them.
#pragma once

#include "wire/records.hpp"

namespace muster::health {

// The first byte of a published key, and of the key in a WaitId.
enum class KeySpace : char {
  user = 'u',
  roster = 'r',
  registered = 'v',
  library = 'l',
  server = 's'
};

inline Bytes prefixed(KeySpace space, View key = {}) {
  return static_cast<char>(space) + Bytes(key);
}

// Identifies a wait: by a collective's group and round, or else by a key that starts with its
// KeySpace.
struct WaitId {
  GroupId group = kWorld;
  uint64_t round = 0;
  Bytes key{};

  bool operator==(const WaitId &) const = default;
  static auto fields(auto &m) { return std::tie(m.group, m.round, m.key); }
  bool operator<(const WaitId &other) const { return fields(*this) < fields(other); }
};

enum class WaitKind : uint8_t {
  round,      // a round of a persistent group, whose members' GroupLeaves are reported
  one_round,  // the only round of a temporary group
  any_one,    // any one member can satisfy it; with no members listed, any rank can
  direct,     // on direct rank-to-rank links, which bypass the agents
  join,       // a framework's start-up: the ranks that have connected wait for all the others
  library,    // inside a call of MPI, NCCL, Gloo or JAX, for ranks that muster cannot tell
  connect,    // for rank 0 to start a framework's server
};

// A number that no earlier call in this process has returned.
inline uint64_t new_instance() {
  static uint64_t last = 0;
  return ++last;
}

struct Wait {
  WaitId id;
  std::string name;
  RankSet members;
  RankSet waiting;
  WaitKind kind = WaitKind::round;
  uint64_t age_ms = 0;
  // See wire::WaitInfo::needs. For a round, the members whose lost agent keeps it from completing.
  RankSet needs{};
  // Tells apart successive waits with the same id. It stays on the node.
  uint64_t instance = 0;

  static auto fields(auto &m) {
    return std::tie(m.id, m.name, m.members, m.waiting, m.kind, m.age_ms, m.needs);
  }
};

// In these messages a time is a stamp_of() the node's own clock, and a status is as from wait(2).

// A task has ended. It has no status if the launcher gave none.
struct RankExit {
  Rank rank = 0;
  std::optional<int32_t> status;
  uint64_t at = 0;

  static auto fields(auto &m) { return std::tie(m.rank, m.status, m.at); }
};

// `framework` is PyTorch or JAX, which have no finalize.
enum class Library : uint8_t { native, pmi, pmix, framework };

// health/node_ranks.cpp has the transitions.
enum class RankState : uint8_t {
  starting,  // no program has connected yet
  active,    // a program is between its init and its finalize
  done,      // all have finalized
  leaving,   // one has lost its connection without finalizing, and its exit status is still to come
  left,      // one has ended without finalizing, and is not known to have failed
  broken,    // one has failed without finalizing
  absent,    // the task has ended, and no program ever connected
};

// A rank has become leaving, left or broken, at the moment when its program lost its connection.
// Any other state withdraws that.
struct Departure {
  Rank rank = 0;
  RankState state = RankState::starting;
  uint64_t at = 0;
  // The program's, if it is known.
  std::optional<int32_t> status{};
  Library library = Library::native;
  // Its script has ended, and its process lives on only until the other ranks' scripts have.
  bool awaits_others = false;
  // Which of its task's successive programs it was, counting from 1.
  uint32_t program = 0;

  bool can_finalize() const { return library != Library::framework; }
  bool may_have_crashed() const { return state == RankState::left && can_finalize() && !status; }
  static auto fields(auto &m) {
    return std::tie(m.rank, m.state, m.at, m.status, m.library, m.awaits_others, m.program);
  }
};

// The signals that the step has been sent, with bit N - 1 for signal N, and the time of the latest.
struct Signals {
  uint64_t mask = 0;
  uint64_t latest_at = 0;

  bool has(int signal) const {
    return signal >= 1 && signal <= 64 && (mask >> (signal - 1) & 1) != 0;
  }
  static auto fields(auto &m) { return std::tie(m.mask, m.latest_at); }
};

// The rank has left the group, after completing `rounds` of its rounds.
struct GroupLeave {
  GroupId group = kWorld;
  uint32_t group_size = 0;
  Rank rank = 0;
  uint64_t rounds = 0;

  static auto fields(auto &m) { return std::tie(m.group, m.group_size, m.rank, m.rounds); }
};

// Microseconds from a node's Join until all its ranks had used muster (`joined`), until all had
// entered their first collective (`arrived`), and until that collective completed (`released`).
struct Milestones {
  std::optional<uint64_t> joined;
  std::optional<uint64_t> arrived;
  std::optional<uint64_t> released;

  static auto fields(auto &m) { return std::tie(m.joined, m.arrived, m.released); }
};

// To the hub. `exits`, `departures` and `group_leaves` hold only what is new since the node's last
// report. The other fields replace those of the last report.
struct Report {
  static constexpr uint8_t kType = 14;

  RankSet joined;
  std::vector<Wait> waits;
  std::vector<RankExit> exits;
  std::vector<GroupLeave> group_leaves;
  RankSet active{};
  Milestones milestones{};
  std::vector<Departure> departures{};
  Signals signals{};
  // Whether a program of the node has spoken PMI or PMIx.
  bool has_mpi = false;
  uint64_t sent_at = 0;
  // The lowest number, as in Departure::program, among the active ranks.
  uint32_t oldest_program = 0;

  static auto fields(auto &m) {
    return std::tie(m.joined, m.waits, m.exits, m.group_leaves, m.active, m.milestones,
                    m.departures, m.signals, m.has_mpi, m.sent_at, m.oldest_program);
  }
};

// From the hub. The agent sends it back with its own time filled in.
struct ClockProbe {
  static constexpr uint8_t kType = 32;

  uint64_t hub_time = 0;
  uint64_t node_time = 0;

  static auto fields(auto &m) { return std::tie(m.hub_time, m.node_time); }
};

// From the hub. The agent answers with a Report, and then with PollReply.
struct PollRequest {
  static constexpr uint8_t kType = 22;

  uint64_t serial = 0;

  static auto fields(auto &m) { return std::tie(m.serial); }
};

// From the hub: report waits inside libraries from now on, whatever the setting `watch` says.
struct Watch {
  static constexpr uint8_t kType = 38;

  // Otherwise the job may well be healthy, so look seldom, and do not complain of what is refused.
  bool is_after_failure = false;

  static auto fields(auto &m) { return std::tie(m.is_after_failure); }
};

// From the hub: the ranks of all agents that have been lost so far.
struct AgentsLost {
  static constexpr uint8_t kType = 46;

  RankSet ranks;

  static auto fields(auto &m) { return std::tie(m.ranks); }
};

// How many of a group's rounds a node has completed.
struct Progress {
  GroupId group = kWorld;
  uint64_t rounds = 0;

  static auto fields(auto &m) { return std::tie(m.group, m.rounds); }
};

// To the hub. A rank is `blocked` if it has only one thread that could make progress, and that
// thread is asleep.
struct PollReply {
  static constexpr uint8_t kType = 23;

  uint64_t serial = 0;
  RankSet stopped{};
  RankSet blocked{};
  std::vector<Progress> progress{};

  static auto fields(auto &m) { return std::tie(m.serial, m.stopped, m.blocked, m.progress); }
};

// From the hub, under on-failure=continue: this wait can never end.
struct WaitFailed {
  static constexpr uint8_t kType = 15;

  WaitId id;
  Error error;

  static auto fields(auto &m) { return std::tie(m.id, m.error); }
};

struct RankAbort {
  static constexpr uint8_t kType = 12;

  Rank rank = 0;
  int32_t exit_code = 0;
  std::string message;
  // Until this time, the abort cannot have made another rank fail.
  uint64_t at = 0;

  static auto fields(auto &m) { return std::tie(m.rank, m.exit_code, m.message, m.at); }
};

// To the hub: the agent has had a fatal error.
struct AgentFailed {
  static constexpr uint8_t kType = 13;

  std::string why;

  static auto fields(auto &m) { return std::tie(m.why); }
};

}  // namespace muster::health
