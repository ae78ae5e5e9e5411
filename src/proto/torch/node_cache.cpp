#include "proto/torch/node_cache.hpp"

#include <utility>

namespace muster::core {

using namespace wire::torch;

uint64_t TorchMirror::enrol(Client &client) {
  clients_.emplace(++last_client_, &client);
  return last_client_;
}

void TorchMirror::follow() {
  if (!std::exchange(is_following_, true)) outside_.send(upstream_, Follow{});
}

void TorchMirror::ask(uint64_t client, Request request) {
  follow();
  has_asked_ = true;
  request.caller = client;
  request.era = era_;
  outside_.send(kHub, std::move(request));
}

News TorchMirror::whole_news() const {
  News news{true, revocations_};
  for (const auto &[key, known] : keys_) {
    news.entries.push_back({key, known.has_value, known.has_queue, known.copy});
  }
  return news;
}

// The first news that this node gets is whole too.
void TorchMirror::receive(NodeId from, const Follow & /*follow*/) {
  follow();
  followers_.push_back(from);
  if (has_news_) outside_.send(from, whole_news());
}

void TorchMirror::receive(NodeId from, const News &news) {
  if (from != upstream_) return;
  if (!followers_.empty()) outside_.multicast(followers_, news);
  has_news_ = true;
  if (news.is_whole) keys_.clear();
  for (const Entry &entry : news.entries) {
    if (entry.has_value || entry.has_queue) {
      keys_[entry.key] = {entry.has_value, entry.has_queue, entry.copy, ++serial_};
    } else {
      keys_.erase(entry.key);
    }
  }
  if (std::exchange(revocations_, news.revocations) != news.revocations) {
    for (const auto &[id, client] : clients_) client->on_revocation();
    if (has_asked_) outside_.send(kHub, Seen{revocations_});
  }
  for (const Entry &entry : news.entries) wake(entry);
  deliver_replies();
}

void TorchMirror::wake(const Entry &entry) {
  while (!awaited_.empty() && (entry.has_value || entry.has_queue)) {
    const auto waiter = awaited_.lower_bound({entry.key, 0});
    if (waiter == awaited_.end() || waiter->first != entry.key) return;
    Client *client = clients_.at(waiter->second);
    awaited_.erase(waiter);
    client->on_key(entry.key, entry.has_value);
  }
}

void TorchMirror::receive(const Reply &reply) {
  replies_.push_back(reply);
  deliver_replies();
}

void TorchMirror::deliver_replies() {
  while (has_news_ && !replies_.empty() && replies_.front().revocations <= revocations_) {
    const Reply reply = std::move(replies_.front());
    replies_.pop_front();
    is_ready_ = true;
    if (const auto client = clients_.find(reply.caller); client != clients_.end()) {
      client->second->on_reply(reply);
    }
  }
}

void TorchMirror::node_gone(NodeId node) {
  std::erase(followers_, node);
  if (node != upstream_ || node == kHub) return;
  upstream_ = tree_.parent(node).value_or(kHub);
  if (is_following_) outside_.send(upstream_, Follow{});
}

}  // namespace muster::core
