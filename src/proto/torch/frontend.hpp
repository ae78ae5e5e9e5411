// Where the node's tasks reach PyTorch's store. muster's own client says which rank it is, so one
// door does for all. torch's does not, so to stand in for its server takes a door for each rank.
#pragma once

#include "io/server.hpp"
#include "proto/torch/service.hpp"
#include "wire/local.hpp"

namespace muster::agent {

class TorchDoors : NonCopyable {
 public:
  TorchDoors(io::Loop &loop, core::Node &node, core::Transport &transport,
             bool replaces_torch_server);

  void add_variables(wire::local::Variables &variables, Rank rank) const;
  // Before the node hears of it.
  void exited(Rank rank, std::optional<int> status);

 private:
  void open(io::Loop &loop, std::optional<Rank> rank);

  core::Node &node_;
  core::Transport &transport_;
  bool replaces_torch_server_;
  size_t living_;
  // Most steps never need it.
  std::optional<dialect::torch::Service> service_;
  std::map<std::optional<Rank>, Door> doors_;
};

}  // namespace muster::agent
