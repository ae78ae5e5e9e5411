#include "launch/gpus.hpp"

#include <glob.h>
#include <unistd.h>

namespace muster::launch {
namespace {

// A GPU runtime stops reading the list at the first entry that names no device.
size_t count_listed(View list) {
  size_t count = 0;
  for (const View entry : split(list, ", ")) {
    if (entry.starts_with('-') || entry == "NoDevFiles") break;
    ++count;
  }
  return count;
}

// access() respects the task's device cgroup.
std::vector<std::string> usable_device_files() {
  std::vector<std::string> usable;
  if (::access("/dev/nvidiactl", F_OK) != 0) return usable;
  glob_t files{};
  if (::glob("/dev/nvidia[0-9]*", 0, nullptr, &files) == 0) {
    std::copy_if(files.gl_pathv, files.gl_pathv + files.gl_pathc, std::back_inserter(usable),
                 [](const char *path) { return ::access(path, R_OK | W_OK) == 0; });
  }
  ::globfree(&files);
  return usable;
}

}  // namespace

// Where several lists are set, each filters the others' result, so the shortest counts. Under a
// device cgroup every task's list starts at 0, and only the device files tell the tasks' GPUs
// apart.
wire::local::VisibleGpus visible_gpus(const Environment &environment) {
  const std::vector<std::string> files = usable_device_files();
  std::string identity = join(files, ",");
  std::optional<size_t> fewest;
  for (const View name : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                          "ZE_AFFINITY_MASK"}) {
    const std::optional<std::string> list = environment.get(name);
    if (list) fewest = std::min(fewest.value_or(SIZE_MAX), count_listed(*list));
    identity += ";" + list.value_or("");
  }
  // The identity is hashed, because a list of UUIDs can exceed the size limit of a Hello.
  return {static_cast<uint32_t>(fewest.value_or(files.size())),
          wire::encode(uint64_t{std::hash<std::string>()(identity)})};
}

}  // namespace muster::launch
