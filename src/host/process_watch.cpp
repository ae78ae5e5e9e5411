#include "host/process_watch.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "process/spawn.hpp"
#include "util/proc.hpp"
#include "util/text.hpp"
#include "util/timeouts.hpp"
#include "wire/process_event.hpp"

namespace muster::host {
namespace {

// Linux's struct pidfd_info, which has the exit status from 6.15 on.
struct PidfdInfo {
  uint64_t mask;
  uint64_t cgroup;
  std::array<uint32_t, 11> ids;
  int32_t status;
};
constexpr uint64_t kHasExitStatus = 1 << 3;

// /proc has the status from the start of the exit until the parent has reaped the process.
std::optional<int> status_in_proc(View stat) {
  constexpr size_t kFlags = 6;
  constexpr size_t kExitStatus = 49;
  constexpr uint32_t kIsExiting = 4;
  const std::vector<View> fields = split(stat.substr(stat.rfind(')') + 1), " \n");
  const bool is_exiting = fields.size() > kExitStatus &&
                          (parse_number<uint32_t>(fields[kFlags]).value_or(0) & kIsExiting) != 0;
  return is_exiting ? parse_number<int>(fields[kExitStatus]) : std::nullopt;
}

std::optional<int> status_in_pidfd(const Fd &handle) {
  PidfdInfo info{kHasExitStatus, 0, {}, 0};
  const bool tells = ::ioctl(handle.get(), _IOWR(0xff, 11, PidfdInfo), &info) == 0 &&
                     (info.mask & kHasExitStatus) != 0;
  return tells ? std::optional(info.status) : std::nullopt;
}

}  // namespace

class ProcessWatcher::Watched : public health::Process {
 public:
  Watched(ProcessWatcher &owner, pid_t pid, Fd handle, std::function<void()> on_end)
      : owner_(owner),
        entry_(owner.watched_.emplace(pid, this)),
        handle_(std::move(handle)),
        on_end_(std::move(on_end)),
        awaits_event_(owner.events_watch_.has_value()) {
    watch_.want(true, false);
  }

  ~Watched() override {
    owner_.watched_.erase(entry_);
    if (owner_.events_watch_) owner_.events_watch_->want(!owner_.watched_.empty(), false);
  }

  std::optional<End> end() const override {
    const bool has_ended = wait_ready(handle_.get(), POLLIN, Duration::zero());
    const Bytes stat = proc::read(entry_->first, "stat");
    const std::optional<int> in_proc = status_in_proc(stat);
    if (!in_proc && !has_ended && !stat.empty()) return std::nullopt;
    owner_.read_exit_events();
    if (!status_) status_ = in_proc ? in_proc : status_in_pidfd(handle_);
    return !status_ && awaits_event_ ? std::nullopt : std::optional(End{status_});
  }

  void event_came(int status) {
    if (status_) return;
    status_ = status;
    if (timer_) report_after({});
  }

 private:
  // The kernel sends the event only after it has made the pidfd readable.
  void ended() {
    watch_.want(false, false);
    end() ? std::function{on_end_}() : report_after(timeouts::kExitEvent);
  }

  void report_after(Duration time) {
    timer_ = owner_.loop_.after(time, [this] {
      timer_.reset();
      awaits_event_ = false;
      std::function{on_end_}();
    });
  }

  ProcessWatcher &owner_;
  std::multimap<pid_t, Watched *>::iterator entry_;
  Fd handle_;
  std::function<void()> on_end_;
  bool awaits_event_;
  mutable std::optional<int> status_;
  io::Watch watch_{owner_.loop_, handle_.get(), [this] { ended(); }};
  Timer timer_;
};

ProcessWatcher::ProcessWatcher(io::Loop &loop, Fd exit_events) : loop_(loop) {
  if (!exit_events || !wire::ProcessEvent::uses_our_pids()) return;
  exit_events_ = std::move(exit_events);
  events_watch_.emplace(loop, exit_events_.get(), [this] { read_exit_events(); });
}

// Events are left unread while no process is watched. They are read first here, as they may be of
// an earlier process with this id, and may have filled the socket.
std::unique_ptr<health::Process> ProcessWatcher::watch(pid_t pid, std::function<void()> on_end) {
  read_exit_events();
  Fd handle = process::open_process(pid);
  if (!handle) return nullptr;
  if (events_watch_) events_watch_->want(true, false);
  return std::make_unique<Watched>(*this, pid, std::move(handle), std::move(on_end));
}

void ProcessWatcher::read_exit_events() {
  for (wire::ProcessEvent event{}; exit_events_;) {
    if (::recv(exit_events_.get(), &event, sizeof event, 0) < 0) {
      if (errno == ENOBUFS) continue;
      return;
    }
    const auto [first, last] = watched_.equal_range(event.exit.pid);
    for (auto entry = first; entry != last; ++entry) entry->second->event_came(event.exit.status);
  }
}

}  // namespace muster::host
