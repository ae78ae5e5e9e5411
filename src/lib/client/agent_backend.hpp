// Sends requests to the agent, over a pool of connections. A call leases an idle connection or
// opens a new one, so a blocked thread delays no other thread, and the library needs no thread of
// its own.
#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "lib/client/backend.hpp"
#include "lib/client/fork.hpp"

namespace muster::client {

class AgentBackend : public Backend {
 public:
  explicit AgentBackend(wire::local::Contact contact);
  ~AgentBackend() override;

  const wire::local::Contact *contact() const override { return &contact_; }
  wire::local::Reply call(const wire::local::Request &request) override;
  void put(GroupId group, const wire::Entry &entry) override;

 private:
  class Lease;
  using Connections = std::list<PrivateConnection>;

  static void announce_exit(int exit_code, void *unused);

  wire::local::Contact contact_;
  std::mutex mutex_;
  Connections idle_;
  std::atomic<size_t> unconfirmed_ = 0;
};

}  // namespace muster::client
