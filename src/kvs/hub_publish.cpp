#include "kvs/hub_publish.hpp"

namespace muster::kvs {
namespace {

// An entry's size, plus an estimate of its heap overhead.
size_t memory_cost(View key, View value) { return 128 + key.size() + value.size(); }

std::string shown(View prefixed_key) {
  return quote(prefixed_key.substr(prefixed_key.empty() ? 0 : 1));
}

}  // namespace

PublishStore::PublishStore(step::Transport &transport, step::RpcServer &rpc, size_t limit)
    : transport_(transport), rpc_(rpc), limit_(limit) {
  using step::Method;
  using step::RpcRequest;
  transport.on<FetchRequest>(
      [this](NodeId from, const FetchRequest &request) { fetch(from, request.key); });
  transport.on<FetchCancel>([this](NodeId from, const FetchCancel &message) {
    const auto nodes = subscribers_.find(message.key);
    if (nodes == subscribers_.end()) return;
    std::erase(nodes->second, from);
    if (nodes->second.empty()) subscribers_.erase(nodes);
  });
  rpc.on(Method::publish, [this](Caller caller, const RpcRequest &request) {
    publish(request.key, request.value);
    rpc_.reply(caller);
  });
  rpc.on(Method::peek, [this](Caller caller, const RpcRequest &request) {
    rpc_.reply(caller, peek(request.key));
  });
  rpc.on(Method::publish_name, [this](Caller caller, const RpcRequest &request) {
    publish_name(request.key, request.value);
    rpc_.reply(caller);
  });
  rpc.on(Method::lookup_name, [this](Caller caller, const RpcRequest &request) {
    rpc_.reply(caller, find_name(request.key)->second);
  });
  rpc.on(Method::unpublish_name, [this](Caller caller, const RpcRequest &request) {
    unpublish_name(request.key);
    rpc_.reply(caller);
  });
  rpc.on(Method::await_name,
         [this](Caller caller, const RpcRequest &request) { await_name(caller, request.key); });
  rpc.on(Method::cancel, [this](Caller caller, const RpcRequest &) { cancel(caller); });
}

bool PublishStore::add(Values &values, View key, View value) {
  if (values.contains(key)) return false;
  if (bytes_ + memory_cost(key, value) > limit_) {
    fail(MUSTER_ERR_LIMIT, "the step has published {} bytes, and the limit is {}", bytes_, limit_);
  }
  values.emplace(key, value);
  bytes_ += memory_cost(key, value);
  return true;
}

void PublishStore::publish(View key, View value) {
  if (!add(published_, key, value)) {
    fail(MUSTER_ERR_EXISTS, "the key {} is already published", shown(key));
  }
  if (const auto nodes = subscribers_.extract(Bytes(key))) {
    transport_.multicast(nodes.mapped(), FetchReply{key, value});
  }
}

void PublishStore::fetch(NodeId from, View key) {
  if (const auto entry = published_.find(key); entry != published_.end()) {
    transport_.send(from, FetchReply{key, entry->second});
  } else {
    subscribers_[Bytes(key)].push_back(from);
  }
}

View PublishStore::peek(View key) const {
  if (const auto entry = published_.find(key); entry != published_.end()) return entry->second;
  fail(MUSTER_ERR_TIMEOUT, "no rank has published the key {} in time", shown(key));
}

void PublishStore::publish_name(View name, View value) {
  if (!add(names_, name, value)) {
    fail(MUSTER_ERR_EXISTS, "the name {} is already published", quote(name));
  }
  const auto callers = lookups_.extract(Bytes(name));
  if (!callers) return;
  for (const Caller caller : callers.mapped()) {
    awaited_names_.erase(caller);
    rpc_.reply(caller, value);
  }
}

PublishStore::Values::iterator PublishStore::find_name(View name) {
  const auto entry = names_.find(name);
  if (entry == names_.end())
    fail(MUSTER_ERR_NOT_FOUND, "the name {} is not published", quote(name));
  return entry;
}

void PublishStore::unpublish_name(View name) {
  const auto entry = find_name(name);
  bytes_ -= memory_cost(entry->first, entry->second);
  names_.erase(entry);
}

void PublishStore::await_name(Caller caller, View name) {
  if (const auto entry = names_.find(name); entry != names_.end()) {
    return rpc_.reply(caller, entry->second);
  }
  if (awaited_names_.emplace(caller, name).second) lookups_[Bytes(name)].insert(caller);
}

void PublishStore::cancel(Caller caller) {
  const auto awaited = awaited_names_.extract(caller);
  if (!awaited) return;
  const auto callers = lookups_.find(awaited.mapped());
  callers->second.erase(caller);
  if (callers->second.empty()) lookups_.erase(callers);
}

}  // namespace muster::kvs
