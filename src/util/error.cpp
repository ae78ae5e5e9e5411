#include "util/error.hpp"

#include <system_error>

namespace muster {

std::string system_message(int error) { return std::generic_category().message(error); }

void fail_system(View action, int error) {
  const int code = error == ENOMEM ? MUSTER_ERR_NO_MEMORY : MUSTER_ERR_SYSTEM;
  fail(code, "cannot {}: {}", action, system_message(error));
}

Fault current_fault() noexcept {
  try {
    try {
      throw;
    } catch (const Failure &failure) {
      return {failure.code(), failure.what()};
    } catch (const std::bad_alloc &) {
      throw;
    } catch (const std::exception &error) {
      return {MUSTER_ERR_SYSTEM, error.what()};
    }
  } catch (...) {
    // Short enough to need no allocation.
    return {MUSTER_ERR_NO_MEMORY, "out of memory"};
  }
}

}  // namespace muster
