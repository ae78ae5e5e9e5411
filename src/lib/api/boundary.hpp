// What all of the C API shares: the handle, argument checks, and the boundary that no exception
// crosses.
#pragma once

#include "lib/client/fork.hpp"
#include "lib/comm/channels.hpp"
#include "lib/comm/collectives.hpp"
#include "util/per_thread.hpp"

struct muster_handle {
  explicit muster_handle(std::shared_ptr<muster::client::Backend> backend,
                         muster::wire::local::Membership membership = {})
      : group(std::move(backend), std::move(membership)) {}
  ~muster_handle() { channels->close(); }

  muster::client::OwnerProcess owner;
  muster::client::Group group;
  muster::comm::Collectives collectives{group};
  // Requests may outlive the handle.
  std::shared_ptr<muster::comm::Channels> channels =
      std::make_shared<muster::comm::Channels>(group);
};

namespace muster::api {

inline std::string &last_error() { return per_thread<std::string, Error>(); }

template <class Action>
int guarded(Action action) noexcept {
  Error error = catch_error(action);
  if (error) last_error() = std::move(error.message);
  return error.code;
}

template <class T>
T &need(T *pointer, View name) {
  if (pointer == nullptr) fail(MUSTER_ERR_ARGUMENT, "{} is null", name);
  return *pointer;
}

// As need(), for a handle or a request: also throws in a forked child, which may neither use nor
// free its parent's.
template <class T>
T &need_own(T *pointer, View name) {
  need(pointer, name).owner.check_not_inherited(name);
  return *pointer;
}

inline muster_handle &handle_of(muster_t *m) { return need_own(m, "the handle"); }
inline client::Group &group_of(muster_t *m) { return handle_of(m).group; }

}  // namespace muster::api
