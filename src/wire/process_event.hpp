// A message from Linux's process connector. <linux/cn_proc.h> declares the same, but has moved its
// constants between releases.
#pragma once

#include <linux/netlink.h>
#include <sys/stat.h>

#include <array>
#include <cstdint>

namespace muster::wire {

// The kernel calls a thread's id `pid`, and a process's `tgid`.
struct ProcessEvent {
  static constexpr uint32_t kFork = 1;
  static constexpr uint32_t kExit = 1U << 31;

  struct Fork {
    int32_t parent_pid, parent_tgid, pid, tgid;
  };
  struct Exit {
    int32_t pid, tgid, status, signal;
  };

  nlmsghdr header;
  std::array<uint32_t, 5> connector_header;
  uint32_t what;
  std::array<uint32_t, 3> cpu_and_time;
  union {
    Fork fork;
    Exit exit;
  };

  // The events' ids are those of the initial pid namespace, whose inode number is fixed.
  static bool uses_our_pids() {
    constexpr ino_t kInitial = 0xeffffffc;
    struct stat own {};
    return ::stat("/proc/self/ns/pid", &own) == 0 && own.st_ino == kInitial;
  }
};

}  // namespace muster::wire
