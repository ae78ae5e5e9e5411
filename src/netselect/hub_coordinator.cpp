#include "netselect/hub_coordinator.hpp"

namespace muster::core {
namespace {

using namespace wire::step;

// A node that is later than this, in a slow prolog for example, has no say.
constexpr Duration kLongestSurvey = std::chrono::seconds(15);

bool has(const std::vector<std::string> &hosts, const std::string &host) {
  return std::find(hosts.begin(), hosts.end(), host) != hosts.end();
}

}  // namespace

Meeting meeting_at(const std::string &host, std::vector<std::string> common, NodeId anchor,
                   const Offer &offer) {
  const auto in_effect = [&](const std::string &pick) { return has(common, pick) ? pick : host; };
  Picks picks{in_effect(offer.picks.nccl), in_effect(offer.picks.gloo)};
  return {{}, anchor, host, std::move(common), std::move(picks), offer.ports};
}

void Survey::joined(NodeId node) {
  if (meeting_) return outside_.send(node, *meeting_);
  members_.insert(node);
  if (!offer_) return;
  awaited_.insert(node);
  outside_.send(node, Seek{tried_, offer_->beacon});
}

void Survey::departed(NodeId node) {
  if (meeting_ || members_.erase(node) == 0) return;
  if (registry_.roster().at(node).ranks.contains(0)) {
    return announce({{MUSTER_ERR_LOST, sprint("{}, which has rank 0, left the step before it began",
                                              registry_.host(node))}});
  }
  awaited_.erase(node);
  advance();
}

void Survey::receive(NodeId from, const Offer &offer) {
  if (offer_ || offer.hosts.empty() || has(offer.hosts, ""))
    fail(MUSTER_ERR_PROTOCOL, "an offer of addresses is amiss");
  anchor_ = from;
  offer_ = offer;
  if (offer.beacon == 0) return announce(meeting_at(offer.hosts[0], offer.hosts, from, offer));
  deadline_ = outside_.after(kLongestSurvey, [this] { settle_on(safest_host()); });
  seek({offer.hosts[0], offer.picks.nccl, offer.picks.gloo});
}

void Survey::receive(NodeId from, const Missed &missed) {
  if (awaited_.erase(from) == 0) return;
  for (const std::string &host : missed.hosts) missed_.emplace(host, from);
  advance();
}

void Survey::seek(const std::vector<std::string> &hosts) {
  for (const std::string &host : hosts) {
    if (!host.empty() && !has(tried_, host)) tried_.push_back(host);
  }
  awaited_ = members_;
  awaited_.erase(anchor_);
  outside_.multicast(std::vector(awaited_.begin(), awaited_.end()), Seek{tried_, offer_->beacon});
  advance();
}

void Survey::advance() {
  if (meeting_ || !offer_ || !awaited_.empty() || !registry_.complete()) return;
  std::vector<std::string> misses;
  for (const std::string &host : offer_->hosts) {
    if (!has(tried_, host)) return seek(offer_->hosts);
    if (!missed_.contains(host)) return settle_on(host);
    misses.push_back(sprint("{} misses {}", registry_.host(missed_.at(host)), host));
  }
  const std::string host = safest_host();
  say_(sprint("no address of {} can be reached from every node ({}); going on with {}",
              registry_.host(anchor_), join(misses, ", "), host));
  settle_on(host);
}

// Without proof, the network that leads to srun is the likeliest to have every node on it.
std::string Survey::safest_host() const {
  std::vector<std::string> hosts = offer_->hosts;
  std::erase_if(hosts, [this](const std::string &host) { return missed_.contains(host); });
  if (hosts.empty()) hosts = offer_->hosts;
  const std::string &towards_srun = registry_.address(anchor_).host;
  return has(hosts, towards_srun) ? towards_srun : hosts[0];
}

void Survey::settle_on(const std::string &host) {
  std::vector<std::string> common = tried_;
  if (!has(common, host)) common.push_back(host);
  std::erase_if(common, [this](const std::string &tried) { return missed_.contains(tried); });
  announce(meeting_at(host, std::move(common), anchor_, *offer_));
}

void Survey::announce(const Meeting &meeting) {
  meeting_ = meeting;
  deadline_.reset();
  outside_.multicast(std::vector(members_.begin(), members_.end()), meeting);
}

}  // namespace muster::core
