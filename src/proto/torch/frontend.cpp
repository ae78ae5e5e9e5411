#include "proto/torch/frontend.hpp"

#include "proto/torch/server.hpp"

namespace muster::torch {

Frontend::Frontend(io::Loop &loop, core::Node &node, bool replaces_torch_server)
    : node_(node),
      replaces_torch_server_(replaces_torch_server),
      living_(node.identity().entry.ranks.size()) {
  if (replaces_torch_server) {
    for (const Rank rank : node.identity().entry.ranks.list()) open(loop, rank);
  } else {
    open(loop, std::nullopt);
  }
}

void Frontend::open(io::Loop &loop, std::optional<Rank> rank) {
  servers_.try_emplace(rank, loop, io::Server::Options{"PyTorch", kLongestRequest},
                       [this, rank](io::Client &client) {
                         return std::make_unique<TcpStore>(service_, client, rank);
                       });
}

void Frontend::add_variables(wire::local::Variables &variables, Rank rank) const {
  using Action = wire::local::Variable::Action;
  const std::string port = std::to_string(
      servers_.at(replaces_torch_server_ ? std::optional(rank) : std::nullopt).port());
  variables.push_back({Action::set, "MUSTER_TORCH_STORE_PORT", port});
  if (!replaces_torch_server_) return;
  variables.insert(variables.end(), {{Action::set_if_absent, "MASTER_ADDR", "127.0.0.1"},
                                     {Action::set_if_absent, "MASTER_PORT", port},
                                     // Rank 0 then starts no server.
                                     {Action::set, "TORCHELASTIC_USE_AGENT_STORE", "True"},
                                     // With TORCHELASTIC_USE_AGENT_STORE, PyTorch up to 2.3
                                     // requires this variable.
                                     {Action::set_if_absent, "TORCHELASTIC_RESTART_COUNT", "0"}});
}

void Frontend::exited(Rank rank) {
  if (node_.rank_table().has_exited(rank)) return;
  --living_;
  // A set has no reply, so the last task's sets may still be unread. Serve them before the agent
  // leaves.
  if (living_ == 0) {
    for (auto &[owner, server] : servers_) server.serve_pending();
  }
}

}  // namespace muster::torch
