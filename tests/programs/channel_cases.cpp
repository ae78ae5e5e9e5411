// The cases for sends and recvs.
#include <array>
#include <csignal>
#include <thread>

#include "cases.hpp"

namespace cases {
namespace {

using muster::Request;

// Every rank sends to every rank, itself too, under two tags. The later tag is taken first.
void all_to_all(const Group &group) {
  constexpr std::array<size_t, 5> kSizes{0, 1, 41, 70001, 600011};
  std::vector<string> messages;
  messages.reserve(kSizes.size());
  for (const size_t size : kSizes) messages.push_back(pattern(size, group.rank()));
  std::vector<Request> sends;
  for (int to = 0; to < group.size(); ++to) {
    for (const int tag : {1, INT32_MAX}) {
      for (string &message : messages) sends.push_back(group.isend(message, to, tag));
    }
  }
  for (const int tag : {INT32_MAX, 1}) {
    for (int from = 0; from < group.size(); ++from) {
      for (const size_t size : kSizes) REQUIRE(group.recv(from, tag) == pattern(size, from));
    }
  }
  for (size_t at = 0; at < sends.size(); ++at) {
    REQUIRE(sends[at].wait() == kSizes[at % kSizes.size()]);
  }
}

void messages(const Group &world) {
  all_to_all(world);
  all_to_all(world.split(world.rank() % 2, -world.rank()).value());
}

// Short blocking sends, round a ring, which wrap a link's buffer many times.
void ring(const Group &world) {
  for (int round = 0; round < 3000; ++round) {
    const size_t size = round % 3 == 0 ? 1000 : round % 60;
    world.send(pattern(size, round), next_rank(world));
    REQUIRE(world.recv(previous_rank(world)) == pattern(size, round));
  }
}

void requests(const Group &world) {
  muster_t *m = world.handle();
  const int from = previous_rank(world);
  string first = "....";
  string second = "....";
  string unused = "....";
  REQUIRE(!world.irecv(unused, from).wait(5ms));
  const Request one = world.irecv(first, from);
  const Request two = world.irecv(second, from);
  REQUIRE(!two.wait(0ms));
  world.barrier();
  for (const string text : {"ab", "cde", "too long"}) world.send(text, next_rank(world));
  while (!two.wait(0ms)) std::this_thread::yield();
  REQUIRE(one.wait() == 2 && two.wait() == 3 && two.wait() == 3);
  REQUIRE(first == "ab.." && second == "cde." && unused == "....");

  size_t size = 0;
  REQUIRE(muster_recv(m, unused.data(), 4, from, 0, &size) == MUSTER_ERR_TOO_SMALL);
  REQUIRE(size == 8 && unused == "...." && world.recv(from) == "too long");

  REQUIRE(muster_send(m, "", 0, world.size(), 0) == MUSTER_ERR_ARGUMENT);
  REQUIRE(muster_send(m, "", 0, 0, -1) == MUSTER_ERR_ARGUMENT);
  REQUIRE(muster_recv(m, nullptr, 1, 0, 0, nullptr) == MUSTER_ERR_ARGUMENT);
  REQUIRE(muster_wait(nullptr, 0, nullptr) == MUSTER_ERR_ARGUMENT);
  muster_request_t *orphan = nullptr;
  muster::check(muster_irecv(world.split(0)->handle(), nullptr, 0, from, 0, &orphan));
  REQUIRE(muster_wait(orphan, MUSTER_FOREVER, nullptr) == MUSTER_ERR_ARGUMENT);
  REQUIRE(error_mentions("finalized") && muster_request_free(orphan) == MUSTER_OK);
}

// Needs two ranks. Both block in a send of MIB mebibytes, and only then receive.
void head_to_head(const Group &world) {
  string bytes = pattern(variable("MIB", 24) * kMiB, world.rank());
  world.send(bytes, next_rank(world));
  REQUIRE(world.recv_into(bytes, next_rank(world)) == bytes.size());
  REQUIRE(is_pattern(bytes, next_rank(world)));
}

// Needs two ranks. Rank 1 waits for something else, and takes nothing in meanwhile.
void back_pressure(const Group &world) {
  constexpr size_t kSize = 64 * kMiB;
  if (world.rank() == 1) {
    REQUIRE(world.recv(0) == "hello");
    const size_t before = peak_memory();
    string nothing;
    const Request idle = world.irecv(nothing, 1);
    world.barrier();
    REQUIRE(peak_memory() < before + kSize / 4);
    REQUIRE(is_pattern(world.recv(0), 5));
    return world.barrier();
  }
  world.send(string("hello"), 1);
  string bytes = pattern(kSize, 5);
  const Request send = world.isend(bytes, 1);
  REQUIRE(!send.wait(200ms));
  world.barrier();
  send.wait();
  REQUIRE(!world.isend(bytes, 1).wait(20ms));
  REQUIRE(muster_send(world.handle(), "", 0, 1, 0) == MUSTER_ERR_LOST);
  REQUIRE(error_mentions("withdrawn half-way"));
  world.barrier();
}

// Needs two ranks. Rank 0 leaves each send unfinished while it waits for something else.
void progress(const Group &world) {
  const Group other = world.split(0).value();
  other.barrier();
  for (int way = 0; way < 3; ++way) {
    string bytes = pattern(16 * kMiB, way);
    std::optional<Request> send;
    if (world.rank() == 0) send = world.isend(bytes, 1);
    if (world.rank() == 1) REQUIRE(world.recv(0) == bytes);
    if (way == 0) world.fence();
    if (way == 1) other.barrier();
    if (way == 2) world.rank() == 0 ? void(other.recv(1)) : other.send(string(), 0);
    if (send) send->wait();
  }
}

// Threads send and receive on one handle, each under its own tag, while another reduces on it.
void channel_threads(const Group &world) {
  const auto message = [](int tag, int round) { return pattern(round * 9973, tag); };
  std::vector<std::jthread> threads;
  for (int tag = 0; tag < 3; ++tag) {
    threads.emplace_back([&, tag] {
      for (int round = 0; round < 40; ++round) {
        REQUIRE(world.recv(previous_rank(world), tag) == message(tag, round));
      }
    });
    threads.emplace_back([&, tag] {
      for (int round = 0; round < 40; ++round) {
        world.send(message(tag, round), next_rank(world), tag);
      }
    });
  }
  for (int round = 0; round < 40; ++round) REQUIRE(sum_over(world, 1) == world.size());
}

// Needs two ranks. World handles use channels one after another, as successive programs do.
void successive_handles(const Group &world) {
  for (int turn = 0; turn < 5; ++turn) {
    const Group handle = Group::world();
    handle.send(to_string(turn), next_rank(world));
    REQUIRE(handle.recv(previous_rank(world)) == to_string(turn));
    REQUIRE(muster_send(world.handle(), "", 0, next_rank(world), 0) == MUSTER_ERR_EXISTS);
  }
}

// These two run in turn, on two ranks. Rank 1 is still in the first when rank 0 sends from the
// second. It has a recv waiting with the tag TAG, and the message has the tag 0.
void earlier_program(const Group &world) {
  if (world.rank() == 0) return void(world.fetch("listening"));
  string word = "....";
  const Request recv = world.irecv(word, 0, variable("TAG", 0));
  world.publish("listening", "");
  world.fetch("sent");
  REQUIRE(!recv.wait(0ms));
}

void later_program(const Group &world) {
  if (world.rank() == 1) return REQUIRE(world.recv(0) == "word");
  string word = "word";
  const Request send = world.isend(word, 1);
  send.wait(200ms);
  world.publish("sent", "");
  send.wait();
}

// Needs two ranks. Rank 0's short send ends before rank 1 has a recv for it.
void send_before_recv(const Group &world) {
  if (variable("FENCE", 0) != 0) world.fence();
  if (world.rank() == 0) {
    world.send(string("word"), 1);
    return world.publish("sent", "");
  }
  string nothing;
  const Request other = world.irecv(nothing, 0, 1);
  world.fetch("sent");
  REQUIRE(world.recv(0) == "word");
}

// Needs two ranks. Rank 1 is killed, after one message each way if TALK is set. Rank 0 prints its
// errors.
void death_of_peer(const Group &world) {
  const bool talks = variable("TALK", 0) != 0;
  if (talks) world.rank() == 0 ? world.send(string(), 1) : void(world.recv(0));
  if (world.rank() == 1) {
    if (talks) world.send(string("last words"), 0);
    raise(SIGKILL);
  }
  if (talks) REQUIRE(world.recv(1) == "last words");
  REQUIRE(muster_recv(world.handle(), nullptr, 0, 1, 7, nullptr) == MUSTER_ERR_LOST);
  puts(muster_last_error());
  const string bytes(32 * kMiB, 'x');
  REQUIRE(muster_send(world.handle(), bytes.data(), bytes.size(), 1, 8) == MUSTER_ERR_LOST);
  puts(muster_last_error());
}

// Each rank listens, leaves a file `pid-RANK`, and makes its links once the file `go` exists.
void besieged(const Group &world) {
  string word = "....";
  const Request recv = world.irecv(word, previous_rank(world));
  world.barrier();
  const string name = "pid-" + to_string(world.rank());
  REQUIRE(symlink(to_string(getpid()).c_str(), name.c_str()) == 0);
  while (access("go", F_OK) != 0) REQUIRE(!world.irecv(word, world.rank()).wait(10ms));
  world.send(string("word"), next_rank(world));
  REQUIRE(recv.wait() == 4 && word == "word");
  std::vector<int> ones(kMiB, 1);
  world.allreduce(ones);
  REQUIRE(ones == std::vector(kMiB, world.size()));
}

const Register channel_cases{
    {"messages", messages},
    {"ring", ring},
    {"requests", requests},
    {"head-to-head", head_to_head},
    {"back-pressure", back_pressure},
    {"progress", progress},
    {"channel-threads", channel_threads},
    {"successive-handles", successive_handles},
    {"no-messages", [](const Group & /*world*/) {}},
    {"earlier-program", earlier_program},
    {"later-program", later_program},
    {"send-before-recv", send_before_recv},
    {"death-of-peer", death_of_peer},
    {"besieged", besieged},
};

}  // namespace
}  // namespace cases
