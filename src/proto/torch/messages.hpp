// The messages of PyTorch's store, between the hub, which holds the store, and the nodes, which
// cache it.
//
// A node's cache knows which keys exist, and has a copy of each small value that was set just once.
// Changing such a value, or deleting a key, is an invalidation. Invalidations are counted, and the
// hub sends no reply until every node that uses the store has acknowledged all earlier ones. So
// once any client has seen a change, no read on any node returns an older value.
#pragma once

#include "wire/codec.hpp"

namespace muster::torch {

// Each comment gives the request's arguments and, after the colon, the contents of the reply.
enum class Action : uint8_t {
  nothing,
  set,          // keys, values
  append,       // key, value
  push,         // key, value
  compare_set,  // key, two values: a value
  add,          // key, number: the sum
  erase,        // key: 1 if it was there
  get,          // keys: their values
  check,        // keys: 1 if all are there
  count,        // : the number of keys
  list,         // : the keys, as values
  pop,          // key: the queue's length before, and a value unless that is 0
  length,       // key: the queue's length
  wait,         // keys: 1 once all are there, or 0 if cancelled
  wait_on,      // the same, for a wait that began before its queue was made
  barrier,      // key, number: adds 1, and then as for wait, once the key has reached the number
  cancel,
};

// To the hub. Each request gets one HubReply, and one caller's replies come in order. The first
// request of a later `generation` empties the store.
struct HubRequest {
  static constexpr uint8_t kType = 25;

  uint64_t caller = 0;
  uint64_t generation = 0;
  Action action = Action::nothing;
  std::vector<View> keys{};
  std::vector<View> values{};
  int64_t number = 0;

  static auto fields(auto &m) {
    return std::tie(m.caller, m.generation, m.action, m.keys, m.values, m.number);
  }
};

// The node delays the reply to its client until its cache has applied `invalidations`
// invalidations.
struct HubReply {
  static constexpr uint8_t kType = 26;

  uint64_t caller = 0;
  uint64_t invalidations = 0;
  Error error{};
  int64_t number = 0;
  std::vector<Bytes> values{};

  static auto fields(auto &m) {
    return std::tie(m.caller, m.invalidations, m.error, m.number, m.values);
  }
};

// A cache's entry for one key. With neither a value nor a queue, the key has been deleted.
struct Entry {
  Bytes key;
  bool has_value = false;
  bool has_queue = false;
  std::optional<Bytes> copy{};

  static auto fields(auto &m) { return std::tie(m.key, m.has_value, m.has_queue, m.copy); }
};

// Sent to the parent node, or by the root to the hub. The receiver replies with an Update of all
// keys (`is_whole`), and then forwards every later Update.
struct Subscribe {
  static constexpr uint8_t kType = 27;
};

struct Update {
  static constexpr uint8_t kType = 28;

  bool is_whole = false;
  uint64_t invalidations = 0;
  std::vector<Entry> entries{};

  static auto fields(auto &m) { return std::tie(m.is_whole, m.invalidations, m.entries); }
};

// To the hub, from a node that has made a request: the number of invalidations that its cache has
// applied.
struct Ack {
  static constexpr uint8_t kType = 29;

  uint64_t invalidations = 0;

  static auto fields(auto &m) { return std::tie(m.invalidations); }
};

}  // namespace muster::torch
