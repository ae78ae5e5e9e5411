// Parsers together with the logic behind them, in a step of four ranks on two nodes.
#include "core/hub.hpp"
#include "netselect/hub_coordinator.hpp"
#include "proto/native/server.hpp"
#include "proto/pmi/pmi1.hpp"
#include "proto/pmix/session.hpp"
#include "proto/torch/hub_store.hpp"
#include "proto/torch/server.hpp"
#include "proto/vw/server.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/unit/pmix_client.hpp"

namespace muster::fuzz {
namespace {

using namespace std::literals;

// Everything around the code under test. Messages go nowhere, and timers wait for fire_timers().
class World : public step::Transport, public step::Launcher, public io::Client {
 public:
  static wire::NodeEntry entry(NodeId node) {
    return {str_format("n{}", node), RankSet::of(std::vector<Rank>{2 * node, 2 * node + 1}), 0, 4};
  }

  void fire_timers() {
    for (const auto &timer : std::exchange(timers_, {})) {
      if (const auto action = timer.lock()) (*action)();
    }
  }

  void multicast(std::span<const NodeId> /*to*/, const step::Message & /*message*/) override {}
  Time now() const override { return {}; }
  Timer after(Duration /*delay*/, std::function<void()> action) override {
    struct Held : Cancellable {
      std::shared_ptr<std::function<void()>> action;
    };
    auto held = std::make_unique<Held>();
    held->action = std::make_shared<std::function<void()>>(std::move(action));
    timers_.emplace_back(held->action);
    return held;
  }

  void print_message(const std::string & /*line*/) override {}
  void end_step(int /*exit_code*/) override {}

  void send(View /*head*/, SharedBytes /*tail*/, Fd /*attached*/) override {}
  void hang_up() override {}

 private:
  std::vector<std::weak_ptr<std::function<void()>>> timers_;
};

// A node of its own has no other to wait for, so a rank's collectives get to their end.
struct Solitary {
  World world;
  core::Node node{{"7.0", 0, 1, 1, {"n0", RankSet::below(1), 0, 1}}, {}, world};
};

void feed(io::Protocol &protocol, View input, World &world) {
  while (const size_t used = input.empty() ? 0 : protocol.serve(input)) {
    require(used <= input.size());
    input.remove_prefix(used);
    world.fire_timers();
  }
}

TARGET(native) {
  Solitary alone;
  const Bytes secret(32, 's');
  native::Native native(alone.node, alone.world, 0, secret);
  feed(native, input, alone.world);
}

TARGET(pmi) {
  Solitary alone;
  pmi::Service service(alone.node);
  pmi::Pmi1 pmi(service, alone.world, 0);
  feed(pmi, input, alone.world);
}

TARGET(pmix_greeting) {
  Solitary alone;
  pmix::Service service(alone.node, {});
  pmix::Session session(service, alone.world);
  feed(session, input, alone.world);
}

// Two ranks of one node, one in each encoding, that have greeted. Each request is a byte for the
// rank, a byte for its size, and its body.
TARGET(pmix) {
  World world;
  core::Node node({"7.0", 0, 1, 2, {"n0", RankSet::below(2), 0, 2}}, {}, world);
  pmix::Service service(node, Settings::from("on-failure=continue"));
  std::array<pmix::Session, 2> sessions{{{service, world}, {service, world}}};
  feed(sessions[0], test::pmix_greeting(0, "6.1.0", "v41") + test::pmix_request(100, "\2\0"sv),
       world);
  feed(sessions[1], test::pmix_greeting(1, "3.2.5", "v3") + test::pmix_request(100, "\0\0\0\1\0"sv),
       world);
  catch_error([&] {
    uint32_t tag = 100;
    for (Reader in(input); !in.done();) {
      pmix::Session &session = sessions.at(in.number<uint8_t>() % 2);
      feed(session, test::pmix_request(++tag, in.raw(in.number<uint8_t>())), world);
    }
  });
  for (pmix::Session &session : sessions) session.on_closed();
  world.fire_timers();
}

// Whatever value is accepted survives a change of encoding.
TARGET(pmix_value) {
  using pmix::Encoding;
  const auto encoded = [](pmix::Value value, Encoding to) {
    return pmix::Packer(to).value(value).take();
  };
  const Bytes fixed = encoded(pmix::Unpacker(input, Encoding::compact).value(), Encoding::fixed);
  require(!catch_error([&] {
    const Bytes compact = encoded({Encoding::fixed, fixed}, Encoding::compact);
    require(encoded({Encoding::compact, compact}, Encoding::fixed) == fixed);
  }));
}

TARGET(vw) {
  Solitary alone;
  vw::Service service(alone.node, "127.0.0.1");
  vw::SpanningTreeServer server(service, alone.world);
  feed(server, input, alone.world);
}

// A node and the hub's store, with two clients. The first byte says where the first one's part
// ends.
TARGET(torch) {
  struct Wire : World {
    void multicast(std::span<const NodeId> to, const step::Message &message) override {
      if (!to.empty()) sent.push_back(message.encode());
    }
    std::deque<Bytes> sent;
  } world, hub_world;
  core::Node node({"7.0", 0, 1, 1, {"n0", RankSet::below(1), 0, 1}}, {}, world);
  step::NodeTable nodes(hub_world, {});
  torch::HubStore hub_store(hub_world, nodes);
  torch::Service service(node);
  const auto deliver = [&] {
    for (world.fire_timers(); !world.sent.empty(); world.sent.pop_front()) {
      hub_world.receive(0, world.sent.front());
    }
    for (hub_world.fire_timers(); !hub_world.sent.empty(); hub_world.sent.pop_front()) {
      world.receive(kHub, hub_world.sent.front());
    }
  };
  Reader in(input);
  const View first = in.raw(in.number<uint8_t>());
  std::array<View, 2> parts{first, in.rest()};
  std::array<torch::TcpStore, 2> clients{{{service, world, 0}, {service, world, 0}}};
  for (size_t turn = 0, idle = 0; idle < 6; ++turn) {
    View &part = parts.at(turn % 2);
    const size_t used = part.empty() ? 0 : clients.at(turn % 2).serve(part);
    require(used <= part.size());
    part.remove_prefix(used);
    idle = used == 0 ? idle + 1 : 0;
    if (turn % 3 == 0) deliver();
  }
}

// A peer has the step's secret, so what it says need only be survived: the daemons turn any
// exception into a message.
TARGET(hub) {
  World world;
  core::Hub hub(world, world, Settings::from("stats=on"));
  netselect::Coordinator coordinator(world, hub.nodes(), world);
  torch::HubStore torch_store(world, hub.nodes());
  for (const NodeId node : {0U, 1U}) {
    world.deliver(node, step::Join{node, 2, 4, World::entry(node), {"::1", 1}, "7.0"});
  }
  NodeId from = 0;
  catch_error([&] {
    wire::for_each<View>(input, [&](View bytes) {
      world.receive(from++ % 2, bytes);
      if (from % 2 == 0) world.fire_timers();
    });
    world.fire_timers();
    hub.monitor().finish_step();
  });
}

TARGET(agent) {
  World world;
  core::Node node({"7.0", 0, 2, 4, World::entry(0)}, {}, world);
  torch::Service torch_service(node);
  for (const Rank rank : {0U, 1U}) node.fence(kWorld, rank, [](const exchange::RoundResult &) {});
  catch_error([&] {
    wire::for_each<View>(input, [&](View bytes) {
      world.receive(1, bytes);
      world.fire_timers();
    });
  });
}

}  // namespace
}  // namespace muster::fuzz
