#include "pmix/delta.hpp"

#include "pmix/fence_data.hpp"

namespace muster::pmix {

Delta::Trimmed Delta::trim(const RankSet &members, View data) {
  if (data.empty()) return {};
  const std::lock_guard lock(mutex_);
  const uint64_t known = delivered_[members.text()];
  const auto is_news = [&](const Committed &entry) {
    Value &latest = values_[{entry.rank, entry.key}];
    if (entry.packed != latest.packed) latest = {Bytes(entry.packed), ++version_};
    return latest.changed_at > known;
  };
  Bytes trimmed;
  if (!fence_layout_is_known() ||
      catch_error([&] { trimmed = filter_fence_data(data, is_news); })) {
    // What this carries is not on record, so no group may be assumed to have anything.
    delivered_.clear();
    return {Bytes(data), 0};
  }
  return {std::move(trimmed), version_};
}

void Delta::delivered(const RankSet &members, uint64_t version) {
  const std::lock_guard lock(mutex_);
  if (version != 0) delivered_[members.text()] = version;
}

}  // namespace muster::pmix
