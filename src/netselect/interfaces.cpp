#include "netselect/interfaces.hpp"

#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <map>

#include "util/limits.hpp"

namespace muster::netselect {
namespace {

// IP over InfiniBand, Omni-Path and Slingshot.
constexpr View kFabrics = "ib opa hsn";
// Bridges and overlays, which claim a speed that they do not have.
constexpr View kVirtual = "docker virbr br- veth podman lxc lxd cni flannel cali cilium";

bool starts_with_any(View name, View prefixes) {
  const std::vector<View> list = split(prefixes, " ");
  return std::any_of(list.begin(), list.end(),
                     [&](View prefix) { return name.starts_with(prefix); });
}

// In Mb/s; 0 if unknown. An alias such as eth0:1 has the speed of its device.
int64_t speed_of(View interface) {
  const View device = interface.substr(0, interface.find(':'));
  const Bytes speed = read_file_or_nothing(str_format("/sys/class/net/{}/speed", device));
  return parse_number<uint32_t>(trim(speed)).value_or(0);
}

bool names_an_interface(const std::string &nccl_conf) {
  return ("\n" + read_file_or_nothing(nccl_conf, limits::kMiB)).find("\nNCCL_SOCKET_IFNAME=") !=
         Bytes::npos;
}

// A variable that muster exported would override NCCL's files.
bool user_has_set_nccl_interface(const wire::launch::AgentConfig &config) {
  for (const View name : {"NCCL_SOCKET_IFNAME", "NCCL_SOCKET_FAMILY", "NCCL_COMM_ID"}) {
    if (config.user_value(name)) return true;
  }
  const std::string in_home = config.user_value("HOME").value_or("") + "/.nccl.conf";
  return names_an_interface("/etc/nccl.conf") ||
         names_an_interface(config.user_value("NCCL_CONF_FILE").value_or(in_home));
}

}  // namespace

bool leaves_the_node(View host) {
  return !host.empty() && !host.starts_with("127.") && host != "::1" && !host.starts_with("fe80:");
}

Interfaces::Interfaces(const wire::launch::AgentConfig &config, const Settings &settings,
                       const std::string &towards_srun) {
  const bool crosses_a_network = config.node_count > 1 && !config.on_loopback;
  if (crosses_a_network || !settings.interface.empty()) list_entries();
  std::vector<Entry> entries = entries_;
  std::erase_if(entries, [](const Entry &entry) { return !leaves_the_node(entry.host); });
  const bool has_a_choice = entries.size() > 1;
  if (!settings.interface.empty()) entries = allowed_by(settings.interface, std::move(entries));
  rank(std::move(entries), towards_srun);
  if (hosts_.empty()) hosts_.push_back(towards_srun);
  // Vowpal Wabbit has no IPv6.
  if ((settings.frameworks & Settings::kVw) != 0) {
    std::stable_partition(hosts_.begin(), hosts_.end(), [](View host) { return !is_v6(host); });
  }

  if (!crosses_a_network || !settings.exports_torch()) return;
  library_addresses_ = {nccl_address(), config.gloo_address};
  if ((has_a_choice || library_addresses_.nccl != hosts_[0]) && user_has_set_nccl_interface(config))
    library_addresses_.nccl.clear();
}

void Interfaces::list_entries() {
  ifaddrs *first = nullptr;
  if (::getifaddrs(&first) != 0) fail_system("list network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs *)> owner(first, ::freeifaddrs);
  for (const ifaddrs *entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_RUNNING) == 0) continue;
    if (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6) continue;
    entries_.push_back({entry->ifa_name, from_socket_address(entry->ifa_addr).host,
                        (entry->ifa_flags & IFF_POINTOPOINT) != 0});
  }
}

// `pattern` is a subnet, an address, or a name with shell wildcards. A name such as "ib", which no
// interface has and which ends in a letter, stands for all that begin so, as it does for NCCL.
std::vector<Interfaces::Entry> Interfaces::matching(View pattern) const {
  const std::optional<Subnet> subnet = Subnet::parse(pattern);
  std::vector<Entry> entries = entries_;
  std::erase_if(entries, [&, name = std::string(pattern)](const Entry &entry) {
    if (entry.host.starts_with("fe80:")) return true;
    return subnet ? !subnet->contains(entry.host)
                  : ::fnmatch(name.c_str(), entry.interface.c_str(), 0) != 0;
  });
  const bool may_be_prefix = !subnet && std::isalpha(static_cast<unsigned char>(pattern.back()));
  return entries.empty() && may_be_prefix ? matching(str_format("{}*", pattern)) : entries;
}

// The matches of the setting's first entry that has any or, after a "^", the `automatic` choices
// that match no entry.
std::vector<Interfaces::Entry> Interfaces::allowed_by(View setting,
                                                      std::vector<Entry> automatic) const {
  if (!setting.starts_with('^')) {
    for (const View pattern : split(setting, ",")) {
      if (std::vector<Entry> entries = matching(pattern); !entries.empty()) return entries;
    }
    fail(MUSTER_ERR_ARGUMENT, "interface={}: {} has no running interface {}", printable(setting),
         host_name(),
         Subnet::parse(split(setting, ",").front()) ? "with such an address"
                                                    : "of that name with an address");
  }
  for (const View pattern : split(setting.substr(1), ",")) {
    for (const Entry &excluded : matching(pattern)) std::erase(automatic, excluded);
  }
  if (automatic.empty()) {
    fail(MUSTER_ERR_ARGUMENT,
         "interface={}: that leaves {} no address that other nodes could reach", printable(setting),
         host_name());
  }
  return automatic;
}

// Among equals, the address that reached srun comes first, and then the kernel's order, which has
// IPv4 first.
void Interfaces::rank(std::vector<Entry> entries, const std::string &towards_srun) {
  std::multimap<std::tuple<int, int64_t, bool>, std::string> ranked;
  for (Entry &entry : entries) {
    const bool is_virtual = entry.is_tunnel || starts_with_any(entry.interface, kVirtual);
    const int kind = starts_with_any(entry.interface, kFabrics) ? 0 : is_virtual ? 2 : 1;
    const int64_t speed = is_virtual || entries.size() == 1 ? 0 : speed_of(entry.interface);
    const bool is_elsewhere = entry.host != towards_srun;
    ranked.emplace(std::tuple(kind, -speed, is_elsewhere), std::move(entry.host));
  }
  for (auto &[key, host] : ranked) hosts_.push_back(std::move(host));
}

// NCCL takes the first of ib*, or else of all but docker*, lo* and virbr*, or else of those.
std::string Interfaces::nccl_address() const {
  const auto order = [](const Entry &entry) {
    const View name = entry.interface;
    return std::tuple(!name.starts_with("ib"), name.starts_with("virbr"), name.starts_with("lo"),
                      name.starts_with("docker"));
  };
  const auto address = std::min_element(entries_.begin(), entries_.end(),
                                        [&](auto &a, auto &b) { return order(a) < order(b); });
  return address == entries_.end() ? "" : address->host;
}

std::string Interfaces::counterpart_of(const std::string &host) const {
  if (hosts_.size() == 1) return hosts_[0];
  auto found = std::find(hosts_.begin(), hosts_.end(), source_towards(host));
  if (found == hosts_.end()) {
    found = std::find_if(hosts_.begin(), hosts_.end(),
                         [&](View own) { return is_v6(own) == is_v6(host); });
  }
  return found == hosts_.end() ? hosts_[0] : *found;
}

std::string Interfaces::interface_of(const std::string &host) const {
  for (const Entry &entry : entries_) {
    if (entry.host == host) return entry.interface;
  }
  return {};
}

}  // namespace muster::netselect
