// The values that ranks have committed, as far as this node knows them.
//
// Most programs read few ranks' values. So a fence's result is kept as it came, and a rank's part
// is decoded only when a client asks about that rank.
#pragma once

#include <map>
#include <unordered_map>

#include "proto/pmix/messages.hpp"

namespace muster::pmix {

class Store : NonCopyable {
 public:
  struct Entry {
    Bytes bytes;
    Encoding encoding = Encoding::compact;
    // As in a Record.
    uint64_t serial = 0;
    bool is_rewrite = false;
    bool replaces_a_value = false;
    // The store's volume() once this value had been added.
    uint64_t added_at = 0;
    // The rest is for local ranks' values. `program` identifies the connection that committed it.
    uint64_t program = 0;
    bool is_on_every_node = false;

    Value value() const { return {encoding, bytes}; }
    Record record(View key) const {
      return {key, encoding, bytes, serial, is_rewrite, replaces_a_value};
    }
    // What it costs a client to take in the value. A small one costs 1.
    uint64_t volume() const { return 1 + bytes.size() / 1024; }
  };
  using Table = std::map<std::string, Entry, std::less<>>;

  // A client commits a global value once in each scope.
  enum class Scope { local, remote };

  // Learns of each value for local clients as it arrives, even one that is old or known already.
  class Observer : NonCopyable {
   public:
    virtual ~Observer() = default;
    virtual void on_value(Rank rank, const Record &record) = 0;
  };

  explicit Store(RankSet local_ranks) : local_ranks_(std::move(local_ranks)) {}

  void set_observer(Observer &observer) { observer_ = &observer; }

  // Clients commit all their values each time, so an unchanged one is ignored. This and the other
  // functions that add or decode values throw if the store is full.
  void commit(Rank rank, uint64_t program, Scope scope, View key, Value value);

  // A local rank's Records for other nodes: all, or those that some node lacks, or only those of
  // them that replace a value which a node may have cached.
  enum class Which { all, unshared, replacements };
  Bytes records_of(Rank rank, Which which) const;

  void add_records(Rank rank, View records);
  // `parts` are those of a fence that has completed.
  void add_fence(const SharedBytes &parts, bool is_of_all_ranks);

  // Null if the key is absent.
  const Entry *find(Rank rank, View key);
  // The values that local clients are sent, of one rank and of all.
  const Table &table_of(Rank rank);
  const std::unordered_map<Rank, Table> &tables();

  // The sum of the volumes of all values that were ever added to those tables, and an
  // estimate for the values that are yet to be decoded.
  uint64_t volume() const { return volume_; }
  uint64_t undecoded_volume() const { return undecoded_volume_; }
  bool has_rewrites() const { return has_rewrites_; }

 private:
  struct Fence {
    SharedBytes bytes;
    // Other nodes' parts, in rank order. One that has been decoded is empty.
    std::vector<wire::Part> parts;
  };

  void notify(Rank rank, View records);
  void decode(Rank rank, View records);
  void decode(wire::Part &part);
  Entry &assign(Table &table, View key, Value value);
  void make_visible(Entry &entry);

  RankSet local_ranks_;
  Observer *observer_ = nullptr;
  // Local ranks' values of the local scope, and other ranks' of the remote scope.
  std::unordered_map<Rank, Table> visible_;
  // Local ranks' values of the remote scope.
  std::unordered_map<Rank, Table> outgoing_;
  std::vector<Fence> fences_;
  size_t fence_bytes_ = 0;
  // By rank, how many of fences_ have been searched for its parts.
  std::unordered_map<Rank, size_t> fences_searched_;
  uint64_t undecoded_volume_ = 0;
  uint64_t last_serial_ = 0;
  uint64_t volume_ = 0;
  size_t bytes_ = 0;
  bool has_rewrites_ = false;
};

}  // namespace muster::pmix
