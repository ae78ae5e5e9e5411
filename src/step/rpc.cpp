#include "step/rpc.hpp"

#include "util/limits.hpp"

namespace muster::step {

RpcClient::RpcClient(Transport &transport) : transport_(transport) {
  transport.on<RpcResponse>([this](NodeId, const RpcResponse &response) {
    finish(response.id, response.error, response.value);
  });
  transport.on_node_gone([this](NodeId node) { node_gone(node); });
}

RpcClient::CallId RpcClient::call(const Call &call, Done done) {
  if (call.rank) {
    if (pending_by_rank_[*call.rank] >= limits::kWaits) {
      fail(MUSTER_ERR_LIMIT, "rank {} already waits for {} keys, which is the limit", *call.rank,
           limits::kWaits);
    }
    ++pending_by_rank_[*call.rank];
  }
  const CallId id = ++last_id_;
  PendingCall &pending = pending_[id] = {call.rank, call.to, std::move(done)};
  if (call.timeout) {
    pending.timer = transport_.after(*call.timeout, [this, id] {
      cancel(id, {MUSTER_ERR_TIMEOUT, "no answer came in time"});
    });
  }
  transport_.send(call.to, RpcRequest{id, call.method, call.key, call.value});
  return id;
}

void RpcClient::cancel(CallId id, const Error &error) {
  const auto pending = pending_.find(id);
  if (pending == pending_.end()) return;
  if (pending->second.to == kHub) transport_.send(kHub, RpcRequest{id, Method::cancel, {}, {}});
  finish(id, error);
}

void RpcClient::finish(CallId id, const Error &error, View value) {
  const auto entry = pending_.extract(id);
  if (!entry) return;
  if (const auto rank = entry.mapped().rank) --pending_by_rank_[*rank];
  entry.mapped().done(error, error ? nullptr : share(Bytes(value)));
}

void RpcClient::node_gone(NodeId node) {
  std::vector<CallId> unanswered;
  for (const auto &[id, pending] : pending_) {
    if (pending.to == node) unanswered.push_back(id);
  }
  for (const CallId id : unanswered) {
    finish(id, node == kHub
                   ? hub_gone_error()
                   : Error{MUSTER_ERR_NOT_FOUND, str_format("node {} has left the step", node)});
  }
}

RpcServer::RpcServer(Transport &transport) : transport_(transport) {
  transport.on<RpcRequest>([this](NodeId from, const RpcRequest &request) {
    const Caller caller{from, request.id};
    const Error error = catch_error([&] {
      const auto handler = handlers_.find(request.method);
      if (handler == handlers_.end()) {
        fail(MUSTER_ERR_UNSUPPORTED, "that daemon, of muster {}, does not serve request {}",
             MUSTER_VERSION, static_cast<int>(request.method));
      }
      handler->second(caller, request);
    });
    if (error) reply(caller, {}, error);
  });
}

void RpcServer::reply(Caller caller, View value, const Error &error) {
  transport_.send(caller.node, RpcResponse{caller.id, error, value});
}

}  // namespace muster::step
