// This node's addresses: which of them muster may use, in what order, and which ones NCCL and Gloo
// would choose by themselves.
#pragma once

#include "netselect/messages.hpp"
#include "util/settings.hpp"
#include "wire/launch.hpp"

namespace muster::netselect {

class Interfaces {
 public:
  // `towards_srun` is the address from which the node reached the hub.
  // Throws if the setting `interface` leaves no address.
  Interfaces(const wire::launch::AgentConfig &config, const Settings &settings,
             const std::string &towards_srun);

  // The usable addresses, the fastest first. There is at least one.
  const std::vector<std::string> &hosts() const { return hosts_; }
  const LibraryAddresses &library_addresses() const { return library_addresses_; }

  // The one of hosts() that belongs on the same network as another node's `host`.
  std::string counterpart_of(const std::string &host) const;
  // Empty for an address that no interface has.
  std::string interface_of(const std::string &host) const;

 private:
  // One address of a running interface.
  struct Entry {
    std::string interface;
    std::string host;
    bool is_tunnel = false;

    bool operator==(const Entry &) const = default;
  };

  void list_entries();
  std::vector<Entry> matching(View pattern) const;
  std::vector<Entry> allowed_by(View setting, std::vector<Entry> automatic) const;
  void rank(std::vector<Entry> entries, const std::string &towards_srun);
  std::string nccl_address() const;

  // In the kernel's order.
  std::vector<Entry> entries_;
  std::vector<std::string> hosts_;
  LibraryAddresses library_addresses_;
};

// False for loopback, and for IPv6 link-local addresses, whose scope means nothing to another node.
bool leaves_the_node(View host);

}  // namespace muster::netselect
