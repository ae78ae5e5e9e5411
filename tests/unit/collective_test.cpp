// Fences, other collectives and splits, with the nodes' messages arriving in random orders.
#include "tests/unit/step_calls.hpp"

namespace muster::test::collective_test {
namespace {

using wire::Operation;

// Fences `ranks`, and checks that no rank leaves the fence before the last has entered it.
void fence_all(FakeStep &step, const std::vector<Rank> &ranks, GroupId group = kWorld) {
  Endings endings;
  for (const Rank rank : ranks) {
    rank == ranks.back() ? step.settle() : step.deliver_some();
    EXPECT_EQ(endings, Endings());
    fence(step, rank, endings, group);
  }
  step.settle();
  EXPECT_EQ(endings, Endings(ranks.size(), "ok"));
}

void fence_all(FakeStep &step) { fence_all(step, step.shuffled_ranks()); }

// Enters a round. Its result is added to `endings`, as "RANK=PART;" for each part.
void gather(FakeStep &step, Rank rank, wire::Call call, View part, Endings &endings) {
  step.node_of(rank).allgather().enter(
      kWorld, rank, call, Bytes(part), [&endings](const exchange::RoundResult &outcome) {
        std::string parts;
        wire::for_each<wire::Part>(outcome.parts(), [&](const wire::Part &each) {
          parts += str_format("{}={};", each.rank, each.bytes);
        });
        endings.push_back(ending(outcome.error(), parts));
      });
}

size_t traffic_of(const FakeStep &step) {
  size_t bytes = 0;
  for (const FakeStep::Sent &message : step.sent) bytes += message.bytes.size();
  return bytes;
}

TEST(fence, shows_every_put_to_every_rank_with_any_layout_and_fanout) {
  Random random;
  for (int trial = 0; trial < 40; ++trial) {
    FakeStep step(any_placement(random), random.between(1, 5), random);
    std::map<Bytes, Bytes> model;
    for (int round = 0; round < 3; ++round) {
      // In rank order, so that the model keeps the highest rank's last put.
      for (Rank rank = 0; rank < step.size(); ++rank) {
        for (uint32_t left = random.below(4); left > 0; --left) {
          const Bytes key = random.text(2, "abc\0"sv);
          model[key] = random.bytes(random.below(20));
          put(step, rank, key, model[key]);
        }
      }
      fence_all(step);
      for (Rank rank = 0; rank < step.size(); ++rank) {
        for (const auto &[key, value] : model) EXPECT_EQ(get(step, rank, key), value);
      }
    }
  }
}

TEST(fence, the_highest_ranks_put_wins_within_a_fence_and_a_later_fence_overrides_it) {
  Random random;
  FakeStep step(Placement{2, 1, 0, 1}, 2, random);
  for (const Rank rank : {2U, 1U, 0U}) put(step, rank, "key", str_format("from {}", rank));
  EXPECT_EQ(get(step, 2, "key"), std::nullopt);
  fence_all(step);
  EXPECT_EQ(get(step, 0, "key"), "from 2");
  put(step, 0, "key", "later");
  fence_all(step);
  EXPECT_EQ(get(step, 2, "key"), "later");
}

TEST(fence, of_one_ranks_puts_the_one_with_the_later_timestamp_wins) {
  Random random;
  FakeStep step(Placement{0}, 2, random);
  step.node(0).put(kWorld, 0, {{"", "key"}, "second"}, 2);
  step.node(0).put(kWorld, 0, {{"", "key"}, "first"}, 1);
  fence_all(step);
  EXPECT_EQ(get(step, 0, "key"), "second");
}

TEST(fence, an_older_put_that_arrives_late_does_not_overwrite_a_fenced_one) {
  kvs::Store store;
  store.set_fence_start(10);
  store.put(kWorld, 0, {{"", "k"}, "later"}, 12);
  EXPECT(store.take(kWorld, 0).part.ends_with("later"));
  store.put(kWorld, 0, {{"", "k"}, "earlier"}, 11);
  EXPECT_EQ(store.take(kWorld, 0).part, "");
  store.put(kWorld, 0, {{"", "k"}, "latest"}, 13);
  EXPECT(store.take(kWorld, 0).part.ends_with("latest"));
}

TEST(fence, sends_only_new_puts_and_only_along_the_tree) {
  Random random;
  FakeStep step(plane(4, 4, 1), 2, random);
  const auto traffic_of_fence = [&] {
    step.settle();
    step.sent.clear();
    fence_all(step);
    EXPECT_EQ(step.carried<exchange::Gather>(), {"1>0", "2>0", "3>1"});
    EXPECT_EQ(step.carried<exchange::Broadcast>(), {"0>1", "0>2", "1>3"});
    return traffic_of(step);
  };
  const size_t empty = traffic_of_fence();
  put(step, 3, "key", Bytes(5000, 'o'));
  put(step, 3, "key", Bytes(1000, 'n'));
  // Two links up and three down; a part has 8 bytes of framing, and an entry 12.
  EXPECT_EQ(traffic_of_fence(), empty + size_t{5} * (8 + 12 + 3 + 1000));
  EXPECT_EQ(traffic_of_fence(), empty);
  EXPECT_EQ(get(step, 2, "key"), Bytes(1000, 'n'));
}

TEST(fence, a_rank_that_calls_twice_is_not_counted_as_two_ranks) {
  Random random;
  FakeStep step(Placement{0, 0}, 2, random);
  Endings endings;
  fence(step, 0, endings);
  put(step, 0, "key", "value");
  fence(step, 0, endings);
  EXPECT_EQ(endings.size(), 0);
  fence(step, 1, endings);
  EXPECT_EQ(endings.size(), 2);
  EXPECT_EQ(get(step, 1, "key"), std::nullopt);
  fence(step, 1, endings);
  EXPECT_EQ(endings, Endings(4, "ok"));
  EXPECT_EQ(get(step, 1, "key"), "value");
}

TEST(fence, bad_puts_are_refused) {
  Random random;
  FakeStep step(Placement{0, 1}, 2, random);
  EXPECT_REFUSED(put(step, 0, Bytes(4097, 'k'), ""), MUSTER_ERR_LIMIT,
                 "a key of 4097 bytes is over the limit of 4096");
  EXPECT_REFUSED(put(step, 0, "key", Bytes(limits::kValue + 1, 'v')), MUSTER_ERR_LIMIT,
                 "a value of 16777217 bytes is over the limit of 16777216 (16 MiB)");
  EXPECT_REFUSED(put(step, 0, "key", "", 99), MUSTER_ERR_ARGUMENT,
                 "rank 0 is not in that group, or has left it");
  fence_all(step);
  EXPECT_EQ(get(step, 1, "key"), std::nullopt);
}

TEST(collective, allgathers_give_rank_order_even_when_ranks_run_ahead) {
  Random random;
  for (int trial = 0; trial < 40; ++trial) {
    FakeStep step(any_placement(random), random.between(1, 5), random);
    Endings expected(3);
    std::vector<Rank> calls;
    for (size_t round = 0; round < expected.size(); ++round) {
      for (Rank rank = 0; rank < step.size(); ++rank) {
        expected[round] += str_format("{0}={0:02}.{1};", rank, round);
        calls.push_back(rank);
      }
    }
    random.shuffle(calls);
    std::vector<Endings> endings(step.size());
    std::vector<int> rounds(step.size());
    for (const Rank rank : calls) {
      const std::string part = str_format("{:02}.{}", rank, rounds[rank]++);
      gather(step, rank, {Operation::allgather, part.size()}, part, endings[rank]);
      step.deliver_some();
    }
    step.settle();
    for (const Endings &seen : endings) EXPECT_EQ(seen, expected);
  }
}

TEST(collective, a_large_result_is_pipelined_and_no_node_sends_much_more_than_one_copy) {
  Random random;
  constexpr size_t kValue = 384 * limits::kKiB;
  for (uint32_t nodes = 5; nodes <= 18; ++nodes) {
    FakeStep step(plane(nodes, nodes, 1), random.between(1, 32), random);
    const Bytes value = random.bytes(kValue);
    put(step, 0, "key", value);
    fence_all(step);
    std::vector<size_t> sent(nodes);
    for (const FakeStep::Sent &message : step.sent) {
      if (message.from != kHub) sent[message.from] += message.bytes.size();
    }
    EXPECT(*std::max_element(sent.begin(), sent.end()) < kValue + 1000);
    for (Rank rank = 0; rank < nodes; ++rank) EXPECT(get(step, rank, "key") == value);
  }
}

TEST(collective, large_parts_arrive_in_rank_order_with_any_layout_and_fanout) {
  Random random;
  for (int trial = 0; trial < 20; ++trial) {
    FakeStep step(any_placement(random), random.between(1, 4), random);
    Endings endings;
    std::vector<Bytes> parts;
    std::string expected;
    for (Rank rank = 0; rank < step.size(); ++rank) {
      parts.emplace_back(1 + random.below(random.one_in(4) ? 200'000 : 2000), 'a' + rank % 26);
      expected += str_format("{}={};", rank, parts.back());
    }
    for (const Rank rank : step.shuffled_ranks()) {
      gather(step, rank, {Operation::ring}, parts[rank], endings);
      step.deliver_some();
    }
    step.settle();
    EXPECT(endings == Endings(step.size(), ending({}, expected)));
  }
}

TEST(collective, one_that_is_over_the_limit_fails_before_its_data_moves) {
  Random random;
  FakeStep step(plane(3, 3, 1), 1, random);
  Endings endings;
  gather(step, 0, {Operation::ring}, "small", endings);
  gather(step, 1, {Operation::ring}, Bytes(limits::kMiB, 'x'), endings);
  // Node 2 stands for a subtree that holds the rest.
  step.post(2, 1,
            exchange::Gather{
                kWorld, 0, {Operation::ring}, 2, {}, {}, limits::kCollective - limits::kMiB - 8});
  step.settle();
  EXPECT_EQ(
      endings,
      Endings(
          2,
          ending(
              {MUSTER_ERR_LIMIT,
               "the ranks together bring more to one ring than the limit of 1073741824 bytes"})));
  EXPECT(traffic_of(step) < 2000);
}

TEST(collective, a_mismatch_gives_back_puts_that_were_withheld) {
  Random random;
  FakeStep step(plane(2, 2, 1), 2, random);
  const Bytes value = random.bytes(limits::kMiB);
  Endings endings;
  put(step, 1, "key", value);
  fence(step, 1, endings);
  gather(step, 0, {Operation::allgather, 1}, "a", endings);
  step.settle();
  EXPECT(endings.at(1).starts_with(ending({MUSTER_ERR_MISMATCH, "ranks disagree: "})));
  EXPECT(traffic_of(step) < 2000);
  fence_all(step);
  EXPECT(get(step, 0, "key") == value);
}

TEST(fence, large_puts_survive_the_freeing_of_their_copies) {
  Random random;
  for (const Placement &placement : {Placement{0, 0, 0}, Placement{0, 1, 0}}) {
    FakeStep step(placement, 2, random);
    const Bytes noise = random.bytes(limits::kMiB);
    const auto value = [&](Rank rank, size_t key) { return View(noise).substr(9 * rank + key); };
    for (Rank rank = 0; rank < 3; ++rank) {
      for (size_t key = 0; key < 7; ++key)
        put(step, rank, str_format("{}.{}", rank, key), value(rank, key));
    }
    fence_all(step);
    for (Rank rank = 0; rank < 3; ++rank) {
      for (size_t key = 0; key < 7; ++key)
        EXPECT(get(step, 2 - rank, str_format("{}.{}", rank, key)) == value(rank, key));
    }
  }
}

TEST(collective, a_small_result_that_overtakes_an_earlier_large_one_is_applied_after_it) {
  Random random;
  FakeStep step(plane(8, 8, 1), 32, random);
  Endings endings;
  for (const Bytes &value : {Bytes(limits::kMiB, 'o'), Bytes("new")}) {
    put(step, 0, "key", value);
    for (const Rank rank : step.shuffled_ranks()) fence(step, rank, endings);
  }
  step.settle();
  EXPECT_EQ(endings, Endings(16, "ok"));
  for (Rank rank = 0; rank < step.size(); ++rank) EXPECT_EQ(get(step, rank, "key"), "new");
}

TEST(collective, a_mismatch_names_both_calls) {
  Random random;
  FakeStep step(Placement{0, 1}, 2, random);
  Endings endings;
  gather(step, 0, {Operation::allgather, 1}, "a", endings);
  gather(step, 1, {Operation::broadcast, 2, 1}, "bb", endings);
  step.settle();
  EXPECT_EQ(endings, Endings(2, ending({MUSTER_ERR_MISMATCH,
                                        "ranks disagree: rank 0 called allgather of 1 byte, but "
                                        "rank 1 called broadcast of 2 bytes from root 1"})));
}

TEST(collective, a_mismatch_fails_every_rank_and_loses_no_put) {
  Random random;
  for (int trial = 0; trial < 30; ++trial) {
    FakeStep step(plane(10, 5, random.between(1, 2)), random.between(1, 4), random);
    const Rank odd = random.below(step.size());
    Endings endings;
    for (const Rank rank : step.shuffled_ranks()) {
      put(step, rank, std::to_string(rank), "value");
      rank == odd ? gather(step, rank, {Operation::allgather, 1}, "a", endings)
                  : fence(step, rank, endings);
      step.deliver_some();
    }
    step.advance(1ms);
    put(step, 0, "0", "newer");
    step.settle();
    EXPECT_EQ(endings, Endings(step.size(), endings.at(0)));
    EXPECT(endings[0].starts_with(ending({MUSTER_ERR_MISMATCH, "ranks disagree: "})));
    EXPECT(endings[0].find(str_format("rank {} called allgather", odd)) != std::string::npos);
    EXPECT_EQ(get(step, 0, "1"), std::nullopt);

    fence_all(step);
    for (Rank rank = 0; rank < step.size(); ++rank) {
      EXPECT_EQ(get(step, odd, std::to_string(rank)), rank == 0 ? "newer"sv : "value"sv);
    }
  }
}

// Takes each rank's colour and key, and returns each rank's subgroup.
std::vector<exchange::Subgroup> split_world(FakeStep &step,
                                            const std::vector<std::pair<int, int>> &choices) {
  std::vector<exchange::Subgroup> groups(step.size());
  Endings endings;
  for (const Rank rank : step.shuffled_ranks()) {
    step.node_of(rank).split(kWorld, rank, {choices[rank].first, choices[rank].second, rank},
                             [&, rank](const Error &error, const exchange::Subgroup &group) {
                               endings.push_back(ending(error));
                               groups[rank] = group;
                             });
    step.deliver_some();
  }
  step.settle();
  EXPECT_EQ(endings, Endings(step.size(), "ok"));
  return groups;
}

TEST(split, orders_by_key_then_rank_and_gives_each_group_its_own_store) {
  Random random;
  FakeStep step(plane(6, 3, 1), 2, random);
  const std::vector<std::pair<int, int>> choices{{7, 5}, {0, 0}, {7, -1}, {-1, 0}, {0, 0}, {7, 5}};
  const auto groups = split_world(step, choices);
  for (const Rank rank : {0U, 2U, 5U}) EXPECT_EQ(groups[rank].members, {2, 0, 5});
  for (const Rank rank : {1U, 4U}) EXPECT_EQ(groups[rank].members, {1, 4});
  EXPECT_EQ(groups[3].members.size(), 0);
  const std::set<GroupId> ids{kWorld, groups[0].id, groups[1].id, split_world(step, choices)[0].id};
  EXPECT_EQ(ids.size(), 4);

  put(step, 5, "key", "seven", groups[5].id);
  put(step, 4, "key", "zero", groups[4].id);
  fence_all(step, groups[0].members, groups[0].id);
  fence_all(step, groups[1].members, groups[1].id);
  fence_all(step);
  EXPECT_EQ(get(step, 0, "key", groups[0].id), "seven");
  EXPECT_EQ(get(step, 1, "key", groups[1].id), "zero");
  EXPECT_EQ(get(step, 0, "key"), std::nullopt);
  EXPECT_REFUSED(put(step, 3, "key", "", groups[0].id), MUSTER_ERR_ARGUMENT,
                 "rank 3 is not in that group, or has left it");
}

TEST(split, a_subgroup_can_fence_after_all_other_nodes_have_left) {
  Random random;
  for (int trial = 0; trial < 40; ++trial) {
    const Placement placement = any_placement(random);
    FakeStep step(placement, random.between(1, 3), random);
    std::vector<std::pair<int, int>> choices(step.size(), {-1, 0});
    for (int left = 4; left > 0; --left) choices[random.below(step.size())].first = 1;
    exchange::Subgroup group;
    for (const exchange::Subgroup &each : split_world(step, choices)) {
      if (!each.members.empty()) group = each;
    }
    std::set<NodeId> others(placement.begin(), placement.end());
    for (const Rank rank : group.members) others.erase(placement[rank]);
    for (const NodeId node : others) step.leave(node);

    put(step, group.members.at(0), "key", "value", group.id);
    fence_all(step, group.members, group.id);
    for (const Rank rank : group.members) EXPECT_EQ(get(step, rank, "key", group.id), "value");
    EXPECT_EQ(step.said, Endings());
  }
}

TEST(split, a_child_node_can_enter_a_round_before_its_parent_knows_the_group) {
  Random random;
  for (int trial = 0; trial < 30; ++trial) {
    FakeStep step(Placement{0, 1, 2}, 2, random);
    std::map<Rank, GroupId> known;
    for (const Rank rank : step.shuffled_ranks()) {
      step.node_of(rank).split(kWorld, rank, {rank == 0 ? -1 : 1, 0, rank},
                               [&known, rank](const Error &, const exchange::Subgroup &group) {
                                 known[rank] = group.id;
                               });
    }
    Endings endings;
    for (const Rank rank : {2U, 1U}) {
      while (!known.contains(rank)) step.deliver_some();
      put(step, rank, std::to_string(rank), "value", known[rank]);
      fence(step, rank, endings, known[rank]);
    }
    step.settle();
    EXPECT_EQ(endings, {"ok", "ok"});
    EXPECT_EQ(get(step, 1, "2", known[1]), "value");
  }
}

TEST(split, a_groups_keys_last_until_the_nodes_last_member_releases_it) {
  Random random;
  FakeStep step(Placement{0, 0}, 2, random);
  const GroupId group = split_world(step, {{0, 0}, {0, 0}})[0].id;
  put(step, 0, "key", "value", group);
  fence_all(step, {0, 1}, group);
  step.node(0).release(group, 0);
  EXPECT_REFUSED(put(step, 0, "key", "", group), MUSTER_ERR_ARGUMENT,
                 "rank 0 is not in that group, or has left it");
  EXPECT_EQ(get(step, 1, "key", group), "value");
  step.node(0).release_subgroups(1);
  EXPECT_EQ(get(step, 1, "key", group), std::nullopt);
}

TEST(subgroup, a_compacted_group_resumes_from_its_last_round) {
  Random random;
  FakeStep step(Placement{0, 1}, 2, random);
  const GroupId group = exchange::kFirstReservedGroup + 99;
  Endings endings;
  const auto enter = [&](Rank rank) {
    step.node(rank).allgather().define(group, RankSet::below(2), std::array<NodeId, 2>{0, 1});
    fence(step, rank, endings, group);
    step.settle();
  };
  enter(1);
  EXPECT(!step.node(1).allgather().compact(group));
  enter(0);
  // Only the root forgets the group, and its child's next part arrives before it is defined again.
  EXPECT(step.node(0).allgather().compact(group));
  EXPECT(!step.node(0).allgather().is_defined(group));
  enter(1);
  enter(0);
  EXPECT_EQ(endings, Endings(4, "ok"));
  EXPECT_EQ(step.node(0).allgather().completed(group), 2);
}

}  // namespace
}  // namespace muster::test::collective_test
