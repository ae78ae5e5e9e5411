#include "kvs/node_endpoints.hpp"

#include "util/timeouts.hpp"

namespace muster::kvs {

// An endpoint is never cached, because its rank's next program has another.
void EndpointLookup::look_up(Rank caller, const Bytes &name, step::RpcClient::Done done) {
  if (awaited_.contains(name))
    return done({MUSTER_ERR_NOT_FOUND, "that rank has no endpoint yet"}, nullptr);
  rpc_.call({step::Method::lookup_name, name, {}, caller}, [this, name, done = std::move(done)](
                                                               const Error &error,
                                                               const SharedBytes &endpoint) {
    if (error.code == MUSTER_ERR_NOT_FOUND && awaited_.insert(name).second) {
      rpc_.call(
          {.method = step::Method::await_name, .key = name, .timeout = timeouts::kAwaitEndpoint},
          [this, name](const Error &, const SharedBytes &) { awaited_.erase(name); });
    }
    done(error, endpoint);
  });
}

}  // namespace muster::kvs
