// The messages of network selection. The master is rank 0's node.
#pragma once

#include "util/error.hpp"

namespace muster::netselect {

// The addresses that NCCL and Gloo would choose by themselves; empty if muster need not check that
// library's choice.
struct LibraryAddresses {
  std::string nccl{};
  std::string gloo{};

  static auto fields(auto &m) { return std::tie(m.nccl, m.gloo); }
};

// Ports reserved for the servers that rank 0 starts; 0 if not needed.
struct MasterPorts {
  uint16_t torch = 0;
  uint16_t jax = 0;
  uint16_t paddle = 0;

  static auto fields(auto &m) { return std::tie(m.torch, m.jax, m.paddle); }
};

// From the master to the hub: its addresses, with the best first in `hosts`. With only one address
// there is nothing to probe, and `probe_port` is 0.
struct Candidates {
  static constexpr uint8_t kType = 16;
  static constexpr bool kIsUrgent = true;

  std::vector<std::string> hosts;
  LibraryAddresses library_addresses;
  uint16_t probe_port = 0;
  MasterPorts ports;

  static auto fields(auto &m) {
    return std::tie(m.hosts, m.library_addresses, m.probe_port, m.ports);
  }
};

// From the hub: probe the master at each of `hosts` that has not been probed yet, and reply with
// ProbeResult.
struct ProbeRequest {
  static constexpr uint8_t kType = 17;
  static constexpr bool kIsUrgent = true;

  std::vector<std::string> hosts;
  uint16_t probe_port = 0;

  static auto fields(auto &m) { return std::tie(m.hosts, m.probe_port); }
};

// To the hub: the addresses that the node could not reach.
struct ProbeResult {
  static constexpr uint8_t kType = 18;
  static constexpr bool kIsUrgent = true;

  std::vector<std::string> hosts;

  static auto fields(auto &m) { return std::tie(m.hosts); }
};

// From the hub to every node: the result. `host` is the master's address for this step. `common`
// has the master's addresses that no node failed to reach. `library_addresses` is where NCCL and
// Gloo will listen on the master.
struct Selection {
  static constexpr uint8_t kType = 19;
  static constexpr bool kIsUrgent = true;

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
