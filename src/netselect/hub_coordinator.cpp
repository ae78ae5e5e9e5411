#include "netselect/hub_coordinator.hpp"

#include "util/log.hpp"
#include "util/timeouts.hpp"

namespace muster::netselect {
namespace {

bool has(const std::vector<std::string> &hosts, const std::string &host) {
  return std::find(hosts.begin(), hosts.end(), host) != hosts.end();
}

}  // namespace

Selection selection_of(const std::string &host, std::vector<std::string> common, NodeId master,
                       const Candidates &candidates) {
  const auto in_effect = [&](const std::string &address) {
    return has(common, address) ? address : host;
  };
  LibraryAddresses library_addresses{in_effect(candidates.library_addresses.nccl),
                                     in_effect(candidates.library_addresses.gloo)};
  return {{}, master, host, std::move(common), std::move(library_addresses), candidates.ports};
}

Coordinator::Coordinator(step::Transport &transport, step::NodeTable &nodes,
                         step::Launcher &launcher)
    : transport_(transport), nodes_(nodes), launcher_(launcher) {
  transport.on<Candidates>(
      [this](NodeId from, const Candidates &message) { receive(from, message); });
  transport.on<ProbeResult>(
      [this](NodeId from, const ProbeResult &message) { receive(from, message); });
  nodes.on_join([this](const step::Join &join) {
    if (join.address.port == 0 && join.node_count > 1) joined(join.node);
  });
  nodes.on_depart([this](NodeId node) { departed(node); });
}

void Coordinator::joined(NodeId node) {
  if (selection_) return transport_.send(node, *selection_);
  members_.insert(node);
  if (!candidates_) return;
  awaited_.insert(node);
  transport_.send(node, ProbeRequest{probed_, candidates_->probe_port});
}

void Coordinator::departed(NodeId node) {
  if (selection_ || members_.erase(node) == 0) return;
  if (nodes_.roster().at(node).ranks.contains(0)) {
    return announce(
        {{MUSTER_ERR_LOST,
          str_format("{}, which has rank 0, left the step before it began", nodes_.host(node))}});
  }
  awaited_.erase(node);
  advance();
}

void Coordinator::receive(NodeId from, const Candidates &candidates) {
  if (candidates_ || candidates.hosts.empty() || has(candidates.hosts, ""))
    fail(MUSTER_ERR_PROTOCOL, "a list of candidate addresses is malformed");
  master_ = from;
  candidates_ = candidates;
  if (candidates.probe_port == 0)
    return announce(selection_of(candidates.hosts[0], candidates.hosts, from, candidates));
  deadline_ = transport_.after(timeouts::kNetworkSelection, [this] { select(fallback_host()); });
  probe_all(
      {candidates.hosts[0], candidates.library_addresses.nccl, candidates.library_addresses.gloo});
}

void Coordinator::receive(NodeId from, const ProbeResult &result) {
  if (awaited_.erase(from) == 0) return;
  for (const std::string &host : result.hosts) {
    log_event("{} cannot reach {}", nodes_.host(from), printable(host));
    unreachable_.emplace(host, from);
  }
  advance();
}

void Coordinator::probe_all(const std::vector<std::string> &hosts) {
  for (const std::string &host : hosts) {
    if (!host.empty() && !has(probed_, host)) probed_.push_back(host);
  }
  awaited_ = members_;
  awaited_.erase(master_);
  transport_.multicast(std::vector(awaited_.begin(), awaited_.end()),
                       ProbeRequest{probed_, candidates_->probe_port});
  advance();
}

void Coordinator::advance() {
  if (selection_ || !candidates_ || !awaited_.empty() || !nodes_.complete()) return;
  std::vector<std::string> misses;
  for (const std::string &host : candidates_->hosts) {
    if (!has(probed_, host)) return probe_all(candidates_->hosts);
    if (!unreachable_.contains(host)) return select(host);
    misses.push_back(str_format("{} misses {}", nodes_.host(unreachable_.at(host)), host));
  }
  const std::string host = fallback_host();
  launcher_.print_message(
      str_format("no address of {} can be reached from every node ({}); going on with {}",
                 nodes_.host(master_), join(misses, ", "), host));
  select(host);
}

// For when probing has not found an address that all nodes reach. The network on which the master
// reaches srun is the likeliest to include every node.
std::string Coordinator::fallback_host() const {
  std::vector<std::string> hosts = candidates_->hosts;
  std::erase_if(hosts, [this](const std::string &host) { return unreachable_.contains(host); });
  if (hosts.empty()) hosts = candidates_->hosts;
  const std::string &towards_srun = nodes_.address(master_).host;
  return has(hosts, towards_srun) ? towards_srun : hosts[0];
}

void Coordinator::select(const std::string &host) {
  std::vector<std::string> common = probed_;
  if (!has(common, host)) common.push_back(host);
  std::erase_if(common,
                [this](const std::string &probed) { return unreachable_.contains(probed); });
  announce(selection_of(host, std::move(common), master_, *candidates_));
}

void Coordinator::announce(const Selection &selection) {
  selection_ = selection;
  deadline_.reset();
  transport_.multicast(std::vector(members_.begin(), members_.end()), selection);
}

}  // namespace muster::netselect
