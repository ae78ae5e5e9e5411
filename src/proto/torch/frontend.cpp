#include "proto/torch/frontend.hpp"

#include "proto/torch/server.hpp"

namespace muster::agent {

TorchDoors::TorchDoors(io::Loop &loop, core::Node &node, core::Transport &transport,
                       bool replaces_torch_server)
    : node_(node),
      transport_(transport),
      replaces_torch_server_(replaces_torch_server),
      living_(node.identity().entry.ranks.size()) {
  if (replaces_torch_server) {
    for (const Rank rank : node.identity().entry.ranks.list()) open(loop, rank);
  } else {
    open(loop, std::nullopt);
  }
}

void TorchDoors::open(io::Loop &loop, std::optional<Rank> rank) {
  doors_.try_emplace(rank, loop, dialect::torch::kLongestRequest,
                     [this, rank](dialect::Caller &caller) {
                       if (!service_) service_.emplace(node_, transport_);
                       return std::make_unique<dialect::torch::TcpStore>(*service_, caller, rank);
                     });
}

void TorchDoors::add_variables(wire::local::Variables &variables, Rank rank) const {
  using Action = wire::local::Variable::Action;
  const std::string port =
      std::to_string(doors_.at(replaces_torch_server_ ? std::optional(rank) : std::nullopt).port());
  variables.push_back({Action::set, "MUSTER_TORCH_STORE_PORT", port});
  if (!replaces_torch_server_) return;
  variables.insert(variables.end(), {{Action::set_if_absent, "MASTER_ADDR", "127.0.0.1"},
                                     {Action::set_if_absent, "MASTER_PORT", port},
                                     // Rank 0 then starts no server.
                                     {Action::set, "TORCHELASTIC_USE_AGENT_STORE", "True"},
                                     // With that, releases up to 2.3 insist on this.
                                     {Action::set_if_absent, "TORCHELASTIC_RESTART_COUNT", "0"}});
}

void TorchDoors::exited(Rank rank, std::optional<int> status) {
  if (node_.rank_table().has_exited(rank)) return;
  --living_;
  if (!service_) return;
  // A set has no reply, so the last task's may be unread, and the agent is about to leave.
  if (living_ == 0) {
    for (auto &[owner, door] : doors_) door.catch_up();
  }
  service_->exited(rank, status);
}

}  // namespace muster::agent
