// The other end of spawn(): what each of muster's daemons does on starting.
#pragma once

#include "util/fd.hpp"
#include "wire/launch.hpp"

namespace muster::launch {

// Raises the descriptor limit, and returns the bytes of the brief that the launcher left.
// Throws if no launcher did, or if its version is too far from this one.
Bytes start_daemon(View name);

// The whole of a daemon's main().
template <class Brief, class Run>
int run_daemon(View name, Run run) {
  const Error error = catch_error([&] { run(wire::decode<Brief>(start_daemon(name))); });
  if (error) print_message(error.message);
  return error ? 1 : 0;
}

}  // namespace muster::launch
