// Between the hub of world 0 and those of spawned worlds. All run on one host, and talk over a
// local socket. They also exchange RPCs.
#pragma once

#include "wire/spawn.hpp"

namespace muster::spawn {

// A spawned hub's first message.
struct Hello {
  static constexpr uint8_t kType = 40;

  wire::spawn::WorldId world = 0;

  static auto fields(auto &m) { return std::tie(m.world); }
};

// All of the world's nodes have joined.
struct Started {
  static constexpr uint8_t kType = 41;

  std::string step;
  wire::Roster roster;

  static auto fields(auto &m) { return std::tie(m.step, m.roster); }
};

// Either way: the sender's step has failed, so the receiver's must end. With an exit code of 0,
// from a spawned hub: all of its tasks have ended by themselves.
struct End {
  static constexpr uint8_t kType = 42;

  int32_t exit_code = 0;

  static auto fields(auto &m) { return std::tie(m.exit_code); }
};

}  // namespace muster::spawn
