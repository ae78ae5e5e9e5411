// The node's tasks, for ending those that the agent's end would leave stranded.
//
// A libpmix client that loses its server as it sends a request waits for the reply for ever, and
// with the agent or the hub gone, nothing else may be left to end it.
#pragma once

#include <map>

#include "proto/pmix/messages.hpp"
#include "util/fd.hpp"

namespace muster::pmix {

class Tasks {
 public:
  explicit Tasks(const wire::pmix::Brief &config);

  void kill(const RankSet &ranks) const;

 private:
  std::map<Rank, Fd> handles_;
};

}  // namespace muster::pmix
