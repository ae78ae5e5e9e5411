// Between an agent and its muster-pmix, the process that hosts OpenPMIx's server library.
// Either side may have many requests open; a Reply carries the id of the one that it answers.
#pragma once

#include "health/messages.hpp"
#include "step/messages.hpp"
#include "wire/launch.hpp"

namespace muster::wire::pmix {

inline std::string namespace_of(View step) { return "muster." + std::string(step); }

// The server's own PMIx identity, which clients find in its address.
inline constexpr const char *kServerNamespace = "muster-server";

struct Brief {
  Versions versions = launch::kVersions;
  std::string step;
  NodeId node = 0;
  uint32_t size = 0;
  Roster roster;
  // Of the node's tasks, in rank order; 0 for one that has ended.
  std::vector<int32_t> pids;

  static auto fields(auto &m) {
    return std::tie(m.versions, m.step, m.node, m.size, m.roster, m.pids);
  }
};

struct Reply {
  static constexpr uint8_t kType = 0;

  uint64_t id = 0;
  Error error;
  View data;

  static auto fields(auto &m) { return std::tie(m.id, m.error, m.data); }
};

// Asks for what a rank has committed, which PMIx calls direct modex. It goes from one server
// through both agents to the other.
struct Modex {
  static constexpr uint8_t kType = 1;

  uint64_t id = 0;
  Rank rank = 0;
  std::optional<uint32_t> timeout_s{};

  static auto fields(auto &m) { return std::tie(m.id, m.rank, m.timeout_s); }
};

// A client of the job's own user, whose socket is attached.
struct Connection {
  static constexpr uint8_t kType = 2;
};

// That Waiting can never end. libpmix has no call to fail it with, so its client is hung up on.
struct Dismiss {
  static constexpr uint8_t kType = 3;

  uint64_t id = 0;

  static auto fields(auto &m) { return std::tie(m.id); }
};

using ToServer = std::variant<Reply, Modex, Connection, Dismiss>;

// All of this node's members have made the call, and `part` is theirs together. Answered by a
// sequence of Parts, one for each node. `name` tells apart groups with the same members.
struct Collect {
  static constexpr uint8_t kType = 2;

  uint64_t id = 0;
  Operation operation = Operation::fence;
  View name;
  RankSet members;
  View part;

  static auto fields(auto &m) { return std::tie(m.id, m.operation, m.name, m.members, m.part); }
};

struct Name {
  static constexpr uint8_t kType = 3;

  uint64_t id = 0;
  Rank rank = 0;
  step::Method method = step::Method::lookup_name;
  View key;
  View value{};
  std::optional<uint32_t> timeout_s{};

  static auto fields(auto &m) {
    return std::tie(m.id, m.rank, m.method, m.key, m.value, m.timeout_s);
  }
};

struct Abort : health::RankAbort {
  static constexpr uint8_t kType = 4;
};

struct AgentFailed : health::AgentFailed {
  static constexpr uint8_t kType = 5;
};

struct Connected {
  static constexpr uint8_t kType = 6;

  Rank rank = 0;

  static auto fields(auto &m) { return std::tie(m.rank); }
};

struct Finalized {
  static constexpr uint8_t kType = 7;

  Rank rank = 0;

  static auto fields(auto &m) { return std::tie(m.rank); }
};

// A rank waits inside libpmix: in a collective that other local members have yet to call, or, with
// no operation, for the data of the one member. `round` counts the group's earlier collectives.
struct Waiting {
  static constexpr uint8_t kType = 8;

  uint64_t id = 0;
  Rank rank = 0;
  std::optional<Operation> operation{};
  std::string name{};
  RankSet members{};
  uint64_t round = 0;

  static auto fields(auto &m) {
    return std::tie(m.id, m.rank, m.operation, m.name, m.members, m.round);
  }
};

// That Waiting is over, or is about to become a Collect.
struct Over {
  static constexpr uint8_t kType = 9;

  uint64_t id = 0;

  static auto fields(auto &m) { return std::tie(m.id); }
};

using ToAgent = std::variant<Reply, Modex, Collect, Name, Abort, AgentFailed, Connected, Finalized,
                             Waiting, Over>;

}  // namespace muster::wire::pmix
