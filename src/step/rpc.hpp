// Requests that get one response each, from a node to the hub or to another node.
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
    // A rank may have only so many calls open. Nothing for a call that is the agent's own.
    std::optional<Rank> rank{};
    NodeId to = kHub;
    std::optional<Duration> timeout{};
  };

  explicit RpcClient(Transport &transport);

  // `done` is called once, and never before this returns.
  CallId call(const Call &call, Done done);

  // Ends a call with `error`, and has the hub forget it. Does nothing for a call that has ended.
  void cancel(CallId id, const Error &error);

 private:
  struct Open {
    std::optional<Rank> rank;
    NodeId to;
    Done done;
    Timer timer{};
  };

  void finish(CallId id, const Error &error, View value = {});
  void node_gone(NodeId node);

  Transport &transport_;
  CallId last_id_ = 0;
  std::map<CallId, Open> open_;
  std::map<Rank, size_t> open_by_rank_;
};

class RpcServer : NonCopyable {
 public:
  struct Caller {
    NodeId node;
    uint64_t id;

    bool operator<(const Caller &other) const {
      return std::tie(node, id) < std::tie(other.node, other.id);
    }
  };

  // It calls reply(), now or later, unless it throws: the error is then the response.
  using Handler = std::function<void(Caller, const RpcRequest &)>;

  explicit RpcServer(Transport &transport);

  void on(Method method, Handler handler) { handlers_[method] = std::move(handler); }
  void reply(Caller caller, View value = {}, const Error &error = {});

 private:
  Transport &transport_;
  std::map<Method, Handler> handlers_;
};

}  // namespace muster::step
