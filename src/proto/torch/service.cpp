#include "proto/torch/service.hpp"

#include <utility>

#include "util/timeouts.hpp"

namespace muster::torch {

namespace {

constexpr GroupId kTorchGroup = exchange::kFirstReservedGroup + 2;

}  // namespace

Service::Service(core::Node &node)
    : node_(node),
      transport_(node.transport()),
      cache_(node.identity().id, node.tree(), transport_) {}

void Service::join(Rank rank, Done done) {
  // The group is defined on first use, because most steps never use the store.
  if (!node_.allgather().is_defined(kTorchGroup)) {
    node_.duplicate_world(kTorchGroup);
    node_.allgather().name_rounds(kTorchGroup, "init_process_group");
  }
  Member &member = members_[rank];
  const bool enters = member.connections == 0 && member.joining.empty();
  if (enters) node_.allgather().check_room(kTorchGroup, rank);
  ++member.connections;
  node_.rank_table().initialized(rank, health::Library::torch);
  if (!enters && member.joining.empty()) return done({});
  member.joining.push_back(std::move(done));
  if (!enters) return;
  const uint64_t generation = node_.allgather().next_round(kTorchGroup, rank);
  node_.allgather().enter(kTorchGroup, rank, {wire::Operation::connect}, {},
                          [this, &member, generation](const exchange::RoundResult &outcome) {
                            if (!outcome.error()) cache_.begin_generation(generation);
                            for (const Done &joined : std::exchange(member.joining, {})) {
                              joined(outcome.error());
                            }
                          });
}

void Service::leave(Rank rank) {
  Member &member = members_.at(rank);
  if (--member.connections > 0) return;
  member.left_at = transport_.now();
  node_.rank_table().finalized(rank, health::Library::torch);
}

// The protocol has no finalize request, and many scripts never call destroy_process_group(). So
// only the exit status tells whether the rank has left the others waiting.
void Service::exited(Rank rank, std::optional<int> status) {
  const auto member = members_.find(rank);
  if (member == members_.end()) return;
  const std::optional<Time> left_at = member->second.left_at;
  const bool was_connected =
      member->second.connections > 0 ||
      (left_at && transport_.now() - *left_at < timeouts::kExitAfterTorchDisconnect);
  if (was_connected && status.value_or(0) != 0) {
    node_.rank_table().initialized(rank, health::Library::torch);
  } else {
    node_.rank_table().finalized(rank, health::Library::torch);
  }
}

void Service::report_refusal(Rank rank, const Error &error) {
  if (reported_.contains(rank)) return;
  reported_.add(rank);
  transport_.send(kHub,
                  step::Notice{str_format("the PyTorch store hangs up on rank {} on {}: {}", rank,
                                          printable(node_.identity().entry.host), error.message)});
}

}  // namespace muster::torch
