// The loopback ports on which the node's tasks reach PyTorch's store. muster's own client sends its
// rank, so one port serves all ranks. torch's client does not, so replacing torch's server takes
// one port for each rank.
#pragma once

#include "io/server.hpp"
#include "proto/torch/service.hpp"
#include "wire/local.hpp"

namespace muster::torch {

class Frontend : NonCopyable {
 public:
  Frontend(io::Loop &loop, core::Node &node, bool replaces_torch_server);

  void add_variables(wire::local::Variables &variables, Rank rank) const;
  // Call before core::Node::exited().
  void exited(Rank rank);
  bool has_been_used() const { return service_.has_members(); }

 private:
  void open(io::Loop &loop, std::optional<Rank> rank);

  core::Node &node_;
  bool replaces_torch_server_;
  size_t living_;
  Service service_{node_};
  std::map<std::optional<Rank>, io::Server> servers_;
};

}  // namespace muster::torch
