// The cases for collectives on the ranks' own links.
#include <muster/nccl.h>

#include <array>
#include <csignal>
#include <cstring>

#include "cases.hpp"

namespace cases {
namespace {

// Small enough for floats to be exact in any order, while narrow integers wrap around.
constexpr std::array kOperands{1, -2, 4, 3, -1, 2, 1};

template <class T>
T operand(int rank, size_t at) {
  return T(kOperands[(size_t(rank) * 3 + at) % kOperands.size()]);
}

template <class T>
T reduced(int ranks, size_t at, muster_op_t op) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  T total = operand<T>(0, at);
  auto exact_sum = std::conditional_t<std::is_integral_v<T>, __int128_t, T>(+total);
  for (int rank = 1; rank < ranks; ++rank) {
    const T more = operand<T>(rank, at);
    exact_sum += more;
    if (op == MUSTER_SUM) total = T(Wide(total) + Wide(more));
    if (op == MUSTER_PRODUCT) total = T(Wide(total) * Wide(more));
    if (op == MUSTER_MIN) total = std::min(total, more);
    if (op == MUSTER_MAX) total = std::max(total, more);
  }
  return op == MUSTER_AVERAGE ? T(exact_sum / ranks) : total;
}

// `count` values as bytes. They repeat as the operands do.
template <class Value>
string series(size_t count, Value value) {
  string bytes;
  for (size_t at = 0; at < kOperands.size(); ++at) {
    const auto one = value(at);
    bytes.append(reinterpret_cast<const char *>(&one), sizeof one);
  }
  const size_t size = count * sizeof value(0);
  while (bytes.size() < size) bytes += bytes;
  bytes.resize(size);
  return bytes;
}

template <class T>
void reduce(const Group &group, size_t count, muster_op_t op) {
  expect_reduction(group, count, muster::type_of<T>(), op,
                   series(count, [&](size_t at) { return operand<T>(group.rank(), at); }),
                   series(count, [&](size_t at) { return reduced<T>(group.size(), at, op); }));
}

template <class... Types>
void reduce_each(const Group &group) {
  for (const auto op : {MUSTER_SUM, MUSTER_PRODUCT, MUSTER_MIN, MUSTER_MAX, MUSTER_AVERAGE}) {
    (reduce<Types>(group, 37, op), ...);
  }
}

// Ranks 0 and 1 bring 1 and 2, and the rest 0.
void reduce_halves(const Group &group, muster_type_t type, std::array<uint16_t, 4> counting) {
  const uint16_t mine = counting[group.rank() < 2 ? group.rank() + 1 : 0];
  const uint16_t sum = counting[group.size() == 1 ? 1 : 3];
  expect_reduction(group, 1001, type, MUSTER_SUM, series(1001, [&](size_t) { return mine; }),
                   series(1001, [&](size_t) { return sum; }));
}

void allreduce_types(const Group &world) {
  reduce_each<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t, float,
              double>(world);
  reduce_halves(world, MUSTER_FLOAT16, {0, 0x3c00, 0x4000, 0x4200});
  reduce_halves(world, MUSTER_BFLOAT16, {0, 0x3f80, 0x4000, 0x4040});
}

// On groups of every size up to the world's.
void allreduce_sizes(const Group &world) {
  for (int size = 1; size <= world.size(); ++size) {
    const std::optional<Group> group = world.split(world.rank() < size ? 0 : -1, -world.rank());
    if (!group) continue;
    for (const size_t count : {0, 1, 3001, 100003}) reduce<double>(*group, count, MUSTER_SUM);
  }
}

void algorithms(const Group &world) {
  for (const muster_algorithm_t algorithm : kAlgorithms) {
    world.set_algorithm(algorithm);
    for (const size_t count : {1UL, 20011UL, kMiB + 1001}) {
      reduce<float>(world, count, MUSTER_AVERAGE);
    }
  }
}

// Prints a digest of sums whose bits depend on their order, after ranks have come in at random.
void same_bits(const Group &world) {
  string results;
  for (const muster_algorithm_t algorithm : kAlgorithms) {
    world.set_algorithm(algorithm);
    std::vector<float> values(100003);
    for (size_t at = 0; at < values.size(); ++at) {
      values[at] = (world.rank() % 2 == 0 ? 1e5F : -1e5F) + 1.F / float(at % 89 + world.rank() + 1);
    }
    usleep(unsigned(getpid()) * (algorithm + 7) * 7919 % 3000);
    world.allreduce(values);
    results.append(reinterpret_cast<const char *>(values.data()), values.size() * sizeof(float));
  }
  const size_t digest = std::hash<string>()(results);
  REQUIRE(world.allgather(digest) == std::vector(world.size(), digest));
  if (world.rank() == 0) printf("%zx\n", digest);
}

// An element's size divides no buffer's.
void own_function(const Group &world) {
  struct Best {
    double score;
    int64_t rank;
    int64_t votes;
  };
  const auto better = [](const Best &a, const Best &b) {
    REQUIRE(reinterpret_cast<uintptr_t>(&a) % alignof(Best) == 0);
    const Best &best = a.score > b.score ? a : b;
    return Best{best.score, best.rank, a.votes + b.votes};
  };
  for (const muster_algorithm_t algorithm : kAlgorithms) {
    world.set_algorithm(algorithm);
    std::vector<Best> bests(algorithm == MUSTER_AUTOMATIC ? 200003 : 20011);
    for (size_t at = 0; at < bests.size(); ++at) {
      bests[at] = {-double((world.rank() + world.size() - at % world.size()) % world.size()),
                   world.rank(), 1};
    }
    world.allreduce_with(bests, better);
    for (size_t at = 0; at < bests.size(); ++at) {
      REQUIRE(bests[at].rank == int64_t(at % world.size()) && bests[at].votes == world.size());
    }
  }
  const auto add = [](void *total, const void *more, size_t count, void *) {
    for (size_t at = 0; at < count; ++at) ((int *)total)[at] += ((const int *)more)[at];
  };
  const int one = 1;
  int count = 0;
  int *out = world.rank() == 0 ? &count : nullptr;
  muster::check(muster_reduce_with(world.handle(), &one, out, 1, sizeof one, add, nullptr, 0));
  REQUIRE(count == (world.rank() == 0 ? world.size() : 0));
}

// The first is too large for the agents, and so all go over the links.
void spreading(const Group &world) {
  for (const size_t size : {4 * kMiB + 3, 0UL, 5UL, 5000UL}) {
    for (const int root : {0, world.size() / 2, last_rank(world)}) {
      string buffer = pattern(size, world.rank());
      muster::check(muster_broadcast(world.handle(), buffer.data(), size, root));
      REQUIRE(is_pattern(buffer, root));
    }
    string all = pattern(size, world.rank());
    all.resize(size * world.size(), '?');
    muster::check(muster_allgather(world.handle(), all.data(), size, all.data()));
    for (int rank = 0; rank < world.size(); ++rank) {
      REQUIRE(is_pattern(std::string_view(all).substr(rank * size, size), rank));
    }
  }
}

// On a slow network, the root ends while its data is still on the way.
void last_broadcast(const Group &world) {
  string buffer = pattern(kMiB, world.rank());
  muster::check(muster_broadcast(world.handle(), buffer.data(), buffer.size(), 0));
  REQUIRE(is_pattern(buffer, 0));
}

void barrier(const Group &world) {
  for (int late = 0; late < world.size(); ++late) {
    const string key = "arrived-" + to_string(late);
    if (world.rank() == late) {
      usleep(5000);
      world.publish(key, "");
    }
    world.barrier();
    REQUIRE(world.fetch(key, 0ms));
  }
}

// Needs two ranks. The last differs in one thing at a time.
void disagreements(const Group &world) {
  muster_t *m = world.handle();
  const bool odd = world.rank() == last_rank(world);
  std::vector<int> words(kMiB);
  int *data = words.data();
  const auto expect = [&](int result, const string &one, const string &other) {
    REQUIRE(result == MUSTER_ERR_MISMATCH && error_mentions(one) && error_mentions(other));
    REQUIRE(error_mentions("rank " + to_string(last_rank(world))));
    REQUIRE(sum_over(world, 1) == world.size());
  };
  expect(muster_broadcast(m, data, odd ? kMiB : 4, 0), "of 1048576 bytes", "of 4 bytes");
  expect(muster_allreduce(m, data, data, odd ? kMiB : 4000, MUSTER_INT32, MUSTER_SUM),
         "allreduce (sum of 1048576 x int32)", "allreduce (sum of 4000 x int32)");
  expect(muster_allreduce(m, data, data, 4000, odd ? MUSTER_FLOAT16 : MUSTER_INT32, MUSTER_SUM),
         "x float16", "x int32");
  expect(muster_allreduce(m, data, data, 0, MUSTER_INT32, odd ? MUSTER_MIN : MUSTER_MAX), "(min of",
         "(max of");
  expect(muster_reduce(m, data, data, 1, MUSTER_INT32, MUSTER_SUM, odd), "root 1", "root 0");
  expect(odd ? muster_barrier(m) : muster_allgather(m, data, 4, data), "barrier", "allgather");
  if (odd) world.set_algorithm(MUSTER_RING);
  const int result = muster_allreduce(m, data, data, 1, MUSTER_INT32, MUSTER_SUM);
  world.set_algorithm(MUSTER_AUTOMATIC);
  expect(result, "by ring", "int32),");

  REQUIRE(muster_allreduce(m, data, data + odd, 2, MUSTER_INT32, MUSTER_SUM) ==
          MUSTER_ERR_ARGUMENT);
  REQUIRE(
      error_mentions(odd ? "overlap" : "rank " + to_string(last_rank(world)) + " passed a bad"));
  REQUIRE(sum_over(world, 1) == world.size());
}

// The last rank passes one bad argument at a time to a broadcast or an allgather. Other ranks get
// `bad_value_error` for a bad size or root.
void expect_bad_buffers_reported(const Group &world, int bad_value_error) {
  muster_t *m = world.handle();
  const bool is_bad = world.rank() == last_rank(world);
  const auto expect = [&](int result, const string &reason, int others = MUSTER_ERR_ARGUMENT) {
    REQUIRE(result == (is_bad ? MUSTER_ERR_ARGUMENT : others));
    REQUIRE(error_mentions(is_bad ? reason : "rank " + to_string(last_rank(world))));
    REQUIRE(world.broadcast(world.rank(), 1) == 1);
  };
  string bytes(kMiB * world.size(), '?');
  char *good = bytes.data();
  char *null_if_bad = is_bad ? nullptr : good;
  for (const size_t size : {1UL, 2UL, kMiB}) {
    expect(muster_broadcast(m, null_if_bad, size, 0), "null");
    expect(muster_broadcast(m, null_if_bad, size, last_rank(world)), "null");
    expect(muster_allgather(m, null_if_bad, size, good), "null");
    expect(muster_allgather(m, good, size, null_if_bad), "null");
    expect(muster_allgather(m, good, is_bad ? SIZE_MAX : size, good), "large", bad_value_error);
  }
  int thrown = MUSTER_OK;
  try {
    world.broadcast(0, is_bad ? -1 : 0);
  } catch (const muster::Error &error) {
    thrown = error.code();
  }
  expect(thrown, "root -1", bad_value_error);
}

// Needs two ranks. The barrier makes the links, which every later call then uses.
void bad_buffer_on_one_rank(const Group &world) {
  expect_bad_buffers_reported(world, MUSTER_ERR_MISMATCH);
  world.barrier();
  expect_bad_buffers_reported(world, MUSTER_ERR_ARGUMENT);
}

// Needs two ranks. The last passes null for one result at a time. Rank 0 does so for NCCL, because
// the lowest rank's error is reported, and the other ranks may have no NCCL.
void null_result_on_one_rank(const Group &world) {
  muster_t *m = world.handle();
  const auto expect = [&](int result, int bad_rank, const string &name) {
    const string prefix = world.rank() == bad_rank ? "" : "rank " + to_string(bad_rank) + ": ";
    REQUIRE(result == MUSTER_ERR_ARGUMENT && muster_last_error() == prefix + name + " is null");
  };
  const int last = last_rank(world);
  const auto null_on = [&](int rank, auto *pointer) {
    return world.rank() == rank ? nullptr : pointer;
  };
  int listener = 0;
  std::vector<muster_address_t> all(world.size());
  expect(muster_peer_addresses(m, null_on(last, &listener), all.data()), last,
         "the pointer for the listener");
  expect(muster_peer_addresses(m, &listener, null_on(last, all.data())), last, "the buffer");
  REQUIRE(listener == -1);
  ncclUniqueId id;
  expect(muster_nccl_unique_id(m, null_on(0, &id)), 0, "the pointer for the id");
  ncclComm_t comm = nullptr;
  expect(muster_nccl_comm_init(m, null_on(0, &comm)), 0, "the pointer for the communicator");

  muster_t *subgroup = nullptr;
  const int result = muster_split(m, 0, 0, null_on(last, &subgroup));
  REQUIRE(result == (world.rank() == last ? MUSTER_ERR_ARGUMENT : MUSTER_OK));
  REQUIRE(world.rank() == last || muster_size(subgroup) == world.size());
  muster::check(muster_finalize(subgroup));
  REQUIRE(sum_over(world, 1) == world.size());
}

// Needs two ranks, whose maximum is the second's pattern.
void beyond_2_gib(const Group &world) {
  constexpr size_t kSize = 2048 * kMiB + 4099;
  string bytes = world.rank() == 0 ? string(kSize, '\0') : pattern(kSize, 1);
  char *data = bytes.data();
  muster::check(muster_allreduce(world.handle(), data, data, kSize, MUSTER_UINT8, MUSTER_MAX));
  REQUIRE(is_pattern(bytes, 1));
  REQUIRE(peak_memory() < kSize + 32 * kMiB);
}

// Rank VICTIM is killed after ROUNDS allreduces. The others print what they are told.
void death_in_allreduce(const Group &world) {
  std::vector<float> values(kMiB);
  for (int round = 0; round < variable("ROUNDS", 1); ++round) world.allreduce(values);
  world.fence();
  if (world.rank() == variable("VICTIM", 0)) raise(SIGKILL);
  for (int time = 0; time < 2; ++time) {
    REQUIRE(muster_allreduce(world.handle(), values.data(), values.data(), values.size(),
                             MUSTER_FLOAT32, MUSTER_SUM) == MUSTER_ERR_LOST);
  }
  puts(muster_last_error());
}

// The last rank comes to the second barrier only once the file `go` exists.
void straggler(const Group &world) {
  world.barrier();
  while (world.rank() == last_rank(world) && access("go", F_OK) != 0) usleep(10000);
  world.barrier();
}

volatile sig_atomic_t alarmed = 0;

template <class Call>
void expect_interrupted(Call call) {
  alarmed = 0;
  ualarm(20000, 0);
  REQUIRE(call() == MUSTER_ERR_INTERRUPTED && alarmed);
}

// Rank 0 waits in every way, for ranks that do not come.
void interrupts(const Group &world) {
  const Group linked = world.split(0).value();
  const Group fresh = world.split(0).value();
  linked.barrier();
  if (world.rank() != 0) {
    world.fetch("over");
    return world.send(string("late"), 0);
  }
  signal(SIGALRM, [](int) { alarmed = 1; });
  muster_set_interrupt_check([](void *) { return int(alarmed); }, nullptr);
  muster_t *m = world.handle();
  expect_interrupted([&] { return muster_fetch(m, "never", nullptr, 0, nullptr); });
  expect_interrupted([&] { return muster_recv(m, nullptr, 0, last_rank(world), 0, nullptr); });
  if (world.size() > 1) {
    expect_interrupted([&] { return muster_send(m, "", 0, 1, 0); });
    expect_interrupted([&] { return muster_barrier(linked.handle()); });
    expect_interrupted([&] { return muster_fence(fresh.handle()); });
    REQUIRE(muster_fence(linked.handle()) == MUSTER_ERR_LOST && error_mentions("interrupted"));
    REQUIRE(muster_barrier(fresh.handle()) == MUSTER_ERR_LOST);
  }
  alarmed = 0;
  world.publish("over", "");
  REQUIRE(fresh.fetch("over").empty());
  for (int rank = 1; rank < world.size(); ++rank) REQUIRE(world.recv(rank) == "late");
}

const Register collective_cases{
    {"allreduce-types", allreduce_types},
    {"allreduce-sizes", allreduce_sizes},
    {"algorithms", algorithms},
    {"same-bits", same_bits},
    {"own-function", own_function},
    {"spreading", spreading},
    {"last-broadcast", last_broadcast},
    {"barrier", barrier},
    {"disagreements", disagreements},
    {"bad-buffer-on-one-rank", bad_buffer_on_one_rank},
    {"null-result-on-one-rank", null_result_on_one_rank},
    {"beyond-2-gib", beyond_2_gib},
    {"death-in-allreduce", death_in_allreduce},
    {"straggler", straggler},
    {"interrupts", interrupts},
};

}  // namespace
}  // namespace cases
