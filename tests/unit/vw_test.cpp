// Vowpal Wabbit's spanning tree, and the protocol that tells each worker its place in it.
#include "proto/vw/server.hpp"
#include "proto/vw/tree.hpp"
#include "tests/unit/fake_step.hpp"

namespace muster::test::vw_test {
namespace {

using namespace vw;

TEST(vw, the_tree_is_binary_and_has_the_fewest_possible_edges_between_nodes) {
  Random random;
  for (int trial = 0; trial < 200; ++trial) {
    const Placement placement = any_placement(random);
    note_case(show(placement));
    const step::Layout layout(roster_of(placement), placement.size());
    std::vector<int> children(layout.size());
    size_t crossings = 0;
    for (Rank rank = 0; rank < layout.size(); ++rank) {
      const std::optional<Rank> parent = links_of(rank, layout).parent;
      if (parent) ++children[*parent];
      if (parent && placement[*parent] != placement[rank]) ++crossings;
      Rank top = rank;
      for (uint32_t left = layout.size(); left > 0; --left) {
        top = links_of(top, layout).parent.value_or(top);
      }
      EXPECT_EQ(top, layout.roster()[0].ranks.front());
    }
    EXPECT_EQ(crossings, layout.roster().size() - 1);
    for (Rank rank = 0; rank < layout.size(); ++rank) {
      EXPECT_EQ(links_of(rank, layout).children, children[rank]);
      EXPECT(children[rank] <= 2);
    }
  }
}

struct Worker : io::Client {
  Worker(Service &service, uint64_t total, uint64_t id) : server(service, *this) {
    const std::array<uint64_t, 3> greeting{1, total, id};
    EXPECT_EQ(server.serve(bytes_of(greeting).substr(1)), 0);
    EXPECT_EQ(server.serve(bytes_of(greeting)), sizeof greeting);
  }

  void send(View bytes, SharedBytes /*tail*/, Fd /*attached*/) override { heard += bytes; }
  void hang_up() override { hung_up = true; }

  Bytes heard;
  bool hung_up = false;
  SpanningTreeServer server;
};

// Two nodes of one rank each.
struct Served {
  Random random;
  FakeStep step{Placement{0, 1}, 2, random};
  Service first{step.node(0), "10.0.0.1"};
  Service second{step.node(1), "10.0.0.2"};
};

Bytes accepted_with(uint16_t children) {
  return Bytes(bytes_of(int32_t{1})) + Bytes(bytes_of(children));
}

TEST(vw, a_worker_gets_its_parents_address_once_all_workers_have_sent_a_port) {
  Served served;
  Worker root(served.first, 2, 0);
  Worker leaf(served.second, 2, 1);
  served.step.settle();
  EXPECT_EQ(root.server.serve("gp"), 2);
  served.step.settle();
  EXPECT_EQ(root.heard, accepted_with(1));
  EXPECT_EQ(leaf.server.serve("xy"), 2);
  served.step.settle();
  EXPECT_EQ(root.heard, accepted_with(1) + Bytes(6, '\xff'));
  EXPECT_EQ(leaf.heard, accepted_with(0) + "\12\0\0\1gp"s);
  EXPECT(root.hung_up && leaf.hung_up);
}

TEST(vw, a_worker_with_a_wrong_total_or_node_id_is_refused_with_the_reason) {
  Served served;
  const Worker waiting(served.first, 2, 0);
  const auto expect_refusal = [&](uint64_t total, uint64_t id, const std::string &reason) {
    const Worker worker(served.first, total, id);
    EXPECT_EQ(worker.heard, Bytes(4, '\0'));
    EXPECT(worker.hung_up);
    served.step.settle();
    EXPECT_EQ(served.step.said.back(), "a Vowpal Wabbit worker on n0 is refused: " + reason);
  };
  expect_refusal(3, 0, "it has --total 3, but the step has 2 tasks");
  expect_refusal(2, uint64_t{1} << 32, "it has --node 4294967296, which is not below --total 2");
  expect_refusal(2, 1, "--node 1 is a duplicate: it belongs to rank 1, on another node");
  expect_refusal(2, 0, "--node 0 is a duplicate: a worker with that id is waiting already");
  EXPECT(!waiting.hung_up);
}

}  // namespace
}  // namespace muster::test::vw_test
