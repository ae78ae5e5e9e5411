// Looks up the endpoints that ranks advertise for their channels. A sender asks again and again
// until its receiver has advertised. After the first miss the agent answers those requests itself,
// until the hub says that the endpoint exists.
#pragma once

#include <set>

#include "step/rpc.hpp"

namespace muster::kvs {

class EndpointLookup : NonCopyable {
 public:
  explicit EndpointLookup(step::RpcClient &rpc) : rpc_(rpc) {}

  // `done` may be called before this returns.
  void look_up(Rank caller, const Bytes &name, step::RpcClient::Done done);

 private:
  step::RpcClient &rpc_;
  std::set<Bytes> awaited_;
};

}  // namespace muster::kvs
