// The data that `muster status` shows, and the protocol by which it gets them.
//
// The hub and every agent listen on a local socket whose name is kSocketPrefix, the step, a slash
// and a random suffix. A client, which must run as the step's user or root, sends nothing and gets
// one frame: an Error, and then a Step. It may then send one frame with a Request, and gets
// another: an Error, and then what it has asked for.
#pragma once

#include "wire/records.hpp"
#include "wire/stacks.hpp"

namespace muster::wire::status {

inline constexpr Versions kVersions{1, 1};
inline constexpr View kSocketPrefix = "muster-status/";

// With neither field set, it asks for the Step.
struct Request {
  // Asks for a list of stacks::Group.
  std::optional<stacks::Depth> depth{};
  // Says that another step has tried to connect, by publishing this key. The answer is empty.
  Bytes tried_port{};

  bool is_for_status() const { return !depth && tried_port.empty(); }
  static auto fields(auto &m) { return std::tie(m.depth, m.tried_port); }
};

// A rank is in the first of these that applies.
enum class State : uint8_t {
  ended,
  no_agent,
  no_answer,
  stopped,
  never_joined,
  waiting,
  running,
};

// The ranks of one node that are in one state. All nodes with no agent share one entry, because
// only a node's agent reports which ranks the node has. `host` then lists those nodes, or is empty.
struct Ranks {
  std::string host;
  RankSet ranks;
  State state = State::running;

  static auto fields(auto &m) { return std::tie(m.host, m.ranks, m.state); }
};

struct Wait {
  std::string name;
  uint64_t age_ms = 0;
  RankSet members;
  RankSet waiting;
  // The ranks that are waited for. Empty if all members have arrived, or all wait for each other.
  RankSet missing;
  // Whether any one of the missing ranks can satisfy the wait.
  bool any_one = false;

  static auto fields(auto &m) {
    return std::tie(m.name, m.age_ms, m.members, m.waiting, m.missing, m.any_one);
  }
};

struct Step {
  Versions versions = kVersions;
  std::string name;
  uint32_t size = 0;
  uint32_t node_count = 0;
  // The oldest wait first.
  std::vector<Wait> waits;
  // Every rank, once.
  std::vector<Ranks> ranks;
  bool deadlock = false;
  // The rank that spawned the step, if one did; and the running steps that descend from the step
  // that the user started.
  std::string parent{};
  std::vector<std::string> children{};

  static auto fields(auto &m) {
    return std::tie(m.versions, m.name, m.size, m.node_count, m.waits, m.ranks, m.deadlock,
                    m.parent, m.children);
  }
};

// The state as text, such as "never joined". describe_awaited() extends "waiting" to "waiting for
// something else".
View words_for(State state);

// The wait's missing ranks, grouped by node and state.
std::vector<Ranks> awaited_by(const Wait &wait, const Step &step);

// "2 of 1024 ranks: 4 on n2 (never joined), 9 on n3 (joined, not waiting)".
std::string describe_awaited(const Wait &wait, const Step &step);

}  // namespace muster::wire::status
