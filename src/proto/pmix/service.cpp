#include "proto/pmix/service.hpp"

#include "util/limits.hpp"

namespace muster::pmix {

Service::Service(core::Node &node, const Settings &settings)
    : node_(node),
      outlives_ranks_(settings.on_failure == Settings::OnFailure::carry_on),
      nspace_(namespace_of(node.identity().world_name())),
      store_(node.identity().entry.ranks) {
  node.transport().on<Event>([this](NodeId, const Event &event) { raise_locally(event); });
  node.transport().on<RanksLost>([this](NodeId, const RanksLost &lost) {
    for (const auto &[id, program] : programs_) {
      if (!lost.ranks.contains(program->rank())) program->on_ranks_lost(lost.ranks);
    }
  });
}

// ---- Programs ----

std::vector<uint64_t> Service::programs_of(Rank rank) const {
  std::vector<uint64_t> ids;
  for (const auto &[id, program] : programs_) {
    if (program->rank() == rank) ids.push_back(id);
  }
  return ids;
}

void Service::catch_up(Rank rank) {
  for (const uint64_t id : programs_of(rank)) {
    if (const auto program = programs_.find(id); program != programs_.end()) {
      program->second->catch_up();
    }
  }
}

uint64_t Service::connect(Program &program) {
  const Rank rank = program.rank();
  if (has_separate_worlds()) {
    if (programs_.size() >= limits::kConnections) {
      fail(MUSTER_ERR_LIMIT, "the task already runs {} PMIx programs", programs_.size());
    }
  } else {
    // The rank's last program may have ended a moment ago.
    catch_up(rank);
    if (!programs_of(rank).empty()) throw Exception(core::second_program_error());
  }
  programs_[++last_program_] = &program;
  return last_program_;
}

void Service::disconnect(uint64_t program, bool has_finalized) {
  const Rank rank = programs_.extract(program).mapped()->rank();
  if (has_finalized) return;
  collectives_.cancel_if([program](const auto &call) { return call.program == program; },
                         {MUSTER_ERR_LOST, "the client is gone"});
  report_lost(rank);
}

// A child that the program has forked can keep its connection open.
void Service::task_exited(Rank rank) {
  modex_.task_exited(rank);
  if (!programs_of(rank).empty()) report_lost(rank);
}

// ---- Job data ----

void Service::with_job_data(Rank rank, const std::function<void(const Error &)> &done) {
  if (job_data_) return done({});
  // The scan runs while the layout is on its way.
  node_.host().with_facts([](const core::Host::Facts &) {});
  node_.with_layout(rank, [this, done](const Error &error, const step::Layout *layout) {
    if (error) return done(error);
    node_.host().with_facts([this, done, layout](const core::Host::Facts &facts) {
      if (!job_data_) job_data_.emplace(node_.identity(), *layout, facts);
      done({});
    });
  });
}

uint64_t Service::new_context_id() {
  return context_ids_++ * node_.identity().node_count + node_.identity().id + 1;
}

// ---- Events ----

void Service::report_lost(Rank rank) {
  if (!outlives_ranks_ || has_separate_worlds()) return;
  node_.transport().send(kHub, RanksLost{RankSet::of({&rank, 1})});
}

// A client runs its own handlers for the events that it raises.
void Service::raise_locally(const Event &event) {
  for (const auto &[id, program] : programs_) {
    if (program->rank() != event.source) program->on_event(event);
  }
}

void Service::raise_everywhere(const Event &event) { node_.transport().send(kHub, event); }

}  // namespace muster::pmix
