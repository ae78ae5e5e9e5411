// The other end of spawn(): what each of muster's daemons does on starting.
#pragma once

#include "util/fd.hpp"
#include "wire/launch.hpp"

namespace muster::process {

// Raises the descriptor limit, and returns the encoded configuration that the launcher left. Throws
// if no launcher started this process.
Bytes start_daemon(View name);

// The whole of a daemon's main(). `run` gets a configuration whose `versions` hold only the version
// agreed with the launcher.
template <class Config, class Run>
int run_daemon(View name, Run run) {
  const Error error = catch_error([&] {
    const Bytes encoded = start_daemon(name);
    const uint16_t version = wire::common_version(
        wire::launch::kVersions, name, wire::decode<wire::Versions>(encoded), "the plugin");
    auto config = wire::decode<Config>(encoded);
    config.versions = {version, version};
    run(std::move(config));
  });
  if (error) print_message(error.message);
  return error ? 1 : 0;
}

}  // namespace muster::process
