#include "pmix/depot.hpp"

#include <set>

#include "pmix/fence_data.hpp"
#include "pmix/line.hpp"
#include "util/limits.hpp"

namespace muster::pmix {
namespace {

// Less overwritten data than this is not worth looking for.
constexpr size_t kOverwrittenAllowed = 4 * limits::kMiB;

// PMIX_QUALIFIED_VALUE, the one key that all values with qualifiers go under.
constexpr View kQualified = "pmix.qual.val";

void stored(pmix_status_t /*status*/, void *update) { release<Infos>(update); }

}  // namespace

void Depot::hold(View parts) {
  if (parts.empty()) return;
  const std::lock_guard lock(mutex_);
  if (added_ > std::max(swept_, kOverwrittenAllowed)) drop_overwritten();
  added_ += parts.size();
  wire::for_each<wire::Part>(parts, [&](const wire::Part &part) {
    // libpmix has had this node's own since they were committed.
    const NodeId node = layout_.node_of(part.rank);
    if (node != host->config.node) held_[node].emplace_back(part.bytes);
  });
}

void Depot::release(Rank owner) {
  const std::lock_guard lock(mutex_);
  if (const auto node = held_.extract(layout_.node_of(owner))) hand_to_libpmix(node.mapped());
}

void Depot::release_all() {
  const std::lock_guard lock(mutex_);
  for (const auto &[node, fences] : std::exchange(held_, {})) hand_to_libpmix(fences);
}

// What does not parse is from another release of libpmix, and is left to direct modex.
void Depot::hand_to_libpmix(const Fences &fences) {
  auto update = std::make_unique<Infos>();
  const auto add = [&](const Committed &entry) {
    Infos process;
    process.add_rank(PMIX_RANK, entry.rank).adopt(entry.key, entry.value);
    update->add_array(PMIX_PROC_DATA, process);
    return false;
  };
  for (const Bytes &data : fences) catch_error([&] { filter_fence_data(data, add); });

  // With a negative number of local ranks, this call only adds to a namespace.
  const pmix_proc_t everyone = proc_of(host->nspace, PMIX_RANK_WILDCARD);
  Infos *kept = update.release();
  check(PMIx_server_register_nspace(everyone.nspace, -1, kept->data(), kept->size(), stored, kept),
        "store a fence's data");
}

void Depot::drop_overwritten() {
  swept_ = added_ = 0;
  for (auto &[node, fences] : held_) {
    std::set<std::tuple<Rank, std::string, Bytes>> seen;
    const auto is_latest = [&](const Committed &entry) {
      return seen.emplace(entry.rank, entry.key, entry.key == kQualified ? entry.packed : "")
          .second;
    };
    for (auto data = fences.rbegin(); data != fences.rend(); ++data) {
      if (catch_error([&] { *data = filter_fence_data(*data, is_latest); })) data->clear();
      swept_ += data->size();
    }
    std::erase(fences, Bytes());
  }
}

}  // namespace muster::pmix
