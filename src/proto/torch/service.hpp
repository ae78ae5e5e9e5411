// What a node's connections to PyTorch's store share: which ranks have joined it.
//
// A client joins by adding 1 to the key "init/", as init_process_group() has it do. torch's own
// server waits there for all ranks, and lives until rank 0 drops it. Here a rank's joining is a
// collective round, so that a missing rank is reported, and each round begins an era with no keys.
// A rank that still has a joined connection, as one with several workers does, stays in its era.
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

  // Each is matched by a leave(), unless it throws.
  void join(Rank rank, Done done);
  void leave(Rank rank);

  // Before the node hears of it.
  void exited(Rank rank, std::optional<int> status);

  // Has srun say why a client is hung up on, which the protocol cannot. Once for each rank.
  void report_refusal(Rank rank, const Error &error);

 private:
  struct Member {
    size_t connections = 0;
    // Not empty while the rank is in a round.
    std::vector<Done> joining;
    std::optional<Time> left_at;
  };

  core::Node &node_;
  step::Transport &transport_;
  Cache cache_;
  std::map<Rank, Member> members_;
  RankSet reported_;
};

}  // namespace muster::torch
