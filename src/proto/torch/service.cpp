#include "proto/torch/service.hpp"

#include <utility>

namespace muster::dialect::torch {
namespace {

using wire::step::kTorchGroup;

// Python closes its connections a while before its process ends.
constexpr Duration kExitAfterLeaving = std::chrono::seconds(2);

}  // namespace

Service::Service(core::Node &node, core::Outside &outside) : node_(node), outside_(outside) {
  node.define_twin_of_world(kTorchGroup, "init_process_group");
}

void Service::join(Rank rank, Done done) {
  Seat &seat = seats_[rank];
  const bool enters = seat.connections == 0 && seat.joining.empty();
  if (enters) node_.collectives().check_room(kTorchGroup, rank);
  ++seat.connections;
  node_.attendance().initialized(rank, core::Library::torch);
  if (!enters && seat.joining.empty()) return done({});
  seat.joining.push_back(std::move(done));
  if (!enters) return;
  const uint64_t era = node_.collectives().next_round(kTorchGroup, rank);
  node_.collectives().enter(kTorchGroup, rank, {wire::Operation::connect}, {},
                            [this, &seat, era](const core::Outcome &outcome) {
                              if (!outcome.fault()) node_.torch().begin_era(era);
                              for (const Done &joined : std::exchange(seat.joining, {})) {
                                joined(outcome.fault());
                              }
                            });
}

void Service::leave(Rank rank) {
  Seat &seat = seats_.at(rank);
  if (--seat.connections > 0) return;
  seat.left_at = outside_.now();
  node_.attendance().finalized(rank, core::Library::torch);
}

// The protocol has no farewell, and many scripts never call destroy_process_group(). So only the
// exit status tells whether the rank has left the others waiting.
void Service::exited(Rank rank, std::optional<int> status) {
  const auto seat = seats_.find(rank);
  if (seat == seats_.end()) return;
  const std::optional<Time> left_at = seat->second.left_at;
  const bool was_there =
      seat->second.connections > 0 || (left_at && outside_.now() - *left_at < kExitAfterLeaving);
  if (was_there && status.value_or(0) != 0) {
    node_.attendance().initialized(rank, core::Library::torch);
  } else {
    node_.attendance().finalized(rank, core::Library::torch);
  }
}

void Service::complain(Rank rank, const Fault &fault) {
  if (complained_.contains(rank)) return;
  complained_.add(rank);
  outside_.send(kHub,
                wire::step::Notice{sprint("the PyTorch store hangs up on rank {} on {}: {}", rank,
                                          printable(node_.identity().entry.host), fault.message)});
}

}  // namespace muster::dialect::torch
