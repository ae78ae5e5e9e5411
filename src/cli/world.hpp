// Helpers for the subcommands that run inside a task.
#pragma once

#include "lib/client/agent_backend.hpp"
#include "lib/client/group.hpp"

namespace muster::cli {

// A world of one would forget a put as soon as the command had ended, so there must be an agent.
inline wire::local::Contact need_agent() {
  auto contact = wire::local::Contact::from_environment();
  if (!contact) {
    wire::local::check_node_has_plugin();
    fail(MUSTER_ERR_NO_LAUNCHER,
         "this command works inside a task; start it with `srun --mpi=muster` or `muster run`");
  }
  return std::move(*contact);
}

// Runs `action` with the world group, and releases the group even if `action` throws.
template <class Action>
int in_world(Action action, uint32_t handle = 1) {
  wire::local::Contact contact = need_agent();
  contact.handle = handle;
  client::Group world(std::make_shared<client::AgentBackend>(std::move(contact)));
  const Error error = catch_error([&] { action(world); });
  const Error release_error = catch_error([&] { world.release(false); });
  if (error || release_error) throw Exception(error ? error : release_error);
  return 0;
}

// The same for a command that makes one request.
template <class Action>
int ask_world(Action action) {
  return in_world(action, wire::local::kCommandHandle);
}

}  // namespace muster::cli
