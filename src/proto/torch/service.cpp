#include "proto/torch/service.hpp"

#include <utility>

#include "util/timeouts.hpp"

namespace muster::dialect::torch {
namespace {

using wire::step::kTorchGroup;

}  // namespace

Service::Service(core::Node &node, core::Transport &transport)
    : node_(node), transport_(transport) {
  node.duplicate_world(kTorchGroup, "init_process_group");
}

void Service::join(Rank rank, Done done) {
  Member &member = members_[rank];
  const bool enters = member.connections == 0 && member.joining.empty();
  if (enters) node_.allgather().check_room(kTorchGroup, rank);
  ++member.connections;
  node_.rank_table().initialized(rank, core::Library::torch);
  if (!enters && member.joining.empty()) return done({});
  member.joining.push_back(std::move(done));
  if (!enters) return;
  const uint64_t generation = node_.allgather().next_round(kTorchGroup, rank);
  node_.allgather().enter(kTorchGroup, rank, {wire::Operation::connect}, {},
                          [this, &member, generation](const core::RoundResult &outcome) {
                            if (!outcome.error()) node_.torch().begin_generation(generation);
                            for (const Done &joined : std::exchange(member.joining, {})) {
                              joined(outcome.error());
                            }
                          });
}

void Service::leave(Rank rank) {
  Member &member = members_.at(rank);
  if (--member.connections > 0) return;
  member.left_at = transport_.now();
  node_.rank_table().finalized(rank, core::Library::torch);
}

// The protocol has no farewell, and many scripts never call destroy_process_group(). So only the
// exit status tells whether the rank has left the others waiting.
void Service::exited(Rank rank, std::optional<int> status) {
  const auto member = members_.find(rank);
  if (member == members_.end()) return;
  const std::optional<Time> left_at = member->second.left_at;
  const bool was_there =
      member->second.connections > 0 ||
      (left_at && transport_.now() - *left_at < timeouts::kExitAfterTorchDisconnect);
  if (was_there && status.value_or(0) != 0) {
    node_.rank_table().initialized(rank, core::Library::torch);
  } else {
    node_.rank_table().finalized(rank, core::Library::torch);
  }
}

void Service::report_refusal(Rank rank, const Error &error) {
  if (reported_.contains(rank)) return;
  reported_.add(rank);
  transport_.send(
      kHub, wire::step::Notice{str_format("the PyTorch store hangs up on rank {} on {}: {}", rank,
                                          printable(node_.identity().entry.host), error.message)});
}

}  // namespace muster::dialect::torch
