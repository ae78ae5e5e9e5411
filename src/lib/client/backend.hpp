// What serves a handle's requests: the node's agent or, with no launcher, this process itself.
#pragma once

#include "wire/local_connection.hpp"

namespace muster::client {

// Any thread may call at any time.
class Backend : NonCopyable {
 public:
  virtual ~Backend() = default;

  // Throws if this is one task of several that was launched without muster.
  static std::shared_ptr<Backend> open();

  Rank rank() const { return rank_; }
  const wire::local::Welcome &welcome() const { return welcome_; }
  // How to open another connection to the agent. Null if there is no agent.
  virtual const wire::local::Contact *contact() const { return nullptr; }

  virtual wire::local::Reply call(const wire::local::Request &request) = 0;
  virtual void put(GroupId group, const wire::Entry &entry) = 0;

 protected:
  void set_identity(Rank rank, wire::local::Welcome welcome) {
    rank_ = rank;
    welcome_ = std::move(welcome);
  }

 private:
  Rank rank_ = 0;
  wire::local::Welcome welcome_;
};

}  // namespace muster::client
