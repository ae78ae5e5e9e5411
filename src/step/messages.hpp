// The messages by which the daemons find each other, and their RPC. Each feature's folder has its
// own messages.hpp. All share one series of kType numbers, which tests/unit/messages.hpp checks.
#pragma once

#include "util/tcp.hpp"
#include "wire/records.hpp"

namespace muster::step {

inline constexpr wire::Versions kVersions{1, 1};

// The first message from an agent to the hub. A port of 0 means that the node takes part in the
// survey, and then says where it is Listening; the host is the one from which it reached the hub.
struct Join {
  static constexpr uint8_t kType = 0;

  NodeId node = 0;
  uint32_t node_count = 0;
  uint32_t size = 0;
  wire::NodeEntry entry;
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

// To the hub: where other agents can dial this one.
struct Listening {
  static constexpr uint8_t kType = 20;

  Address address;

  static auto fields(auto &m) { return std::tie(m.address); }
};

// To the hub: a line for srun's stderr, where an agent cannot write.
struct Notice {
  static constexpr uint8_t kType = 21;

  std::string text;

  static auto fields(auto &m) { return std::tie(m.text); }
};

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
  cancel,      // the caller has given up its request with the same id, and expects no response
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
