// muster-topology: scans a node's hardware with hwloc, once for all of the node's ranks.
#include <hwloc.h>
#include <unistd.h>

#include "process/daemon.hpp"
#include "util/rank_set.hpp"
#include "wire/frame.hpp"

namespace muster::topology {
namespace {

// "SK0:L30:L20-1:L10-1:CR0-1:HT0-3:NM0": for each level, the objects that the CPUs are part of.
std::string locality_of(hwloc_topology_t machine, const std::string &cpu_list) {
  constexpr std::array<std::pair<hwloc_obj_type_t, View>, 7> kLevels{{{HWLOC_OBJ_PACKAGE, "SK"},
                                                                      {HWLOC_OBJ_L3CACHE, "L3"},
                                                                      {HWLOC_OBJ_L2CACHE, "L2"},
                                                                      {HWLOC_OBJ_L1CACHE, "L1"},
                                                                      {HWLOC_OBJ_CORE, "CR"},
                                                                      {HWLOC_OBJ_PU, "HT"},
                                                                      {HWLOC_OBJ_NUMANODE, "NM"}}};
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> cpus(hwloc_bitmap_alloc(),
                                                                       hwloc_bitmap_free);
  if (hwloc_bitmap_list_sscanf(cpus.get(), cpu_list.c_str()) != 0) return {};
  std::vector<std::string> levels;
  for (const auto &[type, label] : kLevels) {
    RankSet indexes;
    for (hwloc_obj_t object = nullptr;
         (object = hwloc_get_next_obj_by_type(machine, type, object)) != nullptr;) {
      if (hwloc_bitmap_intersects(object->cpuset, cpus.get()) != 0)
        indexes.add(object->logical_index);
    }
    if (!indexes.empty()) levels.push_back(std::string(label) + indexes.text());
  }
  return join(levels, ":");
}

// MPI libraries choose a network card by the I/O devices, so the scan keeps those, as theirs would.
[[noreturn]] void scan(const wire::launch::TopologyConfig &config) {
  // Loading these takes a quarter of the scan. hwloc can write XML itself, and MPI needs no
  // displays.
  ::setenv("HWLOC_PLUGINS_BLACKLIST", "hwloc_xml_libxml,hwloc_gl", 1);
  hwloc_topology_t machine = nullptr;
  char *xml = nullptr;
  int size = 0;
  if (hwloc_topology_init(&machine) != 0 ||
      hwloc_topology_set_io_types_filter(machine, HWLOC_TYPE_FILTER_KEEP_IMPORTANT) != 0 ||
      hwloc_topology_load(machine) != 0 ||
      hwloc_topology_export_xmlbuffer(machine, &xml, &size, 0) != 0) {
    fail_system("scan the hardware");
  }
  wire::launch::Topology topology{xml, {}};
  for (const std::string &cpus : config.bindings)
    topology.localities.push_back(locality_of(machine, cpus));
  write_all(wire::launch::kControlFd, wire::frame(topology));
  // Unloading hwloc's plugins would only take time.
  ::_exit(0);
}

}  // namespace
}  // namespace muster::topology

int main() {
  using namespace muster;
  return process::run_daemon<wire::launch::TopologyConfig>("muster-topology", topology::scan);
}
