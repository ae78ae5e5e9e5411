// Runs muster-stacks on the node's ranks, for the hub and for the Watcher.
#pragma once

#include <list>

#include "core/node.hpp"
#include "host/helper.hpp"
#include "stacks/messages.hpp"

namespace muster::stacks {

class Sampler : NonCopyable {
 public:
  using Done = std::function<void(const std::vector<wire::stacks::Sample> &)>;

  Sampler(io::Loop &loop, core::Node &node);

  // A process can have only one tracer, so requests are served one at a time.
  void take(wire::stacks::Depth depth, Done done);
  void take(wire::stacks::Depth depth, const RankSet &ranks, Done done);
  void take(wire::stacks::Depth depth, std::vector<wire::stacks::Task> tasks, Done done);

 private:
  struct Request {
    wire::stacks::Config config;
    Done done;
  };

  void begin();
  void answer(const Take &request);

  io::Loop &loop_;
  core::Node &node_;
  std::list<Request> requests_;
  std::unique_ptr<host::Helper> helper_;
};

}  // namespace muster::stacks
