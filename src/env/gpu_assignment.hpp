// Assigns each of a node's tasks a GPU: the task's index among the tasks that see the same GPUs,
// modulo the number of those GPUs.
#pragma once

#include <map>

#include "wire/local.hpp"

namespace muster::env {

class GpuAssignment {
 public:
  explicit GpuAssignment(const RankSet &ranks) {
    for (const Rank rank : ranks.list()) visible_[rank];
  }

  // Only the first call for a rank counts.
  void set_visible(Rank rank, const wire::local::VisibleGpus &gpus) {
    if (!visible_.at(rank)) visible_[rank] = gpus;
  }

  uint32_t count(Rank rank) const { return visible_.at(rank).value().count; }

  // Returns nothing while the result depends on a lower rank whose GPUs are not known yet.
  std::optional<uint32_t> device(Rank rank) const {
    const wire::local::VisibleGpus &own = visible_.at(rank).value();
    if (own.count <= 1) return 0;
    uint32_t earlier = 0;
    for (auto other = visible_.begin(); other->first < rank; ++other) {
      if (!other->second) return std::nullopt;
      if (other->second->identity == own.identity) ++earlier;
    }
    return earlier % own.count;
  }

 private:
  std::map<Rank, std::optional<wire::local::VisibleGpus>> visible_;
};

}  // namespace muster::env
