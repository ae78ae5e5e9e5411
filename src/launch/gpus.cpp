#include "launch/gpus.hpp"

#include <glob.h>
#include <unistd.h>

namespace muster::launch {
namespace {

// A runtime reads no further than the first entry that names no device.
size_t count_listed(View list) {
  size_t count = 0;
  for (const View entry : split(list, ", ")) {
    if (entry.starts_with('-') || entry == "NoDevFiles") break;
    ++count;
  }
  return count;
}

// access() heeds the step's device cgroup.
size_t count_device_files() {
  if (::access("/dev/nvidiactl", F_OK) != 0) return 0;
  glob_t files{};
  size_t count = 0;
  if (::glob("/dev/nvidia[0-9]*", GLOB_NOSORT, nullptr, &files) == 0) {
    count = std::count_if(files.gl_pathv, files.gl_pathv + files.gl_pathc,
                          [](const char *path) { return ::access(path, R_OK | W_OK) == 0; });
  }
  ::globfree(&files);
  return count;
}

}  // namespace

// Where several lists are set, each narrows what another leaves.
size_t visible_gpus(const Environment &environment) {
  std::optional<size_t> fewest;
  for (const View name : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                          "ZE_AFFINITY_MASK"}) {
    const std::optional<std::string> list = environment.get(name);
    if (list) fewest = std::min(fewest.value_or(SIZE_MAX), count_listed(*list));
  }
  return fewest ? *fewest : count_device_files();
}

}  // namespace muster::launch
