#include "kvs/hub_publish.hpp"

namespace muster::core {
namespace {

using namespace wire::step;

// Includes about what the heap spends on an entry.
size_t weight(View key, View value) { return 128 + key.size() + value.size(); }

std::string shown(View prefixed_key) {
  return quote(prefixed_key.substr(prefixed_key.empty() ? 0 : 1));
}

}  // namespace

bool PublishStore::add(Values &values, View key, View value) {
  if (values.contains(key)) return false;
  if (bytes_ + weight(key, value) > limit_) {
    fail(MUSTER_ERR_LIMIT, "the step has published {} bytes, and the limit is {}", bytes_, limit_);
  }
  values.emplace(key, value);
  bytes_ += weight(key, value);
  return true;
}

void PublishStore::publish(View key, View value) {
  if (!add(published_, key, value)) {
    fail(MUSTER_ERR_EXISTS, "the key {} is already published", shown(key));
  }
  if (const auto wanting = wanted_.extract(Bytes(key))) {
    transport_.multicast(wanting.mapped(), FetchReply{key, value});
  }
}

void PublishStore::publish_name(View name, View value) {
  if (!add(names_, name, value)) {
    fail(MUSTER_ERR_EXISTS, "the name {} is already published", quote(name));
  }
  if (const auto askers = awaited_names_.extract(Bytes(name))) {
    for (const auto &[node, id] : askers.mapped())
      transport_.send(node, RpcResponse{id, {}, value});
  }
}

void PublishStore::receive(NodeId from, const FetchRequest &want) {
  if (const auto entry = published_.find(want.key); entry != published_.end()) {
    transport_.send(from, FetchReply{want.key, entry->second});
  } else {
    wanted_[Bytes(want.key)].push_back(from);
  }
}

void PublishStore::receive(NodeId from, const RpcRequest &ask) {
  if (ask.method == Method::await_name && !names_.contains(ask.key)) {
    awaited_names_[Bytes(ask.key)].emplace_back(from, ask.id);
    return;
  }
  const Error error = catch_error([&] {
    transport_.send(from, RpcResponse{ask.id, {}, answer(ask)});
  });
  if (error) transport_.send(from, RpcResponse{ask.id, error, {}});
}

View PublishStore::answer(const RpcRequest &ask) {
  switch (ask.method) {
    case Method::publish:
      publish(ask.key, ask.value);
      return {};
    case Method::peek:
      if (const auto entry = published_.find(ask.key); entry != published_.end()) {
        return entry->second;
      }
      fail(MUSTER_ERR_TIMEOUT, "no rank has published the key {} in time", shown(ask.key));
    case Method::publish_name:
      publish_name(ask.key, ask.value);
      return {};
    case Method::pmix_modex:
    case Method::status:
      break;
    case Method::await_name:
    case Method::lookup_name:
    case Method::unpublish_name: {
      const auto name = names_.find(ask.key);
      if (name == names_.end()) {
        fail(MUSTER_ERR_NOT_FOUND, "the name {} is not published", quote(ask.key));
      }
      if (ask.method != Method::unpublish_name) return name->second;
      bytes_ -= weight(name->first, name->second);
      names_.erase(name);
      return {};
    }
  }
  fail(MUSTER_ERR_VERSION, "the hub, of muster {}, does not know that request", MUSTER_VERSION);
}

}  // namespace muster::core
