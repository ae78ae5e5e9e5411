// Parsers together with the logic behind them, in a step of four ranks on two nodes.
#include "core/hub.hpp"
#include "proto/native/server.hpp"
#include "proto/pmi/pmi1.hpp"
#include "proto/torch/server.hpp"
#include "proto/vw/server.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace muster::fuzz {
namespace {

// Everything around the code under test. Messages go nowhere, and alarms wait for ring().
class World : public core::Transport,
              public core::Launcher,
              public dialect::Client,
              public dialect::Caller {
 public:
  static wire::NodeEntry entry(NodeId node) {
    return {str_format("n{}", node), RankSet::of(std::vector<Rank>{2 * node, 2 * node + 1}), 0, 4};
  }

  void ring() {
    for (const auto &timer : std::exchange(timers_, {})) {
      if (const auto action = timer.lock()) (*action)();
    }
  }

  void multicast(std::span<const NodeId> /*to*/, const core::Message & /*message*/) override {}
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

  Rank rank() const override { return 0; }
  void send(View /*head*/, SharedBytes /*tail*/, Fd /*attached*/) override {}
  void catch_up() override {}

  void send(View /*bytes*/) override {}
  void hang_up() override {}

 private:
  std::vector<std::weak_ptr<std::function<void()>>> timers_;
};

// A node of its own has no other to wait for, so a rank's collectives get to their end.
struct Solitary {
  World world;
  core::Node node{{"7.0", 0, 1, 1, {"n0", RankSet::below(1), 0, 1}}, {}, world};
};

void feed(dialect::Protocol &dialect, View input, World &world) {
  while (const size_t used = input.empty() ? 0 : dialect.serve(input)) {
    require(used <= input.size());
    input.remove_prefix(used);
    world.ring();
  }
}

TARGET(native) {
  Solitary alone;
  const Bytes secret(32, 's');
  dialect::Native native(alone.node, alone.world, secret);
  feed(native, input, alone.world);
}

TARGET(pmi) {
  Solitary alone;
  dialect::pmi::Service service(alone.node);
  dialect::pmi::Pmi1 pmi(service, alone.world);
  feed(pmi, input, alone.world);
}

TARGET(vw) {
  Solitary alone;
  dialect::vw::Service service(alone.node, alone.world, "127.0.0.1");
  dialect::vw::SpanningTreeServer span(service, alone.world);
  feed(span, input, alone.world);
}

// A node and the hub's store, with two clients. The first byte says where the first one's part
// ends.
TARGET(torch) {
  struct Wire : World {
    void multicast(std::span<const NodeId> to, const core::Message &message) override {
      if (!to.empty()) sent.push_back(wire::encode(message));
    }
    std::deque<Bytes> sent;
  } world;
  core::Node node({"7.0", 0, 1, 1, {"n0", RankSet::below(1), 0, 1}}, {}, world);
  core::HubStore hub_store(world);
  dialect::torch::Service service(node, world);
  const auto deliver = [&] {
    using namespace wire::torch;
    for (world.ring(); !world.sent.empty(); world.sent.pop_front()) {
      std::visit(Overloaded{[&](const Request &m) { hub_store.receive(0, m); },
                            [&](const Subscribe &m) { hub_store.receive(0, m); },
                            [&](const Ack &m) { hub_store.receive(0, m); },
                            [&](const Reply &m) { node.receive(kHub, m); },
                            [&](const Update &m) { node.receive(kHub, m); }, [](const auto &) {}},
                 wire::decode<core::Message>(world.sent.front()));
    }
  };
  Reader in(input);
  const View first = in.raw(in.number<uint8_t>());
  std::array<View, 2> parts{first, in.rest()};
  std::array<dialect::torch::TcpStore, 2> clients{{{service, world, 0}, {service, world, 0}}};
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
  for (const NodeId node : {0U, 1U}) {
    hub.receive(node, wire::step::Join{node, 2, 4, World::entry(node), {"::1", 1}, "7.0"});
  }
  NodeId from = 0;
  catch_error([&] {
    wire::for_each<View>(input, [&](View bytes) {
      const auto message = wire::decode<core::Message>(bytes);
      hub.receive(from++ % 2, message);
      if (from % 2 == 0) world.ring();
    });
    world.ring();
    hub.finish_step();
  });
}

TARGET(agent) {
  World world;
  core::Node node({"7.0", 0, 2, 4, World::entry(0)}, {}, world);
  for (const Rank rank : {0U, 1U}) node.fence(kWorld, rank, [](const core::RoundResult &) {});
  catch_error([&] {
    wire::for_each<View>(input, [&](View bytes) {
      const auto message = wire::decode<core::Message>(bytes);
      node.receive(1, message);
      world.ring();
    });
  });
}

}  // namespace
}  // namespace muster::fuzz
