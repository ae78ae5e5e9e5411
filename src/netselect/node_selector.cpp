#include "netselect/node_selector.hpp"

#include "netselect/hub_coordinator.hpp"

namespace muster::agent {

using namespace wire::step;

Scout::Scout(io::Loop &loop, core::Outside &outside, const wire::launch::AgentBrief &brief,
             const Settings &settings, const std::string &towards_srun)
    : loop_(loop),
      outside_(outside),
      brief_(brief),
      settings_(settings),
      networks_(brief, settings, towards_srun) {}

std::optional<Bearings> Scout::start(MasterPorts ports) {
  const std::vector<std::string> &hosts = networks_.hosts();
  if (!brief_.entry.ranks.contains(0)) {
    if (hosts.size() > 1 || settings_.exports_torch()) return std::nullopt;
    return Bearings{{}, hosts[0]};
  }

  Offer offer{hosts, networks_.picks(), 0, ports};
  bool has_a_choice = hosts.size() > 1;
  for (std::string *pick : {&offer.picks.nccl, &offer.picks.gloo}) {
    if (!leaves_the_node(*pick)) pick->clear();
    has_a_choice = has_a_choice || (!pick->empty() && *pick != hosts[0]);
  }
  if (brief_.node_count > 1) {
    if (has_a_choice) offer.beacon = beacon_.emplace(loop_, brief_.secret, settings_.ports).port();
    outside_.send(kHub, offer);
  }
  if (beacon_) return std::nullopt;
  return conclude(core::meeting_at(hosts[0], {hosts[0]}, brief_.node, offer));
}

void Scout::seek(const Seek &seek) {
  routes_.clear();
  for (const std::string &target : seek.hosts) {
    probe(routes_.emplace_back(Path{source_towards(target), target}), seek.beacon);
  }
  // A library may listen on an address that none of those routes starts from.
  for (const std::string &pick : {networks_.picks().nccl, networks_.picks().gloo}) {
    const auto starts_there = [&](const Path &route) { return route.source == pick; };
    if (!leaves_the_node(pick) || std::any_of(routes_.begin(), routes_.end(), starts_there)) {
      continue;
    }
    for (const std::string &target : seek.hosts) probe({pick, target}, seek.beacon);
  }
  report();
}

void Scout::probe(const Path &path, uint16_t port) {
  probes_.try_emplace(path, loop_, brief_.secret, path.source, Address{path.target, port},
                      [this] { report(); });
}

void Scout::report() {
  for (const auto &[path, probe] : probes_) {
    if (probe.state() == Probe::State::under_way) return;
  }
  Missed missed;
  for (const Path &route : routes_) {
    if (!has_reached(route)) missed.hosts.push_back(route.target);
  }
  outside_.send(kHub, missed);
}

bool Scout::has_reached(const Path &path) const {
  const auto probe = probes_.find(path);
  return probe != probes_.end() && probe->second.state() == Probe::State::reached;
}

// It must lie on a network that all nodes share. Neither library can mix IPv4 and IPv6.
bool Scout::is_reachable(const std::string &pick, const std::string &anchors_pick,
                         const Meeting &meeting) const {
  if (!leaves_the_node(pick)) return false;
  // Nothing is known to be better.
  if (meeting.common.empty()) return true;
  if (meeting.anchor == brief_.node) return pick == anchors_pick;
  return is_v6(pick) == is_v6(anchors_pick) &&
         std::any_of(meeting.common.begin(), meeting.common.end(), [&](const std::string &target) {
           return has_reached({pick, target}) || source_towards(target) == pick;
         });
}

Bearings Scout::conclude(const Meeting &meeting) {
  if (meeting.fault) throw Failure(meeting.fault);
  const bool is_anchor = meeting.anchor == brief_.node;
  Bearings bearings{meeting, is_anchor ? meeting.host : networks_.counterpart_of(meeting.host)};
  const auto remedy = [&](const std::string &pick, const std::string &anchors_pick) {
    const bool is_fine =
        pick.empty() || pick == bearings.host || is_reachable(pick, anchors_pick, meeting);
    return is_fine ? "" : networks_.interface_of(bearings.host);
  };
  bearings.nccl_interface = remedy(networks_.picks().nccl, meeting.picks.nccl);
  bearings.gloo_interface = remedy(networks_.picks().gloo, meeting.picks.gloo);
  beacon_.reset();
  probes_.clear();
  return bearings;
}

}  // namespace muster::agent
