// The records that more than one protocol carries.
#pragma once

#include "util/rank_set.hpp"
#include "wire/codec.hpp"

namespace muster::wire {

// The versions of a protocol that one end can speak. Both ends use the newest that they share.
struct Versions {
  uint16_t oldest = 0;
  uint16_t newest = 0;

  static auto fields(auto &m) { return std::tie(m.oldest, m.newest); }
};

// Returns the newest version that both ends speak. If there is none, throws an error that names
// both ends' versions.
inline uint16_t common_version(Versions mine, View me, Versions theirs, View them) {
  const uint16_t newest = std::min(mine.newest, theirs.newest);
  if (newest < std::max(mine.oldest, theirs.oldest)) {
    fail(MUSTER_ERR_VERSION, "{} speaks protocol versions {}-{}, but {} (muster {}) speaks {}-{}",
         them, theirs.oldest, theirs.newest, me, MUSTER_VERSION, mine.oldest, mine.newest);
  }
  return newest;
}

// All collectives gather a part from each rank and give the parts to all. The operation says what
// the parts mean, and what to call the wait in a message.
enum class Operation : uint8_t {
  fence,
  allgather,
  broadcast,
  split,
  ring,
  peer_addresses,
  nccl_id,
  allreduce,
  pmix_fence,
  connect,
  disconnect,
  group_construct,
  group_destruct,
};

// What every rank in a collective must agree on.
struct Call {
  Operation operation = Operation::fence;
  uint64_t size = 0;
  uint32_t root = 0;

  static auto fields(auto &m) { return std::tie(m.operation, m.size, m.root); }
  bool operator==(const Call &) const = default;
  bool operator<(const Call &other) const { return fields(*this) < fields(other); }
};

// "broadcast"; and "broadcast of 8 bytes from root 2".
std::string name_of(Operation operation);
std::string describe(const Call &call);

// One rank's share of a collective. Empty parts are left out.
struct Part {
  Rank rank = 0;
  View bytes;

  static auto fields(auto &m) { return std::tie(m.rank, m.bytes); }
};

// A fence's part is a sequence of these. An empty key empties the key space.
struct Entry {
  View space;
  View key;
  View value;

  static auto fields(auto &m) { return std::tie(m.space, m.key, m.value); }
};

// Describes a wait that is neither a round nor a fetch. Ranks that give the same name and members
// are in the same wait.
struct WaitInfo {
  // For messages: "allreduce 3", "recv with tag 7".
  std::string name;
  // The ranks that take part in the wait. They may include the waiting ranks.
  RankSet members;
  // The ranks whose exit, with any exit code, means that the wait can never complete, because no
  // data from them can still be in transit.
  RankSet needs{};
  // Whether any one member can satisfy the wait.
  bool any_one = false;

  static auto fields(auto &m) { return std::tie(m.name, m.members, m.needs, m.any_one); }
};

struct NodeEntry {
  std::string host;
  RankSet ranks;
  // The first rank and the size of the heterogeneous component that the node belongs to.
  Rank component_start = 0;
  uint32_t component_size = 0;

  static auto fields(auto &m) {
    return std::tie(m.host, m.ranks, m.component_start, m.component_size);
  }
};

// Indexed by node.
using Roster = std::vector<NodeEntry>;

}  // namespace muster::wire
