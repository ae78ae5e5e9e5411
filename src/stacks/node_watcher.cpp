#include "stacks/node_watcher.hpp"

#include "util/breakpoint.hpp"
#include "util/timeouts.hpp"

namespace muster::stacks {
namespace {

constexpr int kLooksWithoutProof = 10;

}  // namespace

Watcher::Watcher(io::Loop &loop, core::Node &node, Sampler &sampler, const Settings &settings)
    : loop_(loop), node_(node), sampler_(sampler), is_quiet_(!settings.watch) {
  node.transport().on<health::Watch>([this](NodeId, const health::Watch &watch) {
    pause_ = std::min(
        pause_, watch.is_after_failure ? timeouts::kLookAfterSignal : timeouts::kLookAfterLeaving);
    is_quiet_ = is_quiet_ && !watch.is_after_failure;
    is_failure_suspected_ = true;
    looked_at_ = Clock::now() - pause_;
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
  size_t reported = 0;
  size_t proven = 0;
  for (const auto &[process, suspect] : suspects_) {
    reported += suspect.wait ? 1 : 0;
    proven += suspect.wait && !suspect.is_unproven ? 1 : 0;
  }
  const bool is_due = proven < process_count_ && Clock::now() >= looked_at_ + pause_;
  if (is_due || reported < suspects_.size()) return look(is_due);
  schedule(suspects_.empty()
               ? std::max(std::chrono::ceil<Duration>(looked_at_ + pause_ - Clock::now()),
                          timeouts::kCheckSuspects)
               : timeouts::kCheckSuspects);
}

void Watcher::look(bool is_regular) {
  if (std::exchange(is_looking_, true)) return;
  sampler_.take(wire::stacks::Depth::call, [this, is_regular](const auto &samples) {
    is_looking_ = false;
    if (is_regular) looked_at_ = Clock::now();
    compare(samples, is_regular);
    schedule(timeouts::kCheckSuspects);
  });
}

void Watcher::compare(const std::vector<wire::stacks::Sample> &samples, bool is_regular) {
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
    if (!before || before.mapped().return_address != sample.return_address ||
        (before.mapped().is_unproven && before.mapped().caller_state != sample.caller_state)) {
      if (is_regular) suspects_.emplace(sample.process.pid, suspect(sample));
      continue;
    }
    Suspect &same = suspects_.insert(std::move(before)).position->second;
    ++same.looks;
    if (!same.wait && (!same.is_unproven || same.looks >= kLooksWithoutProof))
      same.wait = report(same);
  }
}

// Each rank's wait has its own age. The hub merges them by call.
health::WaitHandle Watcher::report(const Suspect &suspect) {
  const Bytes key = wire::encode(suspect.rank) + suspect.call;
  return node_.wait_registry().add(
      {.id = {kWorld, 0, health::prefixed(health::KeySpace::library, key)},
       .name = suspect.call,
       .members = {},
       .waiting = RankSet::of({&suspect.rank, 1}),
       .kind = health::WaitKind::library},
      [](const Error &) {});
}

void Watcher::complain(const step::Notice &notice) {
  if (!is_quiet_) node_.transport().send(kHub, notice);
}

Watcher::Suspect Watcher::suspect(const wire::stacks::Sample &sample) {
  const pid_t process = sample.process.pid;
  Fd breakpoint = count_first_arrival(process, sample.return_address);
  if (!breakpoint && errno != ESRCH && !is_failure_suspected_) {
    complain({str_format("only waits that sleep can be watched, because the kernel refuses a "
                         "breakpoint ({}); it needs kernel.perf_event_paranoid=2 or less",
                         system_message(errno)),
              "no breakpoint"});
  }
  return {sample.process.rank,     sample.stack.call,     sample.return_address,
          sample.caller_state,     std::move(breakpoint), proc::read_thread(process, "schedstat"),
          proc::IdleMeter(process)};
}

Watcher::Evidence Watcher::check(pid_t process, Suspect &suspect) {
  const char state = proc::Stat(process).state;
  if (state != 'S' && state != 'R' && state != 'D' && state != 't') return Evidence::moved;
  // JAX computes and compiles in other threads, while the main thread waits.
  if (suspect.call.starts_with("JAX") && suspect.meter.was_idle(timeouts::kCheckSuspects) == false)
    return Evidence::moved;
  if (suspect.breakpoint)
    return has_arrived(suspect.breakpoint) ? Evidence::moved : Evidence::stayed;
  const bool has_slept = state == 'S' && !suspect.runs.empty() &&
                         proc::read_thread(process, "schedstat") == suspect.runs;
  return has_slept ? Evidence::stayed : Evidence::none;
}

void Watcher::drop_those_that_moved() {
  for (auto entry = suspects_.begin(); entry != suspects_.end();) {
    Suspect &suspect = entry->second;
    const Evidence evidence = check(entry->first, suspect);
    if (evidence == Evidence::none && !std::exchange(suspect.is_unproven, true)) {
      suspect.wait.reset();
      suspect.looks = 1;
    }
    // A Python loop, as around PyTorch, keeps its variables on the heap.
    const bool can_compare = is_failure_suspected_ && suspect.call.starts_with("MPI");
    const bool stays = evidence == Evidence::stayed || (evidence == Evidence::none && can_compare);
    entry = stays ? std::next(entry) : suspects_.erase(entry);
  }
}

}  // namespace muster::stacks
