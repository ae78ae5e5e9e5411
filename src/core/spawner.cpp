#include "core/spawner.hpp"

namespace muster::core {

Spawner::Spawner(step::Transport &transport, step::RpcClient &rpc, bool is_spawned)
    : rpc_(rpc), has_relatives_(is_spawned) {
  transport.on<step::HasRelatives>(
      [this](NodeId, const step::HasRelatives &) { has_relatives_ = true; });
}

void Spawner::spawn(Rank rank, const wire::spawn::Request &request, Done done) {
  rpc_.call({.method = step::Method::spawn, .value = wire::encode(request), .rank = rank},
            [this, done = std::move(done)](const Error &error, const SharedBytes &world) {
              if (error) {
                child_ended();
                return done(error, 0);
              }
              rpc_.call({.method = step::Method::await_world, .value = *world},
                        [this](const Error &, const SharedBytes &) { child_ended(); });
              done({}, wire::decode<wire::spawn::WorldId>(*world));
            });
  ++children_;
}

void Spawner::child_ended() {
  if (--children_ == 0) on_last_child_();
}

}  // namespace muster::core
