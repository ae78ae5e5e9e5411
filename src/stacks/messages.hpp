// Between the hub, which merges stacks, and the agents, which take them.
#pragma once

#include "wire/stacks.hpp"

namespace muster::stacks {

// From the hub. The agent answers with Taken.
struct Take {
  static constexpr uint8_t kType = 36;

  uint64_t serial = 0;
  wire::stacks::Depth depth = wire::stacks::Depth::summary;

  static auto fields(auto &m) { return std::tie(m.serial, m.depth); }
};

struct Taken {
  static constexpr uint8_t kType = 37;

  uint64_t serial = 0;
  std::vector<wire::stacks::Group> groups{};

  static auto fields(auto &m) { return std::tie(m.serial, m.groups); }
};

}  // namespace muster::stacks
