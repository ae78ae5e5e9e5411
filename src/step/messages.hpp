// The messages by which the daemons find each other, and their RPC. Each feature's folder has its
// own messages.hpp. All share one series of kType numbers, which tests/unit/messages.hpp checks.
#pragma once

#include "util/tcp.hpp"
#include "wire/records.hpp"

namespace muster::step {

// All daemons of a step must speak this one version.
inline constexpr wire::Versions kVersions{4, 4};

// In a large step, the hub's handshakes would be most of the start-up. So the urgent messages go
// ahead of them (overlay/early_data.hpp), and the hub sends out addresses unasked.
constexpr bool is_large(size_t node_count) { return node_count >= 128; }

// The first message from an agent to the hub. In `address`, a port of 0 means that the node takes
// part in network selection, and sends Listening afterwards. The host is the local address of the
// agent's link to the hub.
struct Join {
  static constexpr uint8_t kType = 0;
  static constexpr bool kIsUrgent = true;

  NodeId node = 0;
  uint32_t node_count = 0;
  uint32_t size = 0;
  wire::NodeEntry entry;
  Address address;
  std::string step{};
  // The agent's pid.
  int32_t process = 0;

  static auto fields(auto &m) {
    return std::tie(m.node, m.node_count, m.size, m.entry, m.address, m.step, m.process);
  }
};

// The only message on a connection of its own, from an agent that cannot join yet: its node's first
// task is still in another plugin's hook, or has ended there.
struct Starting {
  static constexpr uint8_t kType = 35;

  std::string host;
  bool has_failed = false;

  static auto fields(auto &m) { return std::tie(m.host, m.has_failed); }
};

// The last message from an agent to the hub: all of the node's tasks have ended, and its other
// links are closed.
struct Leave {
  static constexpr uint8_t kType = 1;
};

// The first message on each connection of a link. The acceptor answers with its own, except on the
// link's first connection if no datagram came before it. Each end then repeats the messages that it
// still keeps.
struct Resume {
  static constexpr uint8_t kType = 2;

  // How many messages the sender has received on the link, and how many of its own it has forgotten
  // because they were acknowledged.
  uint64_t received = 0;
  uint64_t forgotten = 0;
  // The rest is the dialer's: its node, a random name for the link, and how often it has dialled.
  NodeId node = 0;
  uint64_t link = 0;
  uint32_t attempt = 0;

  static auto fields(auto &m) {
    return std::tie(m.received, m.forgotten, m.node, m.link, m.attempt);
  }
};

struct Acknowledge {
  static constexpr uint8_t kType = 33;

  uint64_t received = 0;

  static auto fields(auto &m) { return std::tie(m.received); }
};

// The last message on a link, which is not to be resumed.
struct EndOfLink {
  static constexpr uint8_t kType = 34;
};

// To the hub: asks for the address of `node`. The hub replies with Located, once `node` is
// listening or gone.
struct Locate {
  static constexpr uint8_t kType = 3;

  NodeId node = 0;
  // The requester has a broken link to the node, and wants to hear only when that is gone.
  bool only_if_gone = false;

  static auto fields(auto &m) { return std::tie(m.node, m.only_if_gone); }
};

struct NodeAddress {
  NodeId node = 0;
  Address address;

  static auto fields(auto &m) { return std::tie(m.node, m.address); }
};

// The reply to Locate. No address means that the node is gone. `others` prefetches the addresses of
// the requester's children in a pipelined broadcast: if every node asked for those separately, the
// hub's replies would take longer than the broadcast itself.
struct Located {
  static constexpr uint8_t kType = 4;

  NodeId node = 0;
  std::optional<Address> address;
  std::vector<NodeAddress> others{};

  static auto fields(auto &m) { return std::tie(m.node, m.address, m.others); }
};

// From the hub of a large step: nodes that the receiver is likely to dial.
struct Neighbours {
  static constexpr uint8_t kType = 47;
  static constexpr bool kIsUrgent = true;

  std::vector<NodeAddress> addresses;

  static auto fields(auto &m) { return std::tie(m.addresses); }
};

// To the hub: the link to `node` has been broken for some time.
struct Unreachable {
  static constexpr uint8_t kType = 5;

  NodeId node = 0;
  std::string why;

  static auto fields(auto &m) { return std::tie(m.node, m.why); }
};

// To the hub: the address at which this agent accepts links from other agents.
struct Listening {
  static constexpr uint8_t kType = 20;
  static constexpr bool kIsUrgent = true;

  Address address;

  static auto fields(auto &m) { return std::tie(m.address); }
};

// To the hub: a line for srun's stderr, where an agent cannot write.
struct Notice {
  static constexpr uint8_t kType = 21;

  std::string text;
  // Of the notices with the same topic, only the first is printed, unless the topic is empty.
  std::string topic{};

  static auto fields(auto &m) { return std::tie(m.text, m.topic); }
};

// The *_name methods are MPI's name service. Unlike a published key, a name can be unpublished, so
// nodes never cache names.
enum class Method : uint8_t {
  publish,
  peek,
  publish_name,
  lookup_name,
  unpublish_name,
  await_name,  // a lookup that is answered once the name is published
  cancel,      // cancels the caller's request with the same id, and gets no response
  pmix_get,    // these two are in proto/pmix/messages.hpp
  cancel_round,
  command,  // a status::Request of the muster command, which is the value
  // wire/spawn.hpp has the types of these. The hub of world 0 answers them all.
  spawn,
  await_world,     // the value is a WorldId, and the answer comes when that world has ended
  describe_world,  // the same, and the answer is the world's Roster
  world_get,       // the same, and the key and the answer are those of pmix_get
  world_barrier,
  refuse_port,  // see hub/mpi_ports.hpp
};

// From the hub: a rank of the step has spawned.
struct HasRelatives {
  static constexpr uint8_t kType = 39;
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

}  // namespace muster::step
