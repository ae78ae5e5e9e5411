// What agents tell the hub about their ranks, and what the hub asks or tells them.
#pragma once

#include "wire/records.hpp"

namespace muster::health {

// The first byte of a published key, and of the key in a WaitId.
enum class KeySpace : char { user = 'u', roster = 'r', registered = 'v' };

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
};

struct Wait {
  WaitId id;
  std::string name;
  RankSet members;
  RankSet waiting;
  WaitKind kind = WaitKind::round;
  uint64_t age_ms = 0;
  // See wire::WaitInfo::needs.
  RankSet needs{};

  static auto fields(auto &m) {
    return std::tie(m.id, m.name, m.members, m.waiting, m.kind, m.age_ms, m.needs);
  }
};

// `status` is as from wait(2), if the launcher gave one. `active` means that the rank exited
// between init and finalize: see health/node_ranks.hpp.
struct RankExit {
  Rank rank = 0;
  std::optional<int32_t> status;
  bool active = false;

  static auto fields(auto &m) { return std::tie(m.rank, m.status, m.active); }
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

// To the hub. `exits` and `group_leaves` hold only what is new since the node's last report. The
// other fields replace those of the last report.
struct Report {
  static constexpr uint8_t kType = 14;

  RankSet joined;
  std::vector<Wait> waits;
  std::vector<RankExit> exits;
  std::vector<GroupLeave> group_leaves;
  RankSet active{};
  Milestones milestones{};

  static auto fields(auto &m) {
    return std::tie(m.joined, m.waits, m.exits, m.group_leaves, m.active, m.milestones);
  }
};

// From the hub. The agent answers with a Report, and then with PollReply.
struct PollRequest {
  static constexpr uint8_t kType = 22;

  uint64_t serial = 0;

  static auto fields(auto &m) { return std::tie(m.serial); }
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

  static auto fields(auto &m) { return std::tie(m.rank, m.exit_code, m.message); }
};

// To the hub: the agent has had a fatal error.
struct AgentFailed {
  static constexpr uint8_t kType = 13;

  std::string why;

  static auto fields(auto &m) { return std::tie(m.why); }
};

}  // namespace muster::health
