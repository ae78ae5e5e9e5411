// Fails an MPI_Comm_accept when a program of another step has tried its port.
//
// An accept on a part of the step may yet be met by another part, so it has to wait. Meanwhile its
// hub listens on a local socket that is named after the port. The hub of a step whose connect is
// refused connects to that name. Only a hub on the same host is reached.
#pragma once

#include "io/listener.hpp"
#include "step/rpc.hpp"

namespace muster::pmix {

class PortListeners : NonCopyable {
 public:
  PortListeners(io::Loop &loop, step::Transport &transport, step::RpcServer &rpc);

 private:
  struct Accept {
    step::RpcServer::Caller caller;
    std::unique_ptr<io::Listener> listener;
  };

  void follow(step::RpcServer::Caller caller, const step::RpcRequest &request);
  void listen(step::RpcServer::Caller caller, const Bytes &name);

  io::Loop &loop_;
  step::RpcServer &rpc_;
  // By the name that the accept looks up.
  std::map<Bytes, Accept, std::less<>> accepts_;
};

}  // namespace muster::pmix
