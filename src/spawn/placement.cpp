#include "spawn/placement.hpp"

#include <queue>

#include "util/slurm_lists.hpp"

namespace muster::spawn {

Placement::Placement(const wire::spawn::Allocation &allocation, const wire::Roster &first_world)
    : hosts_(expand_hosts(allocation.nodes)) {
  if (hosts_.empty()) fail(MUSTER_ERR_SYSTEM, "Slurm does not say which nodes the job has");
  const std::vector<uint32_t> cpus = expand_counts(allocation.cpus);
  for (size_t at = 0; at < hosts_.size(); ++at)
    free_cpus_[hosts_[at]] = at < cpus.size() ? cpus[at] : 1;
  for (const wire::NodeEntry &node : first_world)
    free_cpus_[node.host] -= static_cast<int64_t>(node.ranks.size());
}

// MPI programs write "n1:4" for four slots, and may give a host's full name.
std::vector<std::string> Placement::allowed_hosts(const wire::spawn::Application &application,
                                                  const std::string &callers_host) const {
  std::vector<std::string> allowed;
  for (const std::string &given : expand_hosts(application.hosts)) {
    std::string name = given.substr(0, given.find(':'));
    if (name == "localhost") name = hosts_.size() == 1 ? hosts_[0] : callers_host;
    const auto host = std::find_if(hosts_.begin(), hosts_.end(), [&](const std::string &own) {
      return name == own || name.starts_with(own + ".") || own.starts_with(name + ".");
    });
    if (host == hosts_.end()) fail(MUSTER_ERR_ARGUMENT, "the job has no node {}", quote(name));
    allowed.push_back(*host);
  }
  return allowed.empty() ? hosts_ : allowed;
}

std::vector<std::string> Placement::take(const wire::spawn::Order &order,
                                         const std::string &callers_host) {
  std::map<std::string, int64_t> free_cpus = free_cpus_;
  std::vector<std::string> chosen;
  for (const wire::spawn::Application &application : order.applications) {
    const std::vector<std::string> allowed = allowed_hosts(application, callers_host);
    // By free CPUs, and then by the order in which the hosts are listed.
    std::priority_queue<std::pair<int64_t, ptrdiff_t>> best;
    for (size_t at = 0; at < allowed.size(); ++at)
      best.emplace(free_cpus[allowed[at]], -static_cast<ptrdiff_t>(at));
    for (uint32_t count = 0; count < application.count; ++count) {
      const ptrdiff_t place = best.top().second;
      best.pop();
      best.emplace(--free_cpus[chosen.emplace_back(allowed[static_cast<size_t>(-place)])], place);
    }
  }
  free_cpus_ = std::move(free_cpus);
  return chosen;
}

void Placement::give_back(const std::vector<std::string> &hosts) {
  for (const std::string &host : hosts) ++free_cpus_[host];
}

}  // namespace muster::spawn
