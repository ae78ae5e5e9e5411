// A node's side of PyTorch's store: what it can answer by itself, and its requests to the hub.
//
// News comes down the world's tree, once a node or one below it has used the store. When the node
// above is gone, the mirror starts afresh from the one above that, which cannot be behind it.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "util/tree.hpp"
#include "step/transport.hpp"

namespace muster::core {

class TorchMirror : Pinned {
 public:
  // These may call the mirror, but must not dismiss a client.
  class Client : Pinned {
   public:
    virtual ~Client() = default;

    virtual void on_reply(const wire::torch::Reply &reply) = 0;
    // An awaited key has been given a value, or else a queue.
    virtual void on_key(View key, bool has_value) = 0;
    // Copies that were read before may no longer be used.
    virtual void on_revocation() = 0;
  };

  struct Known {
    bool has_value = false;
    bool has_queue = false;
    std::optional<Bytes> copy{};
    // Grows with each key that the mirror learns.
    uint64_t serial = 0;
  };
  using Keys = std::map<Bytes, Known, std::less<>>;

  TorchMirror(NodeId self, Tree tree, Outside &outside)
      : tree_(tree), outside_(outside), upstream_(tree.parent(self).value_or(kHub)) {}

  uint64_t enrol(Client &client);
  // It must await no key.
  void dismiss(uint64_t client) { clients_.erase(client); }

  void ask(uint64_t client, wire::torch::Request request);
  void begin_era(uint64_t era) { era_ = std::max(era_, era); }

  // The keys may be read once some request has had its reply. One that is absent may yet exist.
  bool is_ready() const { return is_ready_; }
  const Keys &keys() const { return keys_; }
  uint64_t serial() const { return serial_; }

  void await(uint64_t client, const Bytes &key) { awaited_.emplace(key, client); }
  void stop_awaiting(uint64_t client, const Bytes &key) { awaited_.erase({key, client}); }

  void receive(NodeId from, const wire::torch::Follow &follow);
  void receive(NodeId from, const wire::torch::News &news);
  void receive(const wire::torch::Reply &reply);
  void node_gone(NodeId node);

 private:
  void follow();
  wire::torch::News whole_news() const;
  void wake(const wire::torch::Entry &entry);
  void deliver_replies();

  Tree tree_;
  Outside &outside_;
  NodeId upstream_;
  bool is_following_ = false;
  bool has_news_ = false;
  bool has_asked_ = false;
  bool is_ready_ = false;
  uint64_t era_ = 0;
  uint64_t revocations_ = 0;
  uint64_t serial_ = 0;
  uint64_t last_client_ = 0;
  Keys keys_;
  std::vector<NodeId> followers_;
  std::map<uint64_t, Client *> clients_;
  std::set<std::pair<Bytes, uint64_t>> awaited_;
  std::deque<wire::torch::Reply> replies_;
};

}  // namespace muster::core
