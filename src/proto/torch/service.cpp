#include "proto/torch/service.hpp"

#include <utility>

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

void Service::leave(Rank rank) { --members_.at(rank).connections; }

void Service::report_refusal(Rank rank, const Error &error) {
  if (reported_.contains(rank)) return;
  reported_.add(rank);
  transport_.send(kHub,
                  step::Notice{str_format("the PyTorch store hangs up on rank {} on {}: {}", rank,
                                          printable(node_.identity().entry.host), error.message)});
}

}  // namespace muster::torch
