#include "lib/client/backend.hpp"

#include <cstdlib>

#include "lib/client/agent_backend.hpp"
#include "lib/client/singleton.hpp"

namespace muster::client {

std::shared_ptr<Backend> Backend::open() {
  if (auto contact = wire::local::Contact::from_environment()) {
    static std::atomic<uint32_t> last_handle = 0;
    contact->handle = ++last_handle;
    return std::make_shared<AgentBackend>(std::move(*contact));
  }
  // Not SLURM_NTASKS: a batch script has that too, and is rightly a world of one.
  const char *tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  if (const auto count = parse_number<uint32_t>(tasks == nullptr ? "" : tasks); count > 1U) {
    wire::local::check_node_has_plugin();
    fail(MUSTER_ERR_NO_LAUNCHER,
         "this is one of {} tasks of a step that was started without muster; "
         "add --mpi=muster to srun",
         *count);
  }
  return std::make_shared<SingletonBackend>();
}

}  // namespace muster::client
