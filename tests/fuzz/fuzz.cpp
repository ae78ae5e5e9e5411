#include "tests/fuzz/fuzz.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>

namespace muster::fuzz {
namespace {

std::map<View, void (*)(View)> &targets() {
  static std::map<View, void (*)(View)> all;
  return all;
}

void (*chosen)(View) = nullptr;

}  // namespace

bool enrol(const char *name, void (*target)(View)) noexcept {
  return targets().emplace(name, target).second;
}

}  // namespace muster::fuzz

using namespace muster::fuzz;

extern "C" int LLVMFuzzerInitialize(int * /*count*/, char *** /*arguments*/) {
  const char *name = std::getenv("MUSTER_FUZZ_TARGET");
  if (name != nullptr && targets().contains(name)) {
    chosen = targets().at(name);
    return 0;
  }
  for (const auto &[known, target] : targets()) std::puts(std::string(known).c_str());
  std::exit(name == nullptr ? EXIT_SUCCESS : EXIT_FAILURE);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  try {
    chosen({reinterpret_cast<const char *>(data), size});
  } catch (const muster::Exception &) {
  }
  return 0;
}
