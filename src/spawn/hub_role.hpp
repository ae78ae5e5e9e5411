// A hub's part in its family: Family for world 0, and Member for a spawned world.
#pragma once

#include "core/hub.hpp"
#include "overlay/hub_links.hpp"
#include "spawn/messages.hpp"

namespace muster::spawn {

class Role : NonCopyable {
 public:
  Role(overlay::HubLinks &links, core::Hub &hub);
  virtual ~Role() = default;

  // This step has a verdict.
  virtual void on_verdict(int exit_code) = 0;
  // The launcher has finished this step. Returns the highest exit code of the spawned steps, if
  // this hub has started any.
  virtual int finish() = 0;
  virtual void add_to(wire::status::Step &status) const = 0;

 protected:
  // Answers the caller with whatever answers this call.
  void forward(step::RpcServer::Caller caller, const step::RpcClient::Call &call);
  // Asks a rank of this step for its PMIx values. `key` is that of the RPC pmix_get.
  void get_values(step::RpcServer::Caller caller, View key);

  overlay::HubLinks &links_;
  core::Hub &hub_;
  step::RpcClient client_{links_};
  std::map<step::RpcServer::Caller, step::RpcClient::CallId> forwarded_;
};

}  // namespace muster::spawn
