// What one node brings to a PMIx fence: every key that its ranks have committed.
//
// The layout is libpmix's own, and is read only under the releases for which it is known here.
#pragma once

#include <functional>

#include "pmix/values.hpp"

namespace muster::pmix {

bool fence_layout_is_known();

struct Committed {
  Rank rank;
  const std::string &key;
  // The value as it travels, and unpacked. That may be moved from.
  View packed;
  pmix_value_t &value;
};

// The same data with only the entries that `keeps` wants, or nothing if it wants none. Throws
// unless the data parses to the end.
Bytes filter_fence_data(View data, const std::function<bool(const Committed &)> &keeps);

}  // namespace muster::pmix
