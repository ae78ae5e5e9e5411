#include "lib/cuda/driver.hpp"

#include <link.h>

#include <atomic>

#include "util/error.hpp"

namespace muster::cuda {
namespace {

constexpr const char *kDriverSoname = "libcuda.so.1";

void *load_driver() {
  void *library = ::dlopen(kDriverSoname, RTLD_LAZY | RTLD_NODELETE);
  if (library == nullptr) {
    fail(MUSTER_ERR_CUDA, "no GPU: cannot load the CUDA driver ({})", printable(::dlerror()));
  }
  return library;
}

// How many libraries this process has ever loaded.
unsigned long long count_loads() {
  unsigned long long loads = 0;
  const auto read_count = [](dl_phdr_info *info, size_t, void *loads) {
    *static_cast<unsigned long long *>(loads) = info->dlpi_adds;
    return 1;
  };
  ::dl_iterate_phdr(read_count, &loads);
  return loads;
}

}  // namespace

const Driver &driver() {
  static const Driver loaded{load_driver()};
  return loaded;
}

// dlopen() is slow for a library that is not loaded, so it is tried again only after the process
// has loaded some new library.
bool driver_is_loaded() {
  static std::atomic<bool> found = false;
  static std::atomic<unsigned long long> loads_seen = 0;
  if (found) return true;
  const unsigned long long loads = count_loads();
  if (loads == loads_seen) return false;
  if (::dlopen(kDriverSoname, RTLD_LAZY | RTLD_NOLOAD) != nullptr) {
    found = true;
  } else {
    ::dlerror();
    loads_seen = loads;
  }
  return found;
}

void check(View function, int result) {
  if (result == 0) return;
  const char *text = nullptr;
  driver().error_text.unchecked(result, &text);
  fail(MUSTER_ERR_CUDA, "{} failed: {} ({})", function, text == nullptr ? "unknown error" : text,
       result);
}

}  // namespace muster::cuda
