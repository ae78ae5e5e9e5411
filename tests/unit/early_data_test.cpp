// The start of a large step: datagrams that go ahead of a link's connection, and addresses that the
// hub sends unasked.
#include <poll.h>

#include "overlay/datagram_socket.hpp"
#include "step/hub_neighbours.hpp"
#include "tests/unit/test.hpp"
#include "util/socket.hpp"

namespace muster::test::early_data_test {
namespace {

using overlay::Datagram;
using Texts = std::vector<std::string>;

constexpr uint64_t kLink = 77;
constexpr View kSecret = "0123456789abcdef0123456789abcdef";

// One end of a link. The test carries its datagrams, and sets off its timer.
struct End {
  explicit End(NodeId self, uint64_t link = kLink)
      : data(
            sequence, self, link,
            [this](const Datagram &datagram) { datagrams.push_back(wire::encode(datagram)); },
            [this](Duration delay, std::function<void()> action) {
              struct Entry : Cancellable {
                std::shared_ptr<std::function<void()>> action;
              };
              auto entry = std::make_unique<Entry>();
              timer = entry->action = std::make_shared<std::function<void()>>(std::move(action));
              delays.push_back(delay);
              return entry;
            }) {}

  void send(const std::string &text, bool is_urgent = true) {
    sent.push_back(text);
    sequence.keep(share(step::Message(step::Notice{text}).encode()));
    if (is_urgent) data.send_kept();
  }

  void deliver(View message) { got.push_back(step::decode_as<step::Notice>(message).value().text); }

  void receive(View datagram) {
    data.receive(wire::decode<Datagram>(datagram), [this](View message) { deliver(message); });
  }

  // Returns whether a timer was set.
  bool time_out() {
    const auto action = timer.lock();
    if (action) (*action)();
    return action != nullptr;
  }

  void connect_to(End &other) const {
    other.data.stop();
    other.sequence.receive(step::Message(sequence.resume_point()).encode());
    for (const SharedBytes &message : sequence.kept()) {
      if (other.sequence.receive(*message)) other.deliver(*message);
    }
  }

  Texts sent;
  Texts got;
  std::vector<Bytes> datagrams;
  std::vector<Duration> delays;
  std::weak_ptr<std::function<void()>> timer;
  overlay::Sequence sequence;
  overlay::EarlyData data;
};

TEST(early_data, a_join_takes_one_datagram_each_way) {
  End agent(3);
  End hub(kHub);
  agent.data.batch([&] {
    agent.send("join");
    agent.send("listening");
  });
  EXPECT_EQ(agent.datagrams.size(), 1);
  hub.data.receive(wire::decode<Datagram>(agent.datagrams[0]),
                   [&](View) { hub.send("an answer"); });
  EXPECT_EQ(hub.datagrams.size(), 1);
  agent.receive(hub.datagrams[0]);
  EXPECT_EQ(agent.got, {"an answer", "an answer"});
  EXPECT(!agent.time_out() && !hub.time_out());
  EXPECT_EQ(agent.datagrams.size(), 1);
}

TEST(early_data, other_messages_and_long_ones_wait_for_the_connection) {
  End agent(3);
  End hub(kHub);
  agent.send("join");
  agent.send("report", false);
  EXPECT(agent.time_out());
  hub.receive(agent.datagrams.at(1));
  EXPECT_EQ(hub.got, {"join"});

  agent.send(std::string(overlay::EarlyData::kMostBytes, 'x'));
  hub.receive(agent.datagrams.back());
  EXPECT_EQ(hub.got, {"join", "report"});
  agent.connect_to(hub);
  EXPECT_EQ(hub.got, agent.sent);
}

TEST(early_data, nodes_try_again_in_turn_and_ever_more_slowly) {
  End first(0);
  End later(4000);
  for (End *agent : {&first, &later}) {
    agent->send("join");
    EXPECT(agent->time_out() && agent->time_out());
    agent->data.stop();
    EXPECT(!agent->time_out());
  }
  EXPECT_EQ(first.delays, {10ms, 20ms, 40ms});
  EXPECT_EQ(later.delays, {110ms, 220ms, 440ms});
}

TEST(early_data, a_reflected_datagram_or_another_links_is_not_accepted) {
  End agent(3);
  End hub(kHub);
  const End other_agent(4, kLink + 1);
  agent.send("join");
  hub.send("selection");
  const auto from_agent = wire::decode<Datagram>(agent.datagrams.at(0));
  const auto from_hub = wire::decode<Datagram>(hub.datagrams.at(0));
  EXPECT(hub.data.accepts(from_agent) && agent.data.accepts(from_hub));
  EXPECT(!hub.data.accepts(from_hub) && !agent.data.accepts(from_agent));
  EXPECT(!other_agent.data.accepts(from_hub));
}

TEST(early_data, each_message_arrives_once_and_in_order_whatever_befalls_the_datagrams) {
  size_t came_early = 0;
  for (uint64_t schedule = 0; schedule < 500; ++schedule) {
    Random random(schedule);
    End agent(3);
    End hub(kHub);
    const auto carry_any = [&](const End &from, End &to) {
      if (!from.datagrams.empty()) to.receive(from.datagrams[random.below(from.datagrams.size())]);
    };
    for (uint32_t turn = random.below(60); turn > 0; --turn) {
      const auto [end, other] = random.one_in(2) ? std::tie(agent, hub) : std::tie(hub, agent);
      if (random.one_in(3)) end.send(random.text(random.below(400), "abc"), random.one_in(2));
      if (random.one_in(5)) end.time_out();
      carry_any(end, other);
    }
    came_early += agent.got.size() + hub.got.size();
    agent.connect_to(hub);
    carry_any(agent, hub);
    carry_any(hub, agent);
    hub.connect_to(agent);
    carry_any(hub, agent);
    EXPECT_EQ(hub.got, agent.sent);
    EXPECT_EQ(agent.got, hub.sent);
  }
  EXPECT(came_early > 500);
}

TEST(datagram_socket, only_an_unaltered_datagram_of_the_same_step_gets_through) {
  io::Loop loop;
  Texts got;
  const overlay::DatagramSocket::OnDatagram keep = [&](const Datagram &datagram, const auto &) {
    got.emplace_back(datagram.messages.at(0));
    if (got.back() == "last") loop.stop();
  };
  const Address loopback{"127.0.0.1", 0};
  const overlay::DatagramSocket hub(loop, loopback, kSecret, keep);
  const overlay::DatagramSocket agent(loop, loopback, kSecret, keep);
  const overlay::DatagramSocket stranger(loop, loopback, Bytes(kSecret.size(), 'x'), keep);
  const SocketAddress to_hub = to_socket_address(local_address(hub.socket()));

  agent.send({{}, {"a secret text"}}, to_socket_address(local_address(stranger.socket())));
  EXPECT(wait_ready(stranger.socket(), POLLIN, 10s));
  std::array<char, 256> buffer{};
  const Bytes packet(buffer.data(), ::recv(stranger.socket(), buffer.data(), buffer.size(), 0));
  EXPECT_EQ(packet.find("secret"), Bytes::npos);

  const auto send_raw = [&](View bytes) {
    ::sendto(stranger.socket(), bytes.data(), bytes.size(), 0, &to_hub.any, to_hub.size());
  };
  for (size_t place = 0; place < packet.size(); place += 4) {
    Bytes altered = packet;
    altered[place] ^= 1;
    send_raw(altered);
    send_raw(View(packet).substr(0, place));
  }
  stranger.send({{}, {"of another step"}}, to_hub);
  send_raw(packet);
  agent.send({{}, {"last"}}, to_hub);
  loop.run();
  EXPECT_EQ(got, {"a secret text", "last"});
}

// A hub whose nodes join and listen in any order.
struct Announcing : step::Transport {
  explicit Announcing(uint32_t count) {
    std::vector<NodeId> order = RankSet::below(count).list();
    Random().shuffle(order);
    for (const NodeId node : order) {
      const Address address{str_format("10.0.0.{}", node), 9};
      deliver(node, step::Join{node, count, count, {}, {address.host, 0}});
      deliver(node, step::Listening{address});
    }
    if (due) due();
  }

  void multicast(std::span<const NodeId> to, const step::Message &message) override {
    if (to.empty()) return;
    for (const auto &[node, address] : message.as<step::Neighbours>()->addresses) {
      EXPECT_EQ(address.text(), str_format("10.0.0.{}:9", node));
      known[to.front()].insert(node);
    }
  }
  Time now() const override { return {}; }
  Timer after(Duration /*delay*/, std::function<void()> action) override {
    due = std::move(action);
    return {};
  }

  step::NodeTable nodes{*this, {}};
  step::NeighbourAnnouncer announcer{*this, nodes, 16};
  std::function<void()> due;
  std::map<NodeId, std::set<NodeId>> known;
};

TEST(neighbours, each_node_of_a_large_step_is_sent_the_addresses_that_it_dials) {
  EXPECT(Announcing(127).known.empty());
  const auto known = Announcing(128).known;
  EXPECT_EQ(known.size(), 128);
  EXPECT_EQ(known.at(0), {1, 127});
  EXPECT_EQ(known.at(20), {1, 40, 41});
  EXPECT_EQ(known.at(127), {7, 125, 126});
}

}  // namespace
}  // namespace muster::test::early_data_test
