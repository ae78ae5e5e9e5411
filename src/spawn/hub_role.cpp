#include "spawn/hub_role.hpp"

namespace muster::spawn {

Role::Role(overlay::HubLinks &links, core::Hub &hub) : links_(links), hub_(hub) {
  hub.nodes().on_depart([this](NodeId node) { links_.node_gone(node); });
}

void Role::forward(step::RpcServer::Caller caller, const step::RpcClient::Call &call) {
  forwarded_[caller] =
      client_.call(call, [this, caller](const Error &error, const SharedBytes &answer) {
        forwarded_.erase(caller);
        hub_.rpc().reply(caller, answer ? View(*answer) : View(), error);
      });
}

void Role::get_values(step::RpcServer::Caller caller, View key) {
  const auto rank = wire::decode<Rank>(key);
  for (const NodeId node : hub_.nodes().joined()) {
    if (hub_.nodes().roster()[node].ranks.contains(rank))
      return forward(caller, {.method = step::Method::pmix_get, .key = key, .to = node});
  }
  fail(MUSTER_ERR_NOT_FOUND, "rank {} of step {} is not running", rank, hub_.nodes().step());
}

}  // namespace muster::spawn
