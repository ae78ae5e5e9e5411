#include "proto/torch/node_cache.hpp"

#include <utility>

namespace muster::torch {

Cache::Cache(NodeId self, Tree tree, step::Transport &transport)
    : tree_(tree), transport_(transport), upstream_(tree.parent(self).value_or(kHub)) {
  transport.on<Subscribe>(
      [this](NodeId from, const Subscribe &message) { receive(from, message); });
  transport.on<Update>([this](NodeId from, const Update &message) { receive(from, message); });
  transport.on<HubReply>([this](NodeId, const HubReply &message) { receive(message); });
  transport.on_node_gone([this](NodeId node) { node_gone(node); });
}

uint64_t Cache::add_client(Client &client) {
  clients_.emplace(++last_client_, &client);
  return last_client_;
}

void Cache::subscribe() {
  if (!std::exchange(is_subscribed_, true)) transport_.send(upstream_, Subscribe{});
}

void Cache::ask(uint64_t client, HubRequest request) {
  subscribe();
  has_sent_request_ = true;
  request.caller = client;
  request.generation = generation_;
  transport_.send(kHub, request);
}

Update Cache::whole_update() const {
  Update update{true, invalidations_};
  for (const auto &[key, known] : keys_) {
    update.entries.push_back({key, known.has_value, known.has_queue, known.copy});
  }
  return update;
}

// If this node has had no Update yet, the subscriber gets the first one forwarded, which has all
// keys.
void Cache::receive(NodeId from, const Subscribe & /*subscribe*/) {
  subscribe();
  subscribers_.push_back(from);
  if (has_update_) transport_.send(from, whole_update());
}

void Cache::receive(NodeId from, const Update &update) {
  if (from != upstream_) return;
  if (!subscribers_.empty()) transport_.multicast(subscribers_, update);
  has_update_ = true;
  if (update.is_whole) keys_.clear();
  for (const Entry &entry : update.entries) {
    if (entry.has_value || entry.has_queue) {
      keys_[entry.key] = {entry.has_value, entry.has_queue, entry.copy, ++serial_};
    } else {
      keys_.erase(entry.key);
    }
  }
  if (std::exchange(invalidations_, update.invalidations) != update.invalidations) {
    for (const auto &[id, client] : clients_) client->on_invalidation();
    if (has_sent_request_) transport_.send(kHub, Ack{invalidations_});
  }
  for (const Entry &entry : update.entries) wake(entry);
  deliver_replies();
}

void Cache::wake(const Entry &entry) {
  while (!awaited_.empty() && (entry.has_value || entry.has_queue)) {
    const auto waiter = awaited_.lower_bound({entry.key, 0});
    if (waiter == awaited_.end() || waiter->first != entry.key) return;
    Client *client = clients_.at(waiter->second);
    awaited_.erase(waiter);
    client->on_key(entry.key, entry.has_value);
  }
}

void Cache::receive(const HubReply &reply) {
  replies_.push_back(reply);
  deliver_replies();
}

void Cache::deliver_replies() {
  while (has_update_ && !replies_.empty() && replies_.front().invalidations <= invalidations_) {
    const HubReply reply = std::move(replies_.front());
    replies_.pop_front();
    is_ready_ = true;
    if (const auto client = clients_.find(reply.caller); client != clients_.end()) {
      client->second->on_reply(reply);
    }
  }
}

void Cache::node_gone(NodeId node) {
  std::erase(subscribers_, node);
  if (node == kHub) {
    for (const auto &[id, client] : clients_) client->on_hub_gone();
  }
  if (node != upstream_ || node == kHub) return;
  upstream_ = tree_.parent(node).value_or(kHub);
  if (is_subscribed_) transport_.send(upstream_, Subscribe{});
}

}  // namespace muster::torch
