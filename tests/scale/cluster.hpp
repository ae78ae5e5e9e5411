// The product's own hub and nodes, and its codec, on a modelled network with a simulated clock.
//
// A host handles one thing at a time, and has one full-duplex link into a switch that never blocks.
#pragma once

#include <queue>

#include "core/hub.hpp"
#include "core/node.hpp"
#include "tests/scale/heap.hpp"

namespace muster::scale {

// Times are in microseconds.
struct Model {
  double latency = 50;
  double bytes_per_microsecond = 1250;
  // CPU time: to send or to receive a message, at each end of a handshake, and for a rank's request
  // or reply.
  double message = 10;
  double handshake = 100;
  double rank = 5;
  // CPU time for each byte on a link, at each end.
  double byte = 0;
  // If not 0, all hosts share this many cores.
  double cores = 0;
};

class Cluster : step::Launcher {
 public:
  struct Usage {
    size_t sent = 0;
    size_t received = 0;
    Account memory;
    // What the core really took, on this machine.
    std::chrono::nanoseconds real_time{};
  };

  Cluster(uint32_t nodes, uint32_t ranks_each, const Settings &settings, const Model &model);
  ~Cluster() override;

  // These return the microseconds until they are over.
  double join();
  // `call` is made for each rank, which must then be released, unless the step ends.
  double on_every_rank(const std::function<void(core::Node &, Rank)> &call);
  void release(Rank rank);

  // Runs until every host is idle.
  void rest();
  // When the hub of a large step had a connection from every node.
  double last_connection() const { return last_connection_; }

  // Over the latest of those. Memory is complete only for the hub, the root and every 256th node.
  const Usage &usage(NodeId id) const;
  uint32_t node_count() const { return static_cast<uint32_t>(hosts_.size() - 1); }

  std::vector<std::string> said;

 private:
  class Host;
  struct Parcel;

  struct Event {
    double time;
    uint64_t order;
    std::function<void()> action;

    bool operator<(const Event &other) const {
      return std::tie(time, order) > std::tie(other.time, other.order);
    }
  };

  void print_message(const std::string &line) override { said.push_back(line); }
  void end_step(int exit_code) override;

  Host &host(NodeId id) const { return *hosts_[id == kHub ? node_count() : id]; }
  void at(double time, std::function<void()> action);
  void step();
  double run(size_t releases);

  const Model model_;
  const uint32_t ranks_each_;
  std::vector<std::unique_ptr<Host>> hosts_;
  std::vector<double> cores_free_at_;
  std::priority_queue<Event> events_;
  uint64_t last_order_ = 0;
  double now_ = 0;
  size_t unreleased_ = 0;
  double last_release_ = 0;
  double last_connection_ = 0;
};

}  // namespace muster::scale
