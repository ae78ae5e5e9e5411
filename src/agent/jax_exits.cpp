#include "agent/jax_exits.hpp"

#include "util/proc.hpp"

namespace muster::agent {

void JaxExits::follow(Rank rank, pid_t process, std::weak_ptr<health::RankTable::Program> program) {
  followed_[process] = {rank, std::move(program)};
}

void JaxExits::check() {
  std::erase_if(followed_, [](const auto &entry) { return entry.second.program.expired(); });
  const Time now = Clock::now();
  RankSet asleep;
  for (auto &[process, followed] : followed_) {
    if (Bytes runs = proc::read_thread(process, "schedstat"); runs != followed.runs) {
      followed = {followed.rank, followed.program, followed.look_after, std::move(runs), now};
    } else if (now - followed.asleep_since >= followed.look_after &&
               !std::exchange(followed.has_been_looked_at, true)) {
      followed.look_after = std::min(2 * followed.look_after, timeouts::kLongestJaxSleep);
      asleep.add(followed.rank);
    }
  }
  if (asleep.empty()) return;
  sampler_.take(wire::stacks::Depth::call, asleep,
                [this](const auto &samples) { report(samples); });
}

void JaxExits::report(const std::vector<wire::stacks::Sample> &samples) {
  using wire::stacks::JaxExit;
  for (const wire::stacks::Sample &sample : samples) {
    if (sample.jax_exit == JaxExit::none) continue;
    const auto entry = followed_.extract(sample.process.pid);
    const auto program = entry ? entry.mapped().program.lock() : nullptr;
    if (!program) continue;
    program->end_script(entry.mapped().asleep_since, sample.jax_exit == JaxExit::raised);
  }
}

}  // namespace muster::agent
