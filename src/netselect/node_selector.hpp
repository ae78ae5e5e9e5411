// A node's side of network selection. The master is rank 0's node, and
// netselect/hub_coordinator.hpp has the hub's side. The path of a selection:
//
// 1. On the master, start() sends the hub its Candidates, and opens a ProbeResponder if there is
//    more than one address to choose from.
// 2. The hub sends the other nodes a ProbeRequest. probe_all() probes each address, and report()
//    replies with those that are unreachable.
// 3. The hub's Coordinator::select() sends every node the Selection.
// 4. conclude() picks the node's own address on the selected network, and an interface for NCCL or
//    Gloo if the library's own choice is unreachable.
#pragma once

#include <map>

#include "netselect/interfaces.hpp"
#include "netselect/probe.hpp"
#include "step/transport.hpp"

namespace muster::netselect {

// The result of network selection for one node.
struct NodeNetwork {
  Selection selection;
  std::string host;
  // For NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME. Each is empty unless the address that the
  // library would choose is unreachable.
  std::string nccl_interface{};
  std::string gloo_interface{};
};

class Selector : NonCopyable {
 public:
  Selector(io::Loop &loop, step::Transport &transport, const wire::launch::AgentConfig &config,
           const Settings &settings, const std::string &towards_srun);

  // `ports` is used only on the master. Returns the result if the node need not wait for the hub's
  // Selection.
  std::optional<NodeNetwork> start(MasterPorts ports);

  // The node's address, if it has only one, which is then the result of any selection.
  std::optional<std::string> only_host() const;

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
  // The route to each address in the latest ProbeRequest, with the source address that the kernel's
  // routing table chooses.
  std::vector<Path> routes_;
  std::map<Path, Probe> probes_;
};

}  // namespace muster::netselect
