#include "proto/pmix/hub_ports.hpp"

#include <unistd.h>

#include "proto/pmix/open_mpi_ports.hpp"
#include "util/log.hpp"
#include "util/socket.hpp"

namespace muster::pmix {
namespace {

std::string socket_for(View name) { return "muster-port/" + printable(name); }

}  // namespace

PortListeners::PortListeners(io::Loop &loop, step::Transport &transport, step::RpcServer &rpc)
    : loop_(loop), rpc_(rpc) {
  transport.on<step::RpcRequest>([this](NodeId from, const step::RpcRequest &request) {
    log_if_fails("listen at an MPI port", [&] { follow({from, request.id}, request); });
  });
  rpc.on(step::Method::refuse_port,
         [this](step::RpcServer::Caller caller, const step::RpcRequest &request) {
           try_connect_local(socket_for(request.key));
           rpc_.reply(caller);
         });
}

// An accept that has been met unpublishes the name.
void PortListeners::follow(step::RpcServer::Caller caller, const step::RpcRequest &request) {
  if (request.method == step::Method::await_name && is_connect_key(request.key)) {
    listen(caller, Bytes(request.key));
  } else if (request.method == step::Method::unpublish_name) {
    accepts_.erase(Bytes(request.key));
  } else if (request.method == step::Method::cancel) {
    std::erase_if(accepts_, [&](const auto &entry) { return entry.second.caller == caller; });
  }
}

void PortListeners::listen(step::RpcServer::Caller caller, const Bytes &name) {
  Fd socket = bind_local(socket_for(name));
  start_listening(socket);
  const auto on_connection = [this, name](const Fd &connection) {
    if (peer_credentials(connection).uid != ::geteuid()) return;
    Accept accept = std::move(accepts_.extract(name).mapped());
    rpc_.reply(accept.caller, {}, other_step_error("accept"));
    loop_.retire(std::move(accept.listener));
  };
  accepts_[name] = {caller, std::make_unique<io::Listener>(loop_, std::move(socket), on_connection,
                                                           [](const Error &) {})};
}

}  // namespace muster::pmix
