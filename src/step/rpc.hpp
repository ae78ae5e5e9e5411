// RPC from a node to the hub or to another node. The path of a call:
//
// 1. RpcClient::call() records the callback under a new id, and sends an RpcRequest.
// 2. The receiver's RpcServer runs the handler that on() registered for the method.
// 3. The handler calls RpcServer::reply(), at once or later, which sends an RpcResponse.
// 4. RpcClient::finish() runs the callback. A timeout, cancel() or the loss of the called node runs
//    the callback with an error instead.
#pragma once

#include "step/messages.hpp"
#include "step/transport.hpp"

namespace muster::step {

class RpcClient : NonCopyable {
 public:
  // The value is null after an error.
  using Done = std::function<void(const Error &, const SharedBytes &value)>;
  using CallId = uint64_t;

  struct Call {
    Method method;
    View key{};
    View value{};
    // The rank whose limit of outstanding calls this call counts against. Empty for the agent's own
    // calls.
    std::optional<Rank> rank{};
    NodeId to = kHub;
    std::optional<Duration> timeout{};
  };

  explicit RpcClient(Transport &transport);

  // `done` is called once, and never before call() returns.
  CallId call(const Call &call, Done done);

  // Ends a call with `error`. If the call went to the hub, tells the hub to drop it. Does nothing
  // for a call that has ended.
  void cancel(CallId id, const Error &error);

 private:
  struct PendingCall {
    std::optional<Rank> rank;
    NodeId to;
    Done done;
    Timer timer{};
  };

  void finish(CallId id, const Error &error, View value = {});
  void node_gone(NodeId node);

  Transport &transport_;
  CallId last_id_ = 0;
  std::map<CallId, PendingCall> pending_;
  std::map<Rank, size_t> pending_by_rank_;
};

class RpcServer : NonCopyable {
 public:
  struct Caller {
    NodeId node;
    uint64_t id;

    bool operator==(const Caller &) const = default;
    bool operator<(const Caller &other) const {
      return std::tie(node, id) < std::tie(other.node, other.id);
    }
  };

  // A handler must call reply(), at once or later, or throw. A thrown error becomes the response.
  using Handler = std::function<void(Caller, const RpcRequest &)>;

  explicit RpcServer(Transport &transport);

  void on(Method method, Handler handler) { handlers_[method] = std::move(handler); }
  void reply(Caller caller, View value = {}, const Error &error = {});

 private:
  Transport &transport_;
  std::map<Method, Handler> handlers_;
};

}  // namespace muster::step
