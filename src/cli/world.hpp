// For the subcommands that run inside a task.
#pragma once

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

// Takes its leave of the agent even if `action` throws.
template <class Action>
int in_world(Action action) {
  need_agent();
  client::Group world(client::Backend::open());
  const Fault fault = attempt([&] { action(world); });
  const Fault parting = attempt([&] { world.release(false); });
  if (fault || parting) throw Failure(fault ? fault : parting);
  return 0;
}

}  // namespace muster::cli
