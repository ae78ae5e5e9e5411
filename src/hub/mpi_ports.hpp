// Fails an MPI_Comm_accept when a program of another step has tried its port. An accept on a part
// of the step may yet be met by another part, so until then it has to wait. The path of a refusal:
//
// 1. The other step's agent refuses the connect, and tells its own hub.
// 2. That hub runs `muster status --tried-port`, which finds this step by the port's name, and
//    reaches it on any host as `muster status` does.
// 3. was_tried() fails the accept, or the next one on that port.
#pragma once

#include <set>

#include "step/rpc.hpp"
#include "util/fd.hpp"

namespace muster::hub {

class MpiPorts : NonCopyable {
 public:
  MpiPorts(step::Transport &transport, step::RpcServer &rpc);

  // `key` is what the connect would have published.
  void was_tried(View key);
  // Waits briefly until the other steps are told, since the job may end with this step.
  void finish() const;

 private:
  void follow(step::RpcServer::Caller caller, const step::RpcRequest &request);
  void tell_owner(View key);
  void fail_if_tried(const Bytes &name);

  step::RpcServer &rpc_;
  // Both by the name that the accept looks up.
  std::map<Bytes, step::RpcServer::Caller> accepts_;
  std::set<Bytes> tried_;
  // For each key whose owner is told, a socket that closes when that is done.
  std::map<Bytes, Fd> commands_;
};

}  // namespace muster::hub
