// Starts the hub, an agent or a helper program, isolated from its launcher. The daemon has every
// signal blocked, so that it survives signals meant for the tasks. It has no environment, and only
// the descriptors that it is given.
#pragma once

#include <sys/types.h>

#include "util/fd.hpp"

namespace muster::process {

struct User {
  uid_t uid;
  gid_t gid;
  std::vector<gid_t> groups;
};

struct Daemon {
  // A file in muster's libexec folder.
  View program;
  Bytes config;
  int input = -1;
  int listener = -1;
  int control = -1;
  int exit_events = -1;
  bool keeps_output = false;
  // Makes the daemon a child of the caller's parent, not of the caller.
  bool as_sibling = false;
  // For a caller that is root.
  std::optional<User> user{};
};

// Of a file in muster's libexec folder.
std::string path_of(View daemon);
std::string path_of_command();

pid_t spawn(const Daemon &daemon);

// Waits for a child, and returns its status.
int reap(pid_t pid);

// A pidfd, which unlike a pid can never refer to another process. Empty, with errno set, if the
// process is gone or the kernel is older than 5.3.
Fd open_process(pid_t pid);

}  // namespace muster::process
