// The collectives' schedules, run for all ranks at once over links that buffer nothing.
#include "lib/comm/schedule.hpp"

#include <functional>

#include "test.hpp"

namespace muster::test::schedule_test {
namespace {

using namespace comm;

// One value stands for this many bytes, so that schedules of many pieces are quick to simulate.
constexpr size_t kUnit = 24000;

// `sum` shows who has contributed, and `history` in what order.
struct Value {
  uint64_t sum = 0;
  uint64_t history = 0;

  bool operator==(const Value &) const = default;
};

Value first_value(uint32_t rank, size_t at) {
  const uint64_t mixed = std::hash<std::string>()(str_format("{} {}", rank, at));
  return {mixed, mixed};
}

Value combine(Value a, Value b) {
  return {a.sum + b.sum, (a.history ^ a.history >> 29) * 0x9e3779b97f4a7c15 + b.history};
}

class Simulation {
 public:
  Simulation(const std::vector<NodeId> &nodes, size_t count, bool in_place,
             const std::function<Schedule(const ScheduleBuilder &)> &schedule)
      : nodes_(nodes), in_place_(in_place) {
    for (uint32_t rank = 0; rank < nodes.size(); ++rank) {
      Member &member = members_.emplace_back();
      member.schedule = schedule(ScheduleBuilder(nodes, rank));
      for (size_t at = 0; at < count; ++at) member.in.push_back(first_value(rank, at));
      member.out = in_place ? member.in : std::vector<Value>(count);
    }
    for (bool moved = true; moved;) {
      moved = false;
      for (uint32_t rank = 0; rank < nodes.size(); ++rank) moved |= advance(rank);
    }
    for (const Member &member : members_) EXPECT_EQ(member.next, member.schedule.size());
  }

  const std::vector<Value> &out(uint32_t rank) const { return members_[rank].out; }
  size_t bytes_between_nodes = 0;

 private:
  struct Member {
    Schedule schedule;
    size_t next = 0;
    std::vector<Value> in;
    std::vector<Value> out;
    // The progress of the rank's current step.
    bool has_begun = false;
    std::vector<Value> unsent;
    bool expects = false;
  };

  const std::vector<Value> &buffer(const Member &member, Buffer which) const {
    return which == Buffer::in && !in_place_ ? member.in : member.out;
  }

  bool advance(uint32_t rank) {
    Member &member = members_[rank];
    if (member.next == member.schedule.size()) return false;
    const ScheduleStep &step = member.schedule[member.next];
    if (!member.has_begun) {
      const Range range = step.send.range;
      EXPECT(range.offset % kUnit == 0 && range.size % kUnit == 0);
      for (size_t at = range.offset; at < range.offset + range.size; at += kUnit) {
        member.unsent.push_back(buffer(member, step.send.from).at(at / kUnit));
      }
      member.expects = step.receive.range.size > 0;
      member.has_begun = true;
      return true;
    }
    if (member.expects) return receive(rank, step.receive);
    if (!member.unsent.empty()) return false;
    member.has_begun = false;
    ++member.next;
    return true;
  }

  bool receive(uint32_t rank, const ScheduleStep::Receive &receive) {
    Member &member = members_[rank];
    Member &sender = members_.at(receive.from);
    if (sender.unsent.empty() || sender.schedule[sender.next].send.to != rank) return false;
    EXPECT_EQ(sender.unsent.size() * kUnit, receive.range.size);
    if (nodes_[rank] != nodes_[receive.from]) bytes_between_nodes += receive.range.size;
    size_t at = receive.range.offset / kUnit;
    for (Value value : std::exchange(sender.unsent, {})) {
      const Value mine = buffer(member, receive.mine).at(at);
      if (receive.action == ScheduleStep::Action::mine_op_theirs) value = combine(mine, value);
      if (receive.action == ScheduleStep::Action::theirs_op_mine) value = combine(value, mine);
      member.out.at(at++) = value;
    }
    member.expects = false;
    return true;
  }

  std::vector<NodeId> nodes_;
  bool in_place_;
  std::vector<Member> members_;
};

std::vector<NodeId> equal_nodes(uint32_t nodes, uint32_t each) {
  std::vector<NodeId> layout;
  for (NodeId node = 0; node < nodes; ++node) layout.insert(layout.end(), each, 3 * node + 1);
  return layout;
}

// Equal and unequal nodes, with the ranks in any order.
void for_layouts(const std::function<void(const std::vector<NodeId> &, Random &)> &check) {
  Random random;
  for (uint32_t nodes = 1; nodes <= 9; ++nodes) {
    for (const uint32_t each : {1, 2, 3, 6}) {
      for (const uint32_t extra : {0U, random.between(1, 5)}) {
        std::vector<NodeId> layout = equal_nodes(nodes, each);
        for (uint32_t more = 0; more < extra; ++more) layout.push_back(random.below(8));
        random.shuffle(layout);
        note_case(show(layout));
        if (layout.size() > 1) check(layout, random);
      }
    }
  }
}

void expect_sums(const std::vector<Value> &values, size_t ranks) {
  for (size_t at = 0; at < values.size(); ++at) {
    uint64_t sum = 0;
    for (uint32_t rank = 0; rank < ranks; ++rank) sum += first_value(rank, at).sum;
    EXPECT_EQ(values[at].sum, sum);
  }
}

TEST(schedule, every_allreduce_gives_all_ranks_the_same_complete_sum) {
  for_layouts([](const std::vector<NodeId> &layout, Random &random) {
    for (const auto algorithm : {MUSTER_DOUBLING, MUSTER_TREE, MUSTER_RING}) {
      const size_t count = random.between(1, layout.size() < 5 ? 400 : 40);
      const Simulation run(layout, count, random.one_in(2), [&](const ScheduleBuilder &schedules) {
        return schedules.allreduce(algorithm, count * kUnit, kUnit);
      });
      expect_sums(run.out(0), layout.size());
      for (uint32_t rank = 1; rank < layout.size(); ++rank) EXPECT(run.out(rank) == run.out(0));
    }
  });
}

TEST(schedule, a_reduce_reaches_any_root) {
  for_layouts([](const std::vector<NodeId> &layout, Random &random) {
    const uint32_t root = random.below(layout.size());
    const Simulation run(layout, 23, random.one_in(2), [&](const ScheduleBuilder &schedules) {
      return schedules.reduce(23 * kUnit, kUnit, root);
    });
    expect_sums(run.out(root), layout.size());
  });
}

TEST(schedule, a_broadcast_starts_from_any_root) {
  for_layouts([](const std::vector<NodeId> &layout, Random &random) {
    const uint32_t root = random.below(layout.size());
    const Simulation run(layout, 1, true, [&](const ScheduleBuilder &schedules) {
      return schedules.broadcast(kUnit, root);
    });
    for (uint32_t rank = 0; rank < layout.size(); ++rank) {
      EXPECT(run.out(rank)[0] == first_value(root, 0));
    }
  });
}

TEST(schedule, an_allgather_puts_each_block_in_its_place) {
  for_layouts([](const std::vector<NodeId> &layout, Random &random) {
    const Simulation run(layout, layout.size(), true, [](const ScheduleBuilder &schedules) {
      return schedules.allgather(kUnit);
    });
    const std::vector<Value> &out = run.out(random.below(layout.size()));
    for (uint32_t rank = 0; rank < layout.size(); ++rank) {
      EXPECT(out[rank] == first_value(rank, rank));
    }
  });
}

TEST(schedule, rings_send_the_minimum_of_bytes_between_equal_nodes) {
  for (const uint32_t nodes : {2, 5, 6, 12}) {
    const Simulation run(equal_nodes(nodes, 4), 240, false, [](const ScheduleBuilder &schedules) {
      return schedules.allreduce(MUSTER_RING, 240 * kUnit, kUnit);
    });
    EXPECT_EQ(run.bytes_between_nodes, 2 * (nodes - 1) * 240 * kUnit);
  }
}

TEST(schedule, the_allreduce_algorithm_is_chosen_by_size_and_layout) {
  const ScheduleBuilder smooth(equal_nodes(128, 8), 5);
  const ScheduleBuilder prime(equal_nodes(127, 8), 5);
  EXPECT_EQ(smooth.choose(8), MUSTER_DOUBLING);
  EXPECT_EQ(smooth.choose(1 << 20), MUSTER_RING);
  EXPECT_EQ(prime.choose(1 << 20), MUSTER_TREE);
}

}  // namespace
}  // namespace muster::test::schedule_test
