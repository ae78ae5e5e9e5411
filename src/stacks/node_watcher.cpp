#include "stacks/node_watcher.hpp"

#include "util/breakpoint.hpp"
#include "util/proc.hpp"
#include "util/timeouts.hpp"

namespace muster::stacks {

Watcher::Watcher(io::Loop &loop, core::Node &node, Sampler &sampler, const Settings &settings)
    : loop_(loop), node_(node), sampler_(sampler), is_quiet_(!settings.watch) {
  node.transport().on<health::Watch>([this](NodeId, const health::Watch &watch) {
    pause_ = std::min(
        pause_, watch.is_after_failure ? timeouts::kLookAfterSignal : timeouts::kLookAfterLeaving);
    is_quiet_ = is_quiet_ && !watch.is_after_failure;
    schedule({});
  });
  if (!settings.watch || (!settings.warn && !settings.timeout)) return;
  const Duration limit =
      std::min(settings.warn.value_or(Duration::max()), settings.timeout.value_or(Duration::max()));
  pause_ = std::clamp(limit / 3, timeouts::kCheckSuspects, timeouts::kLongestLookPause);
  schedule(pause_);
}

void Watcher::schedule(Duration delay) {
  timer_ = loop_.after(delay, [this] { tick(); });
}

// Checking a suspect costs far less than a look, and a healthy job has none left after one check.
void Watcher::tick() {
  drop_those_that_moved();
  const auto proven =
      static_cast<size_t>(std::count_if(suspects_.begin(), suspects_.end(), [](const auto &entry) {
        return entry.second.wait != nullptr;
      }));
  if (proven < suspects_.size() || (proven < process_count_ && Clock::now() >= looked_at_ + pause_))
    return look();
  schedule(suspects_.empty()
               ? std::max(std::chrono::ceil<Duration>(looked_at_ + pause_ - Clock::now()),
                          timeouts::kCheckSuspects)
               : timeouts::kCheckSuspects);
}

void Watcher::look() {
  if (std::exchange(is_looking_, true)) return;
  sampler_.take(wire::stacks::Depth::call, [this](const auto &samples) {
    is_looking_ = false;
    looked_at_ = Clock::now();
    compare(samples);
    schedule(timeouts::kCheckSuspects);
  });
}

void Watcher::compare(const std::vector<wire::stacks::Sample> &samples) {
  drop_those_that_moved();
  std::map<pid_t, Suspect> earlier = std::exchange(suspects_, {});
  process_count_ = std::max<size_t>(samples.size(), 1);
  for (const wire::stacks::Sample &sample : samples) {
    if (!sample.stack.has_frames) {
      complain({str_format("cannot watch rank {}: {}", sample.process.rank, sample.stack.note),
                "no frames"});
    }
    if (sample.stack.call.empty() || sample.return_address == 0) continue;
    auto before = earlier.extract(sample.process.pid);
    if (!before || before.mapped().return_address != sample.return_address) {
      suspects_.emplace(sample.process.pid, suspect(sample));
      continue;
    }
    Suspect &proven = suspects_.insert(std::move(before)).position->second;
    if (proven.wait) continue;
    const RankSet rank = RankSet::of({&proven.rank, 1});
    // Each rank's wait has its own age. The hub merges them by call.
    proven.wait = node_.wait_registry().add(
        {.id = {kWorld, 0,
                health::prefixed(health::KeySpace::library,
                                 wire::encode(proven.rank) + proven.call)},
         .name = proven.call,
         .members = {},
         .waiting = rank,
         .kind = health::WaitKind::library},
        [](const Error &) {});
  }
}

void Watcher::complain(const step::Notice &notice) {
  if (!is_quiet_) node_.transport().send(kHub, notice);
}

Watcher::Suspect Watcher::suspect(const wire::stacks::Sample &sample) {
  const pid_t process = sample.process.pid;
  Fd breakpoint = count_first_arrival(process, sample.return_address);
  if (!breakpoint && errno != ESRCH) {
    complain({str_format("only waits that sleep can be watched, because the kernel refuses a "
                         "breakpoint ({}); it needs kernel.perf_event_paranoid=2 or less",
                         system_message(errno)),
              "no breakpoint"});
  }
  return {sample.process.rank,
          sample.stack.call,
          sample.return_address,
          std::move(breakpoint),
          proc::read_thread(process, "schedstat"),
          proc::Stat(process).cpu_time,
          Clock::now()};
}

// JAX computes and compiles in other threads, while the main thread waits.
bool Watcher::has_stayed(pid_t process, Suspect &suspect) {
  const proc::Stat stat(process);
  if (stat.state != 'S' && stat.state != 'R' && stat.state != 'D' && stat.state != 't')
    return false;
  const auto elapsed = Clock::now() - suspect.measured_at;
  if (suspect.call.starts_with("JAX") && elapsed >= timeouts::kCheckSuspects) {
    suspect.measured_at += elapsed;
    if ((stat.cpu_time - std::exchange(suspect.cpu_time, stat.cpu_time)) * 10 > elapsed)
      return false;
  }
  if (suspect.breakpoint) return !has_arrived(suspect.breakpoint);
  return stat.state == 'S' && !suspect.runs.empty() &&
         proc::read_thread(process, "schedstat") == suspect.runs;
}

void Watcher::drop_those_that_moved() {
  for (auto entry = suspects_.begin(); entry != suspects_.end();) {
    entry = has_stayed(entry->first, entry->second) ? std::next(entry) : suspects_.erase(entry);
  }
}

}  // namespace muster::stacks
