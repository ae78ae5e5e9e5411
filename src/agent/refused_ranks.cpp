#include "agent/refused_ranks.hpp"

#include "util/timeouts.hpp"

namespace muster::agent {

RefusedRanks::RefusedRanks(io::Loop &loop, core::Node &node, stacks::Sampler &sampler,
                           const Framework &framework)
    : loop_(loop), node_(node), sampler_(sampler), framework_(framework) {}

void RefusedRanks::socket_closed(bool had_connected) {
  if (had_connected) return suspects_.clear();
  refused_at_ = Clock::now();
  add_suspects();
  check();
}

bool RefusedRanks::may_wait(Rank rank) const {
  const health::RankTable &table = node_.rank_table();
  return rank != 0 && !table.has_exited(rank) && table.state(rank) != health::RankState::active;
}

void RefusedRanks::check() {
  if (Clock::now() - refused_at_ > timeouts::kLongestConnectPause) suspects_.clear();
  std::vector<wire::stacks::Task> unexamined;
  for (auto next = suspects_.begin(); next != suspects_.end();) {
    auto &[process, suspect] = *next;
    bool stays = may_wait(suspect.rank);
    if (const auto is_idle = suspect.meter.was_idle(timeouts::kIdleWhileRefused)) {
      stays = stays && *is_idle;
      if (stays && !std::exchange(suspect.has_been_examined, true)) {
        stays = proc::read(process, "maps").find(framework_.library) != View::npos;
        if (stays) unexamined.push_back({suspect.rank, process, {process}});
      }
    }
    next = stays ? std::next(next) : suspects_.erase(next);
  }
  if (!unexamined.empty()) {
    sampler_.take(wire::stacks::Depth::call, std::move(unexamined),
                  [this](const auto &samples) { examine(samples); });
  }
  if (suspects_.empty()) return timer_.reset();
  timer_ = loop_.after(timeouts::kCheckSuspects, [this] { check(); });
}

void RefusedRanks::add_suspects() {
  for (const Rank rank : node_.identity().entry.ranks.list()) {
    const pid_t task = node_.host().task_process(rank);
    if (task == 0 || !may_wait(rank)) continue;
    for (const pid_t process : proc::tree(task)) {
      if (!suspects_.contains(process))
        suspects_.emplace(process, Suspect{rank, proc::IdleMeter(process)});
    }
  }
}

void RefusedRanks::examine(const std::vector<wire::stacks::Sample> &samples) {
  for (const wire::stacks::Sample &sample : samples) {
    const auto found = suspects_.find(sample.process.pid);
    if (found == suspects_.end() || found->second.wait) continue;
    if (sample.stack.has_frames && sample.stack.call.empty()) {
      suspects_.erase(found);
      continue;
    }
    const std::string name(framework_.start_up);
    found->second.wait = node_.wait_registry().add(
        {.id = {kWorld, 0, health::prefixed(health::KeySpace::server, name)},
         .name = name,
         .members = RankSet::below(1),
         .waiting = RankSet::of({&found->second.rank, 1}),
         .kind = health::WaitKind::connect},
        [](const Error &) {});
  }
}

}  // namespace muster::agent
