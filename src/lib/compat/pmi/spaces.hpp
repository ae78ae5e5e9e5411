// libpmi's key spaces. The keys are in the node's shared table; this adds what Slurm's library gets
// from keeping a private copy in every rank.
//
// A rank sees its own puts at once. And unless SLURM_PMI_KVS_DUP_KEYS is set, a key has the first
// value that the rank itself put, or else the first that a barrier brought. The table's own rule is
// that the last put wins, so a later put is not sent.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "lib/compat/world.hpp"

namespace muster::compat {

// Any thread may call at any time. A `name` is what the program calls a space.
class Spaces : NonCopyable {
 public:
  struct Buffer {
    char *data;
    int capacity;
  };

  explicit Spaces(World &world);

  std::string create();
  void destroy(View name);

  void put(View name, View key, View value);
  void barrier();
  Code get(View name, View key, Buffer value);

  // Iterates over the keys that the space had at the last `restart`. After the last key, `key` and
  // `value` are empty.
  void next(View name, bool restart, Buffer key, Buffer value);

 private:
  using Name = std::pair<Bytes, Bytes>;
  using NameView = std::pair<View, View>;
  struct ByName {
    using is_transparent = void;
    bool operator()(NameView a, NameView b) const { return a < b; }
  };

  struct OwnPut {
    Bytes value;
    // How many barriers had begun when the put was made.
    uint64_t barriers = 0;
  };
  using Listing = std::map<Bytes, Bytes>;

  View space_named(View name) const { return name == world_.step() ? View() : name; }
  bool is_of_this_step(View name) const;
  bool is_taken(table::Key key);
  Listing list(View space);

  World &world_;
  bool puts_replace_;

  std::mutex mutex_;
  // This rank's own puts. If puts replace values, it keeps only those that no barrier has delivered
  // yet.
  std::map<Name, OwnPut, ByName> own_;
  // The keys that earlier programs in the step left. Slurm's library would not show them, so they
  // must not block a put.
  std::map<Name, Bytes, ByName> inherited_;
  std::set<Bytes, std::less<>> destroyed_;
  std::map<Bytes, Listing> unvisited_;
  uint64_t barriers_ = 0;
  uint32_t created_ = 0;
};

}  // namespace muster::compat
