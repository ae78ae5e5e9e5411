// Between agents, and between an agent and the hub. These messages travel only on sealed links.
#pragma once

#include "proto/torch/messages.hpp"
#include "util/tcp.hpp"
#include "wire/records.hpp"

namespace muster::wire::step {

inline constexpr Versions kVersions{1, 1};

// ---- Finding each other ----

// The first message from an agent to the hub. A port of 0 means that the node takes part in the
// survey, and then says where it is Listening; the host is the one from which it reached the hub.
struct Join {
  static constexpr uint8_t kType = 0;

  NodeId node = 0;
  uint32_t node_count = 0;
  uint32_t size = 0;
  NodeEntry entry;
  Address address;
  std::string step{};

  static auto fields(auto &m) {
    return std::tie(m.node, m.node_count, m.size, m.entry, m.address, m.step);
  }
};

// The last one: all of the node's tasks have ended.
struct Leave {
  static constexpr uint8_t kType = 1;
};

// The first message from one agent to another.
struct Greet {
  static constexpr uint8_t kType = 2;

  NodeId node = 0;

  static auto fields(auto &m) { return std::tie(m.node); }
};

// The hub answers with Located, once that node has joined.
struct Locate {
  static constexpr uint8_t kType = 3;

  NodeId node = 0;

  static auto fields(auto &m) { return std::tie(m.node); }
};

struct NodeAddress {
  NodeId node = 0;
  Address address;

  static auto fields(auto &m) { return std::tie(m.node, m.address); }
};

// No address means that the node is gone. `others` are nodes that the asker may come to need: were
// all to ask for those separately, the hub would take longer than the transfer that they are for.
struct Located {
  static constexpr uint8_t kType = 4;

  NodeId node = 0;
  std::optional<Address> address;
  std::vector<NodeAddress> others{};

  static auto fields(auto &m) { return std::tie(m.node, m.address, m.others); }
};

// To the hub: the link to `node` failed, which is no fault if that node was leaving.
struct Unreachable {
  static constexpr uint8_t kType = 5;

  NodeId node = 0;
  std::string why;

  static auto fields(auto &m) { return std::tie(m.node, m.why); }
};

// ---- The survey, which finds a network that all nodes share. The anchor is rank 0's node. ----

// The addresses that NCCL and Gloo would choose by themselves; empty if that is of no concern.
struct LibraryAddresses {
  std::string nccl{};
  std::string gloo{};

  static auto fields(auto &m) { return std::tie(m.nccl, m.gloo); }
};

// Reserved for the servers that rank 0 starts; 0 if not wanted.
struct MasterPorts {
  uint16_t torch = 0;
  uint16_t jax = 0;
  uint16_t paddle = 0;

  static auto fields(auto &m) { return std::tie(m.torch, m.jax, m.paddle); }
};

// From the anchor to the hub. `hosts` has the best first. With only one address there is nothing to
// find out, and no `beacon`.
struct Candidates {
  static constexpr uint8_t kType = 16;

  std::vector<std::string> hosts;
  LibraryAddresses library_addresses;
  uint16_t probe_port = 0;
  MasterPorts ports;

  static auto fields(auto &m) {
    return std::tie(m.hosts, m.library_addresses, m.probe_port, m.ports);
  }
};

// From the hub: try the anchor's beacon at each of these, if not done yet, and answer with
// ProbeResult.
struct ProbeRequest {
  static constexpr uint8_t kType = 17;

  std::vector<std::string> hosts;
  uint16_t probe_port = 0;

  static auto fields(auto &m) { return std::tie(m.hosts, m.probe_port); }
};

struct ProbeResult {
  static constexpr uint8_t kType = 18;

  std::vector<std::string> hosts;

  static auto fields(auto &m) { return std::tie(m.hosts); }
};

// From the hub, to every node: the outcome. `host` is the anchor's address for this step, `common`
// those of its addresses that no node missed, and `picks` where its NCCL and Gloo will listen.
struct Selection {
  static constexpr uint8_t kType = 19;

  Error error{};
  NodeId master = 0;
  std::string host{};
  std::vector<std::string> common{};
  LibraryAddresses library_addresses{};
  MasterPorts ports{};

  static auto fields(auto &m) {
    return std::tie(m.error, m.master, m.host, m.common, m.library_addresses, m.ports);
  }
};

// To the hub: where other agents can dial this one.
struct Listening {
  static constexpr uint8_t kType = 20;

  Address address;

  static auto fields(auto &m) { return std::tie(m.address); }
};

// ---- Allgather. A group's rounds count from 0. ----

// Groups of all ranks, whose rounds must not mix with the world's. No split gives these ids.
inline constexpr GroupId kPaddleGroup = GroupId{1} << 62;
inline constexpr GroupId kVwGroup = kPaddleGroup + 1;
inline constexpr GroupId kTorchGroup = kPaddleGroup + 2;

// Up the tree: all ranks of a subtree have made the call. `witness` is one of them.
struct Gather {
  static constexpr uint8_t kType = 6;

  GroupId group = kWorld;
  uint64_t round = 0;
  Call call;
  Rank first_rank = 0;
  Error error;
  View parts;

  static auto fields(auto &m) {
    return std::tie(m.group, m.round, m.call, m.first_rank, m.error, m.parts);
  }
};

// Down the tree: all parts, in rank order.
struct Result {
  static constexpr uint8_t kType = 7;

  GroupId group = kWorld;
  uint64_t round = 0;
  Error error;
  View parts;

  static auto fields(auto &m) { return std::tie(m.group, m.round, m.error, m.parts); }
};

// In place of a large Result: one of `count` pieces of its parts. See exchange/pipelined_bcast.hpp.
struct Segment {
  static constexpr uint8_t kType = 24;

  GroupId group = kWorld;
  uint64_t round = 0;
  uint32_t index = 0;
  uint32_t count = 0;
  SharedBytes bytes = share({});

  static auto fields(auto &m) { return std::tie(m.group, m.round, m.index, m.count, m.bytes); }
};

// ---- Published keys. A key's first byte is its KeySpace. ----

enum class KeySpace : char { user = 'u', roster = 'r', wait_handle = 'v' };

inline Bytes prefixed(KeySpace space, View key = {}) {
  return static_cast<char>(space) + Bytes(key);
}

// Up the tree, which answers with FetchReply whenever the key is published.
struct FetchRequest {
  static constexpr uint8_t kType = 8;

  View key;

  static auto fields(auto &m) { return std::tie(m.key); }
};

struct FetchReply {
  static constexpr uint8_t kType = 9;

  View key;
  View value;

  static auto fields(auto &m) { return std::tie(m.key, m.value); }
};

// ---- Questions, which are for the hub unless noted ----

// Names are MPI's name service: unlike published keys they can be withdrawn, so none is cached.
enum class Method : uint8_t {
  publish,
  peek,
  publish_name,
  lookup_name,
  unpublish_name,
  await_name,  // a lookup that is answered once the name is published
  pmix_modex,  // for the node of the rank in `key`
  status,      // answered by a status::Step
};

struct RpcRequest {
  static constexpr uint8_t kType = 10;

  uint64_t id = 0;
  Method method = Method::publish;
  View key;
  View value;

  static auto fields(auto &m) { return std::tie(m.id, m.method, m.key, m.value); }
};

struct RpcResponse {
  static constexpr uint8_t kType = 11;

  uint64_t id = 0;
  Error error;
  View value;

  static auto fields(auto &m) { return std::tie(m.id, m.error, m.value); }
};

// ---- How the ranks fare ----

// A collective's group and round, or else a shelved key.
struct WaitId {
  GroupId group = kWorld;
  uint64_t round = 0;
  Bytes key{};

  bool operator==(const WaitId &) const = default;
  static auto fields(auto &m) { return std::tie(m.group, m.round, m.key); }
  bool operator<(const WaitId &other) const { return fields(*this) < fields(other); }
};

enum class WaitKind : uint8_t {
  round,      // of a group that lasts, whose members' departures are reported
  one_round,  // of a group that is gone with it
  any_one,    // which one member can end; with no members listed, any rank
  direct,     // on the ranks' own links
};

struct Wait {
  WaitId id;
  std::string name;
  RankSet members;
  RankSet waiting;
  WaitKind kind = WaitKind::round;
  uint64_t age_ms = 0;
  // As in WaitInfo.
  RankSet needs{};

  static auto fields(auto &m) {
    return std::tie(m.id, m.name, m.members, m.waiting, m.kind, m.age_ms, m.needs);
  }
};

// `status` is as from wait(2), if the launcher gave one. health/node_ranks.hpp explains `engaged`.
struct RankExit {
  Rank rank = 0;
  std::optional<int32_t> status;
  bool active = false;

  static auto fields(auto &m) { return std::tie(m.rank, m.status, m.active); }
};

// The rank is done with the group, having seen `rounds` of its rounds through.
struct GroupLeave {
  GroupId group = kWorld;
  uint32_t group_size = 0;
  Rank rank = 0;
  uint64_t rounds = 0;

  static auto fields(auto &m) { return std::tie(m.group, m.group_size, m.rank, m.rounds); }
};

// Microseconds from a node's Join until the last of its ranks had first used muster, until they
// were all in their first collective, and until that was over.
struct Milestones {
  std::optional<uint64_t> joined;
  std::optional<uint64_t> arrived;
  std::optional<uint64_t> released;

  static auto fields(auto &m) { return std::tie(m.joined, m.arrived, m.released); }
};

// To the hub. `exits` and `departures` are new; the rest replaces the node's last report.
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

// How many of a group's rounds a node has seen through.
struct Progress {
  GroupId group = kWorld;
  uint64_t rounds = 0;

  static auto fields(auto &m) { return std::tie(m.group, m.rounds); }
};

// A rank is `blocked` if it has one thread that could act, and that one sleeps.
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

// To the hub: a line for srun's stderr, where an agent cannot write.
struct Notice {
  static constexpr uint8_t kType = 21;

  std::string text;

  static auto fields(auto &m) { return std::tie(m.text); }
};

// ---- Endings ----

struct Abort {
  static constexpr uint8_t kType = 12;

  Rank rank = 0;
  int32_t exit_code = 0;
  std::string message;

  static auto fields(auto &m) { return std::tie(m.rank, m.exit_code, m.message); }
};

// The agent itself cannot go on.
struct AgentFailed {
  static constexpr uint8_t kType = 13;

  std::string why;

  static auto fields(auto &m) { return std::tie(m.why); }
};

using Message = std::variant<Join, Leave, Greet, Locate, Located, Unreachable, Gather, Result,
                             FetchRequest, FetchReply, RpcRequest, RpcResponse, Abort, AgentFailed,
                             Report, WaitFailed, Candidates, ProbeRequest, ProbeResult, Selection,
                             Listening, Notice, PollRequest, PollReply, Segment, torch::Request,
                             torch::Reply, torch::Subscribe, torch::Update, torch::Ack>;

}  // namespace muster::wire::step
