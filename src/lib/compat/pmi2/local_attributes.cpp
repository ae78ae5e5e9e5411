#include "lib/compat/pmi2/local_attributes.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "util/error.hpp"

namespace muster::compat {
namespace {

// ",(eth0,IP_V4,10.0.0.1)", or nothing for loopback and for what is not IP.
Bytes describe(const ifaddrs &interface) {
  if (interface.ifa_addr == nullptr || (interface.ifa_flags & IFF_LOOPBACK) != 0) return {};
  const bool v4 = interface.ifa_addr->sa_family == AF_INET;
  if (!v4 && interface.ifa_addr->sa_family != AF_INET6) return {};
  std::array<char, NI_MAXHOST> address{};
  if (::getnameinfo(interface.ifa_addr, v4 ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
                    address.data(), address.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return {};
  }
  return str_format(",({},IP_V{},{})", interface.ifa_name, v4 ? 4 : 6, address.data());
}

Bytes network_description() {
  std::array<char, NI_MAXHOST> host{};
  if (::gethostname(host.data(), host.size() - 1) != 0) fail_system("get the host's name");
  ifaddrs *first = nullptr;
  if (::getifaddrs(&first) != 0) fail_system("list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs *)> owned(first, ::freeifaddrs);
  Bytes interfaces;
  for (const ifaddrs *at = first; at != nullptr; at = at->ifa_next) interfaces += describe(*at);
  return str_format("({}{})", host.data(), interfaces);
}

}  // namespace

std::optional<Bytes> local_job_attribute(View name) {
  if (name == "PMI_netinfo_of_task") return network_description();
  if (name == "mpi_reserved_ports") {
    if (const char *ports = std::getenv("SLURM_STEP_RESV_PORTS")) return ports;
  }
  return std::nullopt;
}

}  // namespace muster::compat
