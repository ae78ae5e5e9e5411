#include "util/breakpoint.hpp"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace muster {

Fd count_first_arrival(pid_t thread, uint64_t address) {
  perf_event_attr event{};
  event.type = PERF_TYPE_BREAKPOINT;
  event.size = sizeof event;
  event.bp_type = HW_BREAKPOINT_X;
  event.bp_addr = address;
#ifdef __aarch64__
  event.bp_len = HW_BREAKPOINT_LEN_4;
#else
  event.bp_len = sizeof(long);
#endif
  event.sample_period = 1;
  event.disabled = event.exclude_kernel = event.exclude_hv = 1;
  Fd counter(static_cast<int>(
      ::syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  return counter && ::ioctl(counter.get(), PERF_EVENT_IOC_REFRESH, 1) == 0 ? std::move(counter)
                                                                           : Fd();
}

bool has_arrived(const Fd &counter) {
  uint64_t count = 0;
  return ::read(counter.get(), &count, sizeof count) != sizeof count || count > 0;
}

}  // namespace muster
