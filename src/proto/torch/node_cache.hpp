// A node's side of PyTorch's store: the cache of keys, and the node's requests to the hub.
//
// Updates come down the tree of all nodes, once this node or a descendant has used the store. If
// the parent is gone, the cache subscribes again at the next ancestor, whose cache cannot be older
// than this one.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "proto/torch/messages.hpp"
#include "step/transport.hpp"
#include "util/tree.hpp"

namespace muster::torch {

class Cache : NonCopyable {
 public:
  // These callbacks may call the cache, but must not call remove_client().
  class Client : NonCopyable {
   public:
    virtual ~Client() = default;

    virtual void on_reply(const HubReply &reply) = 0;
    // An awaited key has been given a value, or else a queue.
    virtual void on_key(View key, bool has_value) = 0;
    // Values that the client has read from the cache may be stale, and must no longer be used.
    virtual void on_invalidation() = 0;
    // No reply will come.
    virtual void on_hub_gone() {}
  };

  struct Known {
    bool has_value = false;
    bool has_queue = false;
    std::optional<Bytes> copy{};
    // The cache's serial() when this entry was last updated. A prefetch uses it as its cursor.
    uint64_t serial = 0;
  };
  using Entries = std::map<Bytes, Known, std::less<>>;

  Cache(NodeId self, Tree tree, step::Transport &transport);

  uint64_t add_client(Client &client);
  // The client must not be awaiting any key.
  void remove_client(uint64_t client) { clients_.erase(client); }

  void ask(uint64_t client, HubRequest request);
  void begin_generation(uint64_t generation) { generation_ = std::max(generation_, generation); }

  // Whether keys() may be read, which is once any request has had its reply. A key that is not in
  // the cache may still exist at the hub.
  bool is_ready() const { return is_ready_; }
  const Entries &keys() const { return keys_; }
  uint64_t serial() const { return serial_; }

  void await(uint64_t client, const Bytes &key) { awaited_.emplace(key, client); }
  void stop_awaiting(uint64_t client, const Bytes &key) { awaited_.erase({key, client}); }

 private:
  void receive(NodeId from, const Subscribe &subscribe);
  void receive(NodeId from, const Update &update);
  void receive(const HubReply &reply);
  void node_gone(NodeId node);
  void subscribe();
  Update whole_update() const;
  void wake(const Entry &entry);
  void deliver_replies();

  Tree tree_;
  step::Transport &transport_;
  NodeId upstream_;
  bool is_subscribed_ = false;
  bool has_update_ = false;
  bool has_sent_request_ = false;
  bool is_ready_ = false;
  uint64_t generation_ = 0;
  uint64_t invalidations_ = 0;
  uint64_t serial_ = 0;
  uint64_t last_client_ = 0;
  Entries keys_;
  std::vector<NodeId> subscribers_;
  std::map<uint64_t, Client *> clients_;
  std::set<std::pair<Bytes, uint64_t>> awaited_;
  std::deque<HubReply> replies_;
};

}  // namespace muster::torch
