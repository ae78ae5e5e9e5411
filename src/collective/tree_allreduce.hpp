// Allreduce over a binary tree of a group's ranks, connected on first use.
//
// First the ranks check that they agree on the call. Then the data goes up in chunks, each rank
// adding its children's to its own in a fixed order, and the root's result comes back down. So
// every rank gets the same bits, and the same in every run.
#pragma once

#include <mutex>

#include "collective/peer.hpp"
#include "collective/reduction.hpp"

namespace muster::collective {

class TreeAllreduce : Pinned {
 public:
  explicit TreeAllreduce(client::Group &group) : group_(group) {}

  void run(const void *in, void *out, size_t count, int type, int op);

 private:
  struct Intent;

  void connect();
  Fault agree(Intent intent);
  void reduce(std::span<char> data, const Reduction &reduction);
  void spread(std::span<char> data);

  client::Group &group_;
  std::mutex mutex_;
  bool connected_ = false;
  // Once a link has failed, the streams are out of step for good.
  Fault broken_;
  std::optional<Peer> parent_;
  std::vector<Peer> children_;
};

}  // namespace muster::collective
