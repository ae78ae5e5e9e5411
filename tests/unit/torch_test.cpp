// PyTorch's store: the coherence of the nodes' caches, and its protocol. tests/clients compares its
// answers with those of torch's own server.
#include "proto/torch/server.hpp"
#include "tests/unit/fake_step.hpp"

namespace muster::test::torch_test {
namespace {

using namespace torch;

Bytes number(int64_t value) { return Bytes(bytes_of(value)); }
Bytes blob(View bytes) { return number(static_cast<int64_t>(bytes.size())) + Bytes(bytes); }
Bytes only(View key) { return number(1) + blob(key); }

struct Client : io::Client {
  Client(Service &service, Rank rank) : store(service, *this, rank) {}

  void request(Op op, View arguments = {}) {
    const Bytes bytes = static_cast<char>(op) + Bytes(arguments);
    if (!arguments.empty()) EXPECT_EQ(store.serve(View(bytes).substr(0, bytes.size() - 1)), 0);
    EXPECT_EQ(store.serve(bytes), bytes.size());
  }

  void send(View head, SharedBytes tail, Fd /*attached*/) override {
    heard += head;
    if (tail) heard += *tail;
  }
  void hang_up() override { hung_up = true; }

  Bytes heard;
  bool hung_up = false;
  TcpStore store;
};

// One rank on each node, with a client.
struct Served {
  Served(uint32_t size, uint32_t fanout, uint64_t stream = 0)
      : random(stream), step(plane(size, size, 1), fanout, random) {
    for (NodeId node = 0; node < size; ++node) {
      services.emplace_back(step.node(node));
      clients.emplace_back();
      connect(node);
    }
  }

  void connect(Rank rank) {
    clients[rank].reset();
    clients[rank] = std::make_unique<Client>(services[rank], rank);
    clients[rank]->request(Op::validate, bytes_of(kMagic));
  }

  // Delivers messages only until the rank has its reply, so that other nodes may lag.
  Bytes reply_to(Rank rank) {
    for (int turns = 0; clients[rank]->heard.empty(); ++turns) {
      EXPECT(turns < 10000);
      step.deliver_some();
      if (random.one_in(4)) step.advance(1ms);
    }
    return std::exchange(clients[rank]->heard, {});
  }

  Bytes ask(Rank rank, Op op, View arguments = {}) {
    clients[rank]->request(op, arguments);
    return reply_to(rank);
  }

  Random random;
  FakeStep step;
  std::deque<Service> services;
  std::vector<std::unique_ptr<Client>> clients;
};

TEST(torch, no_read_is_older_than_a_finished_write_while_inner_nodes_leave) {
  for (uint64_t trial = 0; trial < 30; ++trial) {
    note_case(show(trial));
    Served served(7, 2, trial);
    Random &random = served.random;
    std::vector<Rank> living = served.step.shuffled_ranks();
    std::map<Bytes, Bytes> model;
    for (int turn = 0; turn < 150; ++turn) {
      const Rank rank = living[random.below(living.size())];
      const Bytes key = random.text(1, "abcd");
      const Bytes value = random.text(random.one_in(8) ? 5000 : 3, "xyz");
      if (const uint32_t choice = random.below(8); choice == 0) {
        EXPECT_EQ(served.ask(rank, Op::erase, blob(key)),
                  number(static_cast<int64_t>(model.erase(key))));
      } else if (choice == 1) {
        served.clients[rank]->request(Op::set, blob(key) + blob(value));
        model[key] = value;
        EXPECT_EQ(served.ask(rank, Op::get, blob(key)), blob(value));
      } else if (model.contains(key)) {
        EXPECT_EQ(served.ask(rank, Op::wait, only(key)), "\0"s);
        EXPECT_EQ(served.ask(rank, Op::get, blob(key)), blob(model[key]));
      } else {
        EXPECT_EQ(served.ask(rank, Op::check, only(key)), "\1"s);
      }
      if (living.size() > 2 && random.one_in(40)) {
        served.clients[living.back()].reset();
        served.step.leave(living.back());
        living.pop_back();
      }
    }
  }
}

TEST(torch, a_key_that_was_set_once_is_read_without_a_message) {
  Served served(3, 2);
  served.step.pass(10ms);
  served.clients[1]->request(Op::wait, only("k"));
  served.clients[2]->request(Op::set, blob("k") + blob("v"));
  served.step.pass(10ms);
  served.step.sent.clear();
  EXPECT_EQ(served.reply_to(1), "\0"s);
  for (const Rank rank : {0U, 1U, 2U}) EXPECT_EQ(served.ask(rank, Op::get, blob("k")), blob("v"));
  EXPECT(served.step.sent.empty());
}

TEST(torch, each_item_of_a_queue_wakes_one_waiter) {
  Served served(3, 2);
  for (const Rank rank : {0U, 1U}) served.clients[rank]->request(Op::wait, only("q"));
  served.step.pass(10ms);
  for (const size_t woken : {1U, 2U}) {
    served.clients[2]->request(Op::push, blob("q") + blob("item"));
    served.step.pass(10ms);
    EXPECT_EQ(served.clients[0]->heard.size() + served.clients[1]->heard.size(), woken);
  }
}

TEST(torch, a_cancelled_wait_gets_no_later_reply) {
  Served served(2, 2);
  served.clients[0]->request(Op::wait, only("k"));
  served.clients[1]->request(Op::barrier, blob("b") + number(2));
  served.step.pass(10ms);
  for (const Rank rank : {0U, 1U}) EXPECT_EQ(served.ask(rank, Op::cancel), "\1"s);
  served.clients[1]->request(Op::set, blob("k") + blob("v"));
  EXPECT_EQ(served.ask(0, Op::barrier, blob("b") + number(2)), "\0"s);
  served.step.pass(10ms);
  EXPECT_EQ(served.clients[0]->heard + served.clients[1]->heard, "");
}

TEST(torch, ranks_that_join_again_find_no_keys) {
  Served served(2, 2);
  for (int generation = 0; generation < 3; ++generation) {
    for (const Rank rank : {0U, 1U}) {
      served.connect(rank);
      served.clients[rank]->request(Op::add, blob("init/") + number(1));
      served.step.pass(10ms);
      EXPECT_EQ(served.clients[0]->heard.empty(), rank == 0);
    }
    EXPECT_EQ(std::set{served.reply_to(0), served.reply_to(1)}, std::set{number(1), number(2)});
    EXPECT_EQ(served.ask(1, Op::check, only("k")), "\1"s);
    served.clients[0]->request(Op::set, blob("k") + blob("v"));
    EXPECT_EQ(served.ask(1, Op::wait, only("k")), "\0"s);
  }
}

TEST(torch, a_bad_request_closes_the_connection_and_the_reason_is_printed) {
  const auto expect_refusal = [](View input, const std::string &reason) {
    Served served(1, 2);
    Client client(served.services[0], 0);
    for (; !input.empty(); served.step.pass(10ms)) input.remove_prefix(client.store.serve(input));
    EXPECT(client.hung_up);
    EXPECT_EQ(served.step.said, {"the PyTorch store hangs up on rank 0 on n0: " + reason});
  };
  const Bytes opening = '\0' + Bytes(bytes_of(kMagic));
  expect_refusal('\3' + blob("init/"), "its client is not that of PyTorch 2.2 or later");
  expect_refusal('\0' + blob("key"), "its client is not that of PyTorch 2.2 or later");
  expect_refusal(opening + '\x63', "operation 99 is unknown to muster " MUSTER_VERSION);
  expect_refusal(opening + '\3' + number(8193), "a key has 8193 bytes, and the limit is 8192");
  expect_refusal(opening + '\1' + blob("k") + blob("v") + '\4' + blob("k") + number(1),
                 "cannot add to " + quote("k") + ", whose value is no number");
}

TEST(torch, deleted_and_popped_values_stop_counting_towards_the_size_limit) {
  using torch::Action;
  torch::Keys keys({[](auto &&...) {}, [](View) {}}, 1000);
  torch::HubReply reply;
  const Bytes value(500, 'v');
  const auto run = [&](Action action, View key) {
    keys.execute({0, 0, action, {key}, {value}}, reply);
  };
  for (int turn = 0; turn < 10; ++turn) {
    run(Action::set, "a");
    EXPECT_EQ(ERROR_OF(run(Action::append, "a")).code, MUSTER_ERR_LIMIT);
    run(Action::erase, "a");
    run(Action::push, "q");
    EXPECT_EQ(ERROR_OF(run(Action::set, "a")).code, MUSTER_ERR_LIMIT);
    run(Action::pop, "q");
  }
}

TEST(golden, torch_messages) {
  using namespace torch;
  const auto pin = [](View name, const step::Message &sample) {
    note_case(name);
    EXPECT_EQ(to_hex(sample.encode()), to_hex(golden("step", name)));
  };
  pin("torch.Request", torch::HubRequest{9, 2, Action::cancel, {"k"}, {"v"}, -2});
  pin("torch.Reply", HubReply{9, 3, {MUSTER_ERR_MISMATCH, "no"}, 1, {"v"}});
  pin("torch.Follow", Subscribe{});
  pin("torch.News", Update{true, 3, {{"k", true, false, "v"}}});
  pin("torch.Seen", Ack{3});
}

}  // namespace
}  // namespace muster::test::torch_test
