// Finding a network that all nodes share, and reserving ports for the frameworks.
#include <netinet/in.h>
#include <sys/socket.h>

#include "netselect/hub_coordinator.hpp"
#include "netselect/probe.hpp"
#include "tests/unit/test.hpp"

namespace muster::test::netselect_test {
namespace {

using Hosts = std::vector<std::string>;

// The hub's side, for three nodes of one rank each. n0 reaches srun from "eth".
class Selected : public step::Transport, step::Launcher {
 public:
  void join(NodeId node) {
    deliver(node,
            step::Join{node, 3, 3, {str_format("n{}", node), RankSet::of({&node, 1})}, {"eth", 0}});
  }

  void offer_to_all(const netselect::Candidates &candidates) {
    for (const NodeId node : {0, 1, 2}) join(node);
    deliver(0, candidates);
  }

  std::map<NodeId, Hosts> probed;
  std::map<NodeId, netselect::Selection> selected;
  std::vector<std::string> said;
  std::function<void()> deadline;

 private:
  void print_message(const std::string &line) override { said.push_back(line); }
  void end_step(int /*exit_code*/) override {}

  void multicast(std::span<const NodeId> to, const step::Message &message) override {
    for (const NodeId node : to) {
      if (const auto *request = message.as<netselect::ProbeRequest>())
        probed[node] = request->hosts;
      if (const auto *selection = message.as<netselect::Selection>()) selected[node] = *selection;
    }
  }
  Time now() const override { return {}; }
  Timer after(Duration /*delay*/, std::function<void()> action) override {
    deadline = std::move(action);
    return {};
  }

  step::NodeTable nodes_{*this, {}};
  netselect::Coordinator coordinator_{*this, nodes_, *this};
};

netselect::Candidates three_networks() {
  return {{"ib", "storage", "eth"}, {"ib", "eth"}, 4242, {}};
}

TEST(netselect, an_empty_candidate_address_is_refused) {
  Selected step;
  EXPECT_REFUSED(step.offer_to_all({{"ib", ""}, {}, 4242, {}}), MUSTER_ERR_PROTOCOL,
                 "a list of candidate addresses is malformed");
}

TEST(netselect, a_root_node_with_one_address_has_it_selected_without_probes) {
  Selected step;
  step.join(0);
  step.deliver(0, netselect::Candidates{{"eth"}, {}, 0, {7, 8, 9}});
  step.join(2);
  EXPECT(step.probed.empty());
  EXPECT_EQ(step.selected.at(2).host, "eth");
  EXPECT_EQ(step.selected.at(2).ports.jax, 8);
}

TEST(netselect, a_healthy_cluster_probes_only_the_best_address_and_the_nccl_and_gloo_defaults) {
  Selected step;
  step.offer_to_all(three_networks());
  step.deliver(1, netselect::ProbeResult{});
  EXPECT(step.selected.empty());
  step.deliver(2, netselect::ProbeResult{});
  EXPECT_EQ(step.probed.at(2), Hosts{"ib", "eth"});
  EXPECT_EQ(step.selected.size(), 3);
  EXPECT_EQ(step.selected.at(1).host, "ib");
  EXPECT_EQ(step.selected.at(1).library_addresses.gloo, "eth");
}

TEST(netselect, the_next_best_network_is_selected_if_one_node_cannot_reach_the_best) {
  Selected step;
  step.offer_to_all(three_networks());
  step.deliver(1, netselect::ProbeResult{});
  step.deliver(2, netselect::ProbeResult{{"ib"}});
  EXPECT_EQ(step.probed.at(1), Hosts{"ib", "eth", "storage"});
  step.deliver(1, netselect::ProbeResult{});
  step.deliver(2, netselect::ProbeResult{{"ib"}});
  EXPECT_EQ(step.selected.at(0).host, "storage");
  EXPECT_EQ(step.selected.at(0).common, Hosts{"eth", "storage"});
  EXPECT_EQ(step.selected.at(0).library_addresses.nccl, "storage");
  EXPECT(step.said.empty());
}

TEST(netselect, the_network_that_reaches_srun_is_selected_if_a_node_misses_the_deadline) {
  Selected step;
  step.join(0);
  step.deliver(0, three_networks());
  step.join(1);
  step.deliver(1, netselect::ProbeResult{});
  EXPECT(step.selected.empty());
  step.deadline();
  step.join(2);
  EXPECT_EQ(step.selected.at(1).host, "eth");
  EXPECT_EQ(step.selected.at(2).host, "eth");
}

TEST(netselect, a_node_that_leaves_is_not_waited_for) {
  Selected step;
  step.offer_to_all(three_networks());
  step.deliver(1, netselect::ProbeResult{});
  step.deliver(2, step::Leave{});
  EXPECT_EQ(step.selected.at(1).host, "ib");
}

TEST(netselect, the_other_nodes_get_an_error_if_the_root_node_leaves) {
  Selected step;
  step.offer_to_all(three_networks());
  step.deliver(0, step::Leave{});
  EXPECT_EQ(step.selected.at(1).error,
            Error{MUSTER_ERR_LOST, "n0, which has rank 0, left the step before it began"});
}

bool reaches(io::Loop &loop, View secret, const Address &address) {
  const netselect::Probe probe(loop, secret, "127.0.0.1", address, [&] { loop.stop(); });
  loop.run();
  return probe.state() == netselect::Probe::State::reached;
}

TEST(probe_port, a_probe_succeeds_only_with_the_steps_secret_and_while_the_responder_exists) {
  io::Loop loop;
  const Bytes secret(32, 'a');
  std::optional<netselect::ProbeResponder> probe_port(std::in_place, loop, secret, PortRange{});
  const Address address{"127.0.0.1", probe_port->port()};
  EXPECT(reaches(loop, secret, address));
  EXPECT(!reaches(loop, Bytes(32, 'b'), address));
  probe_port.reset();
  EXPECT(!reaches(loop, secret, address));
}

TEST(ports, a_reserved_port_is_refused_to_muster_but_a_server_with_so_reuseaddr_can_bind_it) {
  std::optional<ReservedPort> reserved(std::in_place, PortRange{});
  const uint16_t port = reserved->number();
  const std::string in_use = str_format("every port in {0}-{0} is in use", port);
  EXPECT_REFUSED(ReservedPort({port, port}), MUSTER_ERR_SYSTEM, in_use);
  EXPECT_REFUSED(listen_tcp("127.0.0.1", {port, port}), MUSTER_ERR_SYSTEM, in_use);

  Fd server(::socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in where{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  const auto *address = reinterpret_cast<const sockaddr *>(&where);
  EXPECT(::bind(server.get(), address, sizeof where) != 0);
  const int on = 1;
  ::setsockopt(server.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  EXPECT(::bind(server.get(), address, sizeof where) == 0 && ::listen(server.get(), 1) == 0);

  reserved.reset();
  EXPECT_REFUSED(ReservedPort({port, port}), MUSTER_ERR_SYSTEM, in_use);
  server.reset();
  EXPECT_EQ(ReservedPort({port, port}).number(), port);
}

}  // namespace
}  // namespace muster::test::netselect_test
