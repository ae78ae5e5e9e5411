#include "netselect/node_selector.hpp"

#include "netselect/hub_coordinator.hpp"

namespace muster::netselect {

Selector::Selector(io::Loop &loop, step::Transport &transport,
                   const wire::launch::AgentConfig &config, const Settings &settings,
                   const std::string &towards_srun)
    : loop_(loop),
      transport_(transport),
      config_(config),
      settings_(settings),
      interfaces_(config, settings, towards_srun) {}

std::optional<NodeNetwork> Selector::start(MasterPorts ports) {
  const std::vector<std::string> &hosts = interfaces_.hosts();
  if (!config_.entry.ranks.contains(0)) {
    if (hosts.size() > 1 || settings_.exports_torch()) return std::nullopt;
    return NodeNetwork{{}, hosts[0]};
  }

  Candidates candidates{hosts, interfaces_.library_addresses(), 0, ports};
  bool has_a_choice = hosts.size() > 1;
  for (std::string *address :
       {&candidates.library_addresses.nccl, &candidates.library_addresses.gloo}) {
    if (!leaves_the_node(*address)) address->clear();
    has_a_choice = has_a_choice || (!address->empty() && *address != hosts[0]);
  }
  if (config_.node_count > 1) {
    if (has_a_choice)
      candidates.probe_port = responder_.emplace(loop_, config_.secret, settings_.ports).port();
    transport_.send(kHub, candidates);
  }
  if (responder_) return std::nullopt;
  return conclude(selection_of(hosts[0], {hosts[0]}, config_.node, candidates));
}

std::optional<std::string> Selector::only_host() const {
  const std::vector<std::string> &hosts = interfaces_.hosts();
  return hosts.size() == 1 ? std::optional(hosts[0]) : std::nullopt;
}

void Selector::probe_all(const ProbeRequest &probe_all) {
  routes_.clear();
  for (const std::string &target : probe_all.hosts) {
    probe(routes_.emplace_back(Path{source_towards(target), target}), probe_all.probe_port);
  }
  // NCCL or Gloo may listen on an address that is not the source of any of those routes, so probe
  // from that address too.
  for (const std::string &address :
       {interfaces_.library_addresses().nccl, interfaces_.library_addresses().gloo}) {
    const auto starts_there = [&](const Path &route) { return route.source == address; };
    if (!leaves_the_node(address) || std::any_of(routes_.begin(), routes_.end(), starts_there)) {
      continue;
    }
    for (const std::string &target : probe_all.hosts)
      probe({address, target}, probe_all.probe_port);
  }
  report();
}

void Selector::probe(const Path &path, uint16_t port) {
  probes_.try_emplace(path, loop_, config_.secret, path.source, Address{path.target, port},
                      [this] { report(); });
}

void Selector::report() {
  for (const auto &[path, probe] : probes_) {
    if (probe.state() == Probe::State::under_way) return;
  }
  ProbeResult result;
  for (const Path &route : routes_) {
    if (!has_reached(route)) result.hosts.push_back(route.target);
  }
  transport_.send(kHub, result);
}

bool Selector::has_reached(const Path &path) const {
  const auto probe = probes_.find(path);
  return probe != probes_.end() && probe->second.state() == Probe::State::reached;
}

// Whether a library's `address` is on a network that all nodes share. Neither NCCL nor Gloo can mix
// IPv4 and IPv6.
bool Selector::is_reachable(const std::string &address, const std::string &masters_address,
                            const Selection &selection) const {
  if (!leaves_the_node(address)) return false;
  // No address is known to work for all nodes, so keep the library's choice.
  if (selection.common.empty()) return true;
  if (selection.master == config_.node) return address == masters_address;
  return is_v6(address) == is_v6(masters_address) &&
         std::any_of(selection.common.begin(), selection.common.end(),
                     [&](const std::string &target) {
                       return has_reached({address, target}) || source_towards(target) == address;
                     });
}

NodeNetwork Selector::conclude(const Selection &selection) {
  if (selection.error) throw Exception(selection.error);
  const bool is_master = selection.master == config_.node;
  NodeNetwork network{selection,
                      is_master ? selection.host : interfaces_.counterpart_of(selection.host)};
  const auto interface_override = [&](const std::string &address,
                                      const std::string &masters_address) {
    const bool is_fine = address.empty() || address == network.host ||
                         is_reachable(address, masters_address, selection);
    return is_fine ? "" : interfaces_.interface_of(network.host);
  };
  network.nccl_interface =
      interface_override(interfaces_.library_addresses().nccl, selection.library_addresses.nccl);
  network.gloo_interface =
      interface_override(interfaces_.library_addresses().gloo, selection.library_addresses.gloo);
  responder_.reset();
  probes_.clear();
  return network;
}

}  // namespace muster::netselect
