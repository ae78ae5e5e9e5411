#include "spawn/hub_member.hpp"

#include <unistd.h>

#include "util/limits.hpp"
#include "util/socket.hpp"
#include "wire/frame.hpp"

namespace muster::spawn {

using step::Method;

Member::Member(io::Loop &loop, overlay::HubLinks &links, core::Hub &hub, wire::spawn::Origin origin)
    : Role(links, hub),
      origin_(std::move(origin)),
      stream_(loop, connect_local(origin_.socket_name), *this,
              wire::kFrameHeader + limits::kMessage) {
  if (peer_credentials(duplicate(stream_.socket())).uid != ::geteuid())
    fail(MUSTER_ERR_LOST, "the step that spawned this one has ended");
  links.set_peer(kHub, [this](View message) { stream_.write(wire::encode(message)); });
  links.send(kHub, Hello{origin_.world});
  hub.monitor().set_relatives({.has_any = true, .must_join = origin_.order.is_from_mpi()});
  hub.nodes().on_join([this](const step::Join &) {
    if (hub_.nodes().complete())
      links_.send(kHub, Started{hub_.nodes().step(), hub_.nodes().roster()});
  });
  links.on<End>([this](NodeId, const End &end) { hub_.monitor().end(end.exit_code, ""); });

  for (const Method method : {Method::publish_name, Method::lookup_name, Method::unpublish_name,
                              Method::await_name, Method::spawn, Method::await_world,
                              Method::describe_world, Method::world_get, Method::world_barrier}) {
    hub.rpc().on(method, [this](step::RpcServer::Caller caller, const step::RpcRequest &request) {
      if (!stream_.is_open()) throw Exception(step::hub_gone_error());
      forward(caller, {request.method, request.key, request.value});
    });
  }
  hub.rpc().on(Method::cancel, [this](step::RpcServer::Caller caller, const step::RpcRequest &) {
    if (forwarded_.contains(caller))
      client_.cancel(forwarded_.at(caller), {MUSTER_ERR_LOST, "it was cancelled"});
  });
  hub.rpc().on(Method::pmix_get,
               [this](step::RpcServer::Caller caller, const step::RpcRequest &request) {
                 get_values(caller, request.key);
               });
}

void Member::on_progress() {
  while (const auto message = wire::peek_frame(stream_.input(), limits::kMessage)) {
    const Bytes copy(*message);
    stream_.consume(wire::kFrameHeader + copy.size());
    links_.receive(kHub, copy);
  }
}

int Member::finish() {
  if (hub_.monitor().has_seen_every_exit()) links_.send(kHub, End{0});
  return 0;
}

}  // namespace muster::spawn
