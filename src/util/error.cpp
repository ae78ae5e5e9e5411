#include "util/error.hpp"

#include <system_error>

namespace muster {

std::string system_message(int error_number) {
  return std::generic_category().message(error_number);
}

void fail_system(View action, int error_number) {
  const int code = error_number == ENOMEM ? MUSTER_ERR_NO_MEMORY : MUSTER_ERR_SYSTEM;
  fail(code, "cannot {}: {}", action, system_message(error_number));
}

Error current_error() noexcept {
  try {
    try {
      throw;
    } catch (const Exception &exception) {
      return {exception.code(), exception.what()};
    } catch (const std::bad_alloc &) {
      throw;
    } catch (const std::exception &exception) {
      return {MUSTER_ERR_SYSTEM, exception.what()};
    }
  } catch (...) {
    // This message fits in std::string's inline buffer, so it needs no allocation.
    return {MUSTER_ERR_NO_MEMORY, "out of memory"};
  }
}

}  // namespace muster
