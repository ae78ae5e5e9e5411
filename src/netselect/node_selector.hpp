// A node's side of the survey: see netselect/hub_coordinator.hpp. The anchor keeps a beacon, and the other nodes
// probe it. From the outcome, each works out its own address, and whether NCCL and Gloo need help.
#pragma once

#include <map>

#include "netselect/probe.hpp"
#include "netselect/interfaces.hpp"
#include "step/transport.hpp"

namespace muster::agent {

// Where the node stands.
struct Bearings {
  wire::step::Meeting meeting;
  std::string host;
  // Each is empty unless the library's own choice cannot be reached.
  std::string nccl_interface{};
  std::string gloo_interface{};
};

class Scout : Pinned {
 public:
  Scout(io::Loop &loop, core::Outside &outside, const wire::launch::AgentBrief &brief,
        const Settings &settings, const std::string &towards_srun);

  // `ports` matter on the anchor only. Returns the bearings if they need no word from the hub.
  std::optional<Bearings> start(wire::step::MasterPorts ports);

  void seek(const wire::step::Seek &seek);
  Bearings conclude(const wire::step::Meeting &meeting);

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
  bool is_reachable(const std::string &pick, const std::string &anchors_pick,
                    const wire::step::Meeting &meeting) const;

  io::Loop &loop_;
  core::Outside &outside_;
  const wire::launch::AgentBrief &brief_;
  const Settings &settings_;
  Networks networks_;
  std::optional<Beacon> beacon_;
  // To each of the anchor's addresses that was asked about, as the routing table has it.
  std::vector<Path> routes_;
  std::map<Path, Probe> probes_;
};

}  // namespace muster::agent
