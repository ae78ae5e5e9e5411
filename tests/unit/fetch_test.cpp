// Publish and fetch, with the nodes' messages arriving in random orders.
#include "tests/unit/step_calls.hpp"

namespace muster::test::fetch_test {
namespace {

std::string timed_out() {
  return ending({MUSTER_ERR_TIMEOUT, R"(no rank has published the key "key" in time)"});
}

TEST(fetch, waiters_are_coalesced_along_the_tree) {
  Random random;
  FakeStep step(plane(15, 5, 3), 2, random);
  Endings fetched;
  Endings published;
  for (const Rank rank : step.shuffled_ranks()) {
    fetch(step, rank, fetched);
    step.deliver_some();
  }
  step.settle();
  EXPECT_EQ(fetched, Endings());
  publish(step, 14, "value", published);
  step.settle();
  EXPECT_EQ(published, {""});
  EXPECT_EQ(fetched, Endings(15, "value"));
  EXPECT_EQ(step.carried<kvs::FetchRequest>(), {"0>hub", "1>0", "2>0", "3>1", "4>1"});
  EXPECT_EQ(step.carried<kvs::FetchReply>(), {"0>1", "0>2", "1>3", "1>4", "hub>0"});
}

TEST(fetch, a_request_that_nothing_waits_for_is_cancelled_up_to_the_hub) {
  Random random;
  FakeStep step(plane(4, 4, 1), 2, random);
  Endings fetched;
  Endings published;
  fetch(step, 3, fetched, 10ms);
  fetch(step, 2, fetched, 50ms);
  step.pass(20ms);
  EXPECT_EQ(step.carried<kvs::FetchCancel>(), {"1>0", "3>1"});
  step.pass(50ms);
  EXPECT_EQ(step.carried<kvs::FetchCancel>(), {"0>hub", "1>0", "2>0", "3>1"});
  publish(step, 0, "value", published);
  step.settle();
  EXPECT(step.carried<kvs::FetchReply>().empty());
  fetch(step, 3, fetched);
  step.settle();
  EXPECT_EQ(fetched, {timed_out(), timed_out(), "value"});
}

TEST(endpoint, a_sender_that_keeps_asking_does_not_reach_the_hub_until_there_is_one) {
  Random random;
  FakeStep step(plane(3, 2, 2), 2, random);
  Endings found;
  const auto look_up = [&](Rank rank) {
    step.node(0).endpoints().look_up(rank, "name", record_in(found));
    step.settle();
  };
  for (Rank turn = 0; turn < 100; ++turn) look_up(turn % 2);
  EXPECT_EQ(step.carried<step::RpcRequest>(), {"0>hub", "0>hub"});
  EXPECT(found.at(99).starts_with(ending({MUSTER_ERR_NOT_FOUND, ""})));
  step.node(1).rpc().call({step::Method::publish_name, "name", "here"}, record_in(found));
  step.settle();
  look_up(1);
  EXPECT_EQ(found.back(), "here");
}

TEST(fetch, a_reply_is_cached_by_the_nodes_that_forward_it) {
  Random random;
  FakeStep step(plane(5, 5, 1), 2, random);
  Endings fetched;
  Endings published;
  publish(step, 2, "value", published);
  fetch(step, 3, fetched);
  step.settle();
  step.sent.clear();
  for (const Rank rank : {0U, 1U, 3U}) fetch(step, rank, fetched);
  EXPECT_EQ(fetched, Endings(4, "value"));
  fetch(step, 4, fetched);
  step.settle();
  EXPECT_EQ(fetched, Endings(5, "value"));
  EXPECT_EQ(step.carried<kvs::FetchRequest>(), {"4>1"});
}

TEST(fetch, a_node_whose_parent_has_left_asks_its_nearest_remaining_ancestor) {
  Random random;
  FakeStep step(plane(4, 4, 1), 1, random);
  Endings fetched;
  fetch(step, 3, fetched);
  step.settle();
  step.sent.clear();
  step.leave(2);
  step.settle();
  // Node 1 may have cancelled its own request before it gets the new one.
  EXPECT_EQ(step.carried<kvs::FetchRequest>().back(), "3>1");
  step.sent.clear();
  step.leave(0);
  step.settle();
  EXPECT_EQ(step.carried<kvs::FetchRequest>(), {"1>hub"});
}

TEST(fetch, succeeds_whichever_other_nodes_leave_and_whenever) {
  Random random;
  for (int trial = 0; trial < 200; ++trial) {
    FakeStep step(plane(8, 8, 1), random.between(1, 3), random);
    const Rank publisher = random.below(step.size());
    Endings fetched;
    Endings unheard;
    size_t staying = 0;
    for (const Rank rank : step.shuffled_ranks()) {
      if (rank == publisher) publish(step, rank, "value", unheard);
      const bool stays = random.one_in(2);
      fetch(step, rank, stays ? fetched : unheard);
      step.deliver_some();
      if (stays) ++staying;
      if (!stays) step.leave(rank);
    }
    step.settle();
    EXPECT_EQ(fetched, Endings(staying, "value"));
  }
}

TEST(fetch, a_timeout_or_a_cancellation_ends_only_its_own_wait) {
  Random random;
  FakeStep step(Placement{0, 1}, 2, random);
  Endings fetched;
  Endings published;
  fetch(step, 1, fetched, 5s);
  fetch(step, 1, fetched);
  step.node(1).publish_cache().cancel(fetch(step, 1, fetched, 1s));
  step.advance(4999ms);
  step.settle();
  EXPECT_EQ(fetched, Endings());
  step.advance(1ms);
  step.settle();
  EXPECT_EQ(fetched, {timed_out()});
  publish(step, 0, "value", published);
  step.settle();
  EXPECT_EQ(fetched, {timed_out(), "value"});
}

TEST(fetch, a_key_published_before_the_timeout_is_found_however_slow_the_tree) {
  Random random;
  FakeStep step(plane(4, 4, 1), 1, random);
  Endings fetched;
  Endings published;
  fetch(step, 3, fetched, 0s);
  step.settle();
  publish(step, 0, "value", published);
  step.settle();
  fetch(step, 3, fetched, 0s);
  fetch(step, 3, fetched, 1ms);
  step.advance(1s);
  step.settle();
  EXPECT_EQ(fetched, {timed_out(), "value", "value"});
}

TEST(fetch, a_key_is_published_once_and_outlives_its_node) {
  Random random;
  FakeStep step(Placement{0, 1}, 2, random);
  Endings endings;
  publish(step, 0, "first", endings);
  step.settle();
  step.leave(0);
  publish(step, 1, "second", endings);
  step.settle();
  fetch(step, 1, endings);
  step.settle();
  EXPECT_EQ(endings,
            {"", ending({MUSTER_ERR_EXISTS, R"(the key "key" is already published)"}), "first"});
}

TEST(fetch, a_fetch_over_a_ranks_limit_of_pending_fetches_is_refused) {
  Random random;
  FakeStep step(Placement{0, 0}, 2, random);
  Endings fetched;
  Endings published;
  for (size_t wait = 0; wait < limits::kWaits; ++wait) fetch(step, 0, fetched);
  EXPECT_REFUSED(fetch(step, 0, fetched), MUSTER_ERR_LIMIT,
                 "rank 0 already waits for 1024 keys, which is the limit");
  publish(step, 1, "value", published);
  step.settle();
  EXPECT_EQ(fetched, Endings(limits::kWaits, "value"));
}

}  // namespace
}  // namespace muster::test::fetch_test
