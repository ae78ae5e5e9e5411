#include "base/failure.hpp"
#include "cli/commands.hpp"

namespace muster::cli {

Action doctor(CLI::App & /*command*/) {
  return []() -> int { fail(MUSTER_ERR_UNSUPPORTED, "not built"); };
}

}  // namespace muster::cli
