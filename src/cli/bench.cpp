#include "base/failure.hpp"
#include "cli/commands.hpp"

namespace muster::cli {

Action bench(CLI::App & /*command*/) {
  return []() -> int { fail(MUSTER_ERR_UNSUPPORTED, "not built"); };
}

}  // namespace muster::cli
