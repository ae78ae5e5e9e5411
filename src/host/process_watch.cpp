#include "host/process_watch.hpp"

#include <poll.h>
#include <sys/ioctl.h>

#include "process/spawn.hpp"
#include "util/text.hpp"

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

class ProcessWatch : public health::Process {
 public:
  ProcessWatch(io::Loop &loop, pid_t pid, Fd handle, std::function<void()> on_end)
      : pid_(pid),
        handle_(std::move(handle)),
        watch_(loop, handle_.get(), [this, on_end = std::move(on_end)] {
          watch_.want(false, false);
          std::function{on_end}();
        }) {
    watch_.want(true, false);
  }

  // /proc has the status from the start of the exit until the parent has reaped the process.
  std::optional<End> end() const override {
    constexpr size_t kFlags = 6;
    constexpr size_t kExitStatus = 49;
    constexpr uint32_t kIsExiting = 4;
    const bool has_ended = wait_ready(handle_.get(), POLLIN, Duration::zero());
    const Bytes stat = read_file_or_nothing(str_format("/proc/{}/stat", pid_));
    const std::vector<View> fields = split(View(stat).substr(stat.rfind(')') + 1), " \n");
    if (fields.size() > kExitStatus &&
        (parse_number<uint32_t>(fields[kFlags]).value_or(0) & kIsExiting) != 0) {
      return End{parse_number<int>(fields[kExitStatus])};
    }
    if (!has_ended && !stat.empty()) return std::nullopt;
    PidfdInfo info{kHasExitStatus, 0, {}, 0};
    const bool tells = ::ioctl(handle_.get(), _IOWR(0xff, 11, PidfdInfo), &info) == 0 &&
                       (info.mask & kHasExitStatus) != 0;
    return End{tells ? std::optional(info.status) : std::nullopt};
  }

 private:
  pid_t pid_;
  Fd handle_;
  io::Watch watch_;
};

}  // namespace

std::unique_ptr<health::Process> watch_process(io::Loop &loop, pid_t pid,
                                               std::function<void()> on_end) {
  Fd handle = process::open_process(pid);
  if (!handle) return nullptr;
  return std::make_unique<ProcessWatch>(loop, pid, std::move(handle), std::move(on_end));
}

}  // namespace muster::host
