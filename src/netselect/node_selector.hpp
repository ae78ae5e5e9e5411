// A node's side of the survey: see netselect/hub_coordinator.hpp. The anchor keeps a beacon, and
// the other nodes probe it. From the outcome, each works out its own address, and whether NCCL and
// Gloo need help.
#pragma once

#include <map>

#include "netselect/interfaces.hpp"
#include "netselect/probe.hpp"
#include "step/transport.hpp"

namespace muster::netselect {

// Where the node stands.
struct NodeNetwork {
  Selection selection;
  std::string host;
  // Each is empty unless the library's own choice cannot be reached.
  std::string nccl_interface{};
  std::string gloo_interface{};
};

class Selector : NonCopyable {
 public:
  Selector(io::Loop &loop, step::Transport &transport, const wire::launch::AgentConfig &config,
           const Settings &settings, const std::string &towards_srun);

  // `ports` matter on the anchor only. Returns the bearings if they need no word from the hub.
  std::optional<NodeNetwork> start(MasterPorts ports);

  void probe_all(const ProbeRequest &probe_all);
  NodeNetwork conclude(const Selection &selection);

 private:
  struct Path {
    std::string source;
    std::string target;

    bool operator<(const Path &other) const {
      return std::tie(source, target) < std::tie(other.source, other.target);
    }
  };

  void probe(const Path &path, uint16_t port);
  void report();
  bool has_reached(const Path &path) const;
  bool is_reachable(const std::string &address, const std::string &masters_address,
                    const Selection &selection) const;

  io::Loop &loop_;
  step::Transport &transport_;
  const wire::launch::AgentConfig &config_;
  const Settings &settings_;
  Interfaces interfaces_;
  std::optional<ProbeResponder> responder_;
  // To each of the anchor's addresses that was asked about, as the routing table has it.
  std::vector<Path> routes_;
  std::map<Path, Probe> probes_;
};

}  // namespace muster::netselect
