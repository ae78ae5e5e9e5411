// Joining and aborting.
#include <sys/wait.h>

#include <csignal>

#include "tests/unit/step_calls.hpp"

namespace muster::test::hub_test {
namespace {

TEST(hub, an_abort_keeps_its_code_and_never_turns_into_success) {
  Random random;
  const std::vector<std::pair<int, int>> codes{{0, 0}, {7, 7}, {-1, 255}, {256, 1}, {258, 2}};
  for (const auto &[given, exit_code] : codes) {
    FakeStep step(Placement{0, 1, 1}, 2, random);
    step.node(1).rank_table().abort(2, given, " no\ninput \n");
    step.pass(60ms);
    step.node(0).rank_table().abort(0, 99, "a consequence");
    step.pass(1s);
    EXPECT_EQ(step.exit_codes, {exit_code});
    EXPECT_EQ(step.said,
              {str_format("rank 2 on n1 aborted with code {}: no\\ninput; rank 0 failed after it",
                          given)});
  }
}

TEST(hub, an_abort_without_a_code_takes_the_ranks_exit_status) {
  Random random;
  const std::vector<std::pair<int, int>> statuses{
      {W_EXITCODE(42, 0), 42}, {W_EXITCODE(0, SIGABRT), 134}, {W_EXITCODE(0, 0), 1}};
  for (const auto &[status, exit_code] : statuses) {
    FakeStep step(Placement{0, 0}, 2, random);
    step.node(0).rank_table().abort(1, std::nullopt, "");
    step.node(0).exited(1, status);
    step.pass(1s);
    EXPECT_EQ(step.exit_codes, {exit_code});
    EXPECT_EQ(step.said, {str_format("rank 1 on n0 aborted with code {}", exit_code)});
    EXPECT_EQ(step.carried<health::RankAbort>(), {"0>hub"});
  }
}

TEST(hub, an_abort_without_a_code_waits_only_briefly_for_the_ranks_exit) {
  Random random;
  FakeStep step(Placement{0}, 2, random);
  step.node(0).rank_table().abort(0, std::nullopt, "stuck");
  step.pass(499ms);
  EXPECT_EQ(step.carried<health::RankAbort>(), Endings());
  step.pass(300ms);
  EXPECT_EQ(step.said, {"rank 0 on n0 aborted with code 1: stuck"});
}

TEST(hub, a_message_of_an_unknown_type_is_dropped_by_the_hub_and_by_a_node) {
  Random random;
  FakeStep step(Placement{0, 1}, 2, random);
  step.settle();
  step.hub_transport().receive(1, "\xf0 of a later release");
  step.node(0).transport().receive(kHub, "\xf0 of a later release");
  Endings endings;
  for (const Rank rank : {0U, 1U}) fence(step, rank, endings);
  step.pass(1s);
  EXPECT_EQ(endings, {"ok", "ok"});
  EXPECT_EQ(step.said, Endings());
}

TEST(hub, an_rpc_with_an_unknown_method_gets_an_error) {
  Random random;
  FakeStep step(Placement{0}, 2, random);
  Endings endings;
  step.node(0).rpc().call({static_cast<step::Method>(200)}, record_in(endings));
  step.settle();
  EXPECT_EQ(endings, {ending({MUSTER_ERR_UNSUPPORTED, "that daemon, of muster " MUSTER_VERSION
                                                      ", does not serve request 200"})});
}

TEST(hub, a_lookup_that_has_timed_out_is_forgotten) {
  Random random;
  FakeStep step(Placement{0, 1}, 2, random);
  Endings endings;
  step.node(0).rpc().call({.method = step::Method::await_name, .key = "name", .timeout = 1s},
                          record_in(endings));
  step.pass(2s);
  EXPECT_EQ(endings, {ending({MUSTER_ERR_TIMEOUT, "no answer came in time"})});
  step.node(1).rpc().call({step::Method::publish_name, "name", "port"}, record_in(endings));
  step.settle();
  EXPECT_EQ(step.carried<step::RpcResponse>(), {"hub>1"});
}

TEST(hub, a_node_cannot_join_twice) {
  Random random;
  FakeStep step(Placement{0, 1}, 2, random);
  step.settle();
  const step::Join again{1, 2, 2, step.node(1).identity().entry, {}};
  EXPECT_REFUSED(
      step.hub_transport().deliver(1, again), MUSTER_ERR_PROTOCOL,
      "n1 joined as node 1 of 2 with 2 ranks in all, which does not fit the other nodes");
}

TEST(hub, a_roster_must_have_each_rank_once) {
  wire::Roster roster = roster_of({0, 1});
  EXPECT_REFUSED(step::Layout(roster, 3), MUSTER_ERR_PROTOCOL, "no node claims rank 2");
  roster[1].ranks.add(0);
  EXPECT_REFUSED(step::Layout(roster, 2), MUSTER_ERR_PROTOCOL,
                 "n1 claims rank 0, which is taken or beyond the step's 2");
}

}  // namespace
}  // namespace muster::test::hub_test
