// A node's side of PyTorch's store: what it can answer by itself, and its requests to the hub.
//
// News comes down the world's tree, once a node or one below it has used the store. When the node
// above is gone, the mirror starts afresh from the one above that, which cannot be behind it.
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
  // These may call the mirror, but must not dismiss a client.
  class Client : NonCopyable {
   public:
    virtual ~Client() = default;

    virtual void on_reply(const HubReply &reply) = 0;
    // An awaited key has been given a value, or else a queue.
    virtual void on_key(View key, bool has_value) = 0;
    // Copies that were read before may no longer be used.
    virtual void on_invalidation() = 0;
  };

  struct Known {
    bool has_value = false;
    bool has_queue = false;
    std::optional<Bytes> copy{};
    // Grows with each key that the mirror learns.
    uint64_t serial = 0;
  };
  using Entries = std::map<Bytes, Known, std::less<>>;

  Cache(NodeId self, Tree tree, step::Transport &transport);

  uint64_t add_client(Client &client);
  // It must await no key.
  void remove_client(uint64_t client) { clients_.erase(client); }

  void ask(uint64_t client, HubRequest request);
  void begin_generation(uint64_t generation) { generation_ = std::max(generation_, generation); }

  // The keys may be read once some request has had its reply. One that is absent may yet exist.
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
  bool has_asked_ = false;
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
