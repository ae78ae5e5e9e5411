// The state that a node's connections to PyTorch's store share: the cache, and which ranks have
// joined the store.
//
// A client joins by adding 1 to the key "init/", which init_process_group() makes it do. torch's
// own server waits at that point for all ranks, and lives until rank 0 destroys it. In muster,
// joining is a round, so that a missing rank is reported, and each such round starts a new
// generation of the store, with no keys. A rank that still has a joined connection, such as a task
// with several workers, stays in its current generation.
#pragma once

#include "core/node.hpp"
#include "proto/torch/node_cache.hpp"

namespace muster::torch {

class Service : NonCopyable {
 public:
  using Done = std::function<void(const Error &)>;

  explicit Service(core::Node &node);

  core::Node &node() { return node_; }
  Cache &cache() { return cache_; }

  // Each join() that does not throw must be matched by a leave().
  void join(Rank rank, Done done);
  void leave(Rank rank);

  bool has_members() const { return !members_.empty(); }

  // Has srun print why a client's connection is closed, since torch's protocol cannot carry an
  // error. Prints at most once for each rank.
  void report_refusal(Rank rank, const Error &error);

 private:
  struct Member {
    size_t connections = 0;
    // Not empty while the rank is in a round.
    std::vector<Done> joining;
  };

  core::Node &node_;
  step::Transport &transport_;
  Cache cache_;
  std::map<Rank, Member> members_;
  RankSet reported_;
};

}  // namespace muster::torch
