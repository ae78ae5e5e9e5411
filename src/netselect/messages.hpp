// The messages of network selection. The master is rank 0's node.
#pragma once

#include "util/error.hpp"

namespace muster::netselect {

// The addresses that NCCL and Gloo would choose by themselves; empty if that is of no concern.
struct LibraryAddresses {
  std::string nccl{};
  std::string gloo{};

  static auto fields(auto &m) { return std::tie(m.nccl, m.gloo); }
};

// Reserved for the servers that rank 0 starts; 0 if not wanted.
struct MasterPorts {
  uint16_t torch = 0;
  uint16_t jax = 0;
  uint16_t paddle = 0;

  static auto fields(auto &m) { return std::tie(m.torch, m.jax, m.paddle); }
};

// From the anchor to the hub. `hosts` has the best first. With only one address there is nothing to
// find out, and no `beacon`.
struct Candidates {
  static constexpr uint8_t kType = 16;

  std::vector<std::string> hosts;
  LibraryAddresses library_addresses;
  uint16_t probe_port = 0;
  MasterPorts ports;

  static auto fields(auto &m) {
    return std::tie(m.hosts, m.library_addresses, m.probe_port, m.ports);
  }
};

// From the hub: try the anchor's beacon at each of these, if not done yet, and answer with
// ProbeResult.
struct ProbeRequest {
  static constexpr uint8_t kType = 17;

  std::vector<std::string> hosts;
  uint16_t probe_port = 0;

  static auto fields(auto &m) { return std::tie(m.hosts, m.probe_port); }
};

struct ProbeResult {
  static constexpr uint8_t kType = 18;

  std::vector<std::string> hosts;

  static auto fields(auto &m) { return std::tie(m.hosts); }
};

// From the hub, to every node: the outcome. `host` is the anchor's address for this step, `common`
// those of its addresses that no node missed, and `picks` where its NCCL and Gloo will listen.
struct Selection {
  static constexpr uint8_t kType = 19;

  Error error{};
  NodeId master = 0;
  std::string host{};
  std::vector<std::string> common{};
  LibraryAddresses library_addresses{};
  MasterPorts ports{};

  static auto fields(auto &m) {
    return std::tie(m.error, m.master, m.host, m.common, m.library_addresses, m.ports);
  }
};

}  // namespace muster::netselect
