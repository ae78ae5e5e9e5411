// Checks that all ranks made the same collective call. Agents use it for a round, and libmuster for
// a call on direct rank-to-rank links.
#pragma once

#include <optional>

#include "util/error.hpp"

namespace muster::wire {

// Keeps the least and the greatest call that it is given: if those two are equal, all calls are.
// Two checks can thus be merged, in any order, by adding the two calls of one to the other.
//
// A Call has operator== and operator<, and a function describe(call) for messages.
template <class Call>
class CallCheck {
 public:
  struct Made {
    Call call;
    uint32_t rank = 0;

    bool operator<(const Made &other) const {
      return call == other.call ? rank < other.rank : call < other.call;
    }
  };

  explicit CallCheck(const Made &first) : least_(first), greatest_(first) {}

  void add(const Made &made) {
    if (made < least_) least_ = made;
    if (greatest_ < made) greatest_ = made;
  }

  const Made &least() const { return least_; }
  const Made &greatest() const { return greatest_; }

  bool agrees() const { return least_.call == greatest_.call; }

  Error mismatch() const {
    return {MUSTER_ERR_MISMATCH,
            str_format("ranks disagree: rank {} called {}, but rank {} called {}", least_.rank,
                       describe(least_.call), greatest_.rank, describe(greatest_.call))};
  }

 private:
  Made least_;
  Made greatest_;
};

}  // namespace muster::wire
