// Links that break or fall silent, and daemons that die, while the ranks are healthy.
#include "tests/unit/scene.hpp"

namespace muster::test::outage_test {
namespace {

using overlay::Sequence;

Bytes notice(View text) { return step::Message(step::Notice{std::string(text)}).encode(); }

TEST(sequence, repeats_on_a_new_connection_are_dropped) {
  Sequence sender;
  Sequence receiver;
  for (const View text : {"a", "b", "c"}) sender.keep(share(notice(text)));
  EXPECT(receiver.receive(notice("a")));
  EXPECT(!receiver.receive(step::Message(sender.resume_point()).encode()));
  std::vector<Bytes> delivered;
  for (const SharedBytes &message : sender.kept()) {
    if (receiver.receive(*message)) delivered.push_back(*message);
  }
  EXPECT_EQ(delivered, (std::vector{notice("b"), notice("c")}));
}

TEST(sequence, few_messages_and_few_bytes_are_kept) {
  for (const size_t size : {1, 1 << 20}) {
    Sequence sender;
    Sequence receiver;
    for (int turn = 0; turn < 100; ++turn) {
      sender.keep(share(notice(Bytes(size, 'x'))));
      EXPECT(receiver.receive(*sender.kept().back()));
      if (const auto acknowledge = receiver.take_acknowledgement())
        sender.receive(step::Message(*acknowledge).encode());
      EXPECT(sender.kept().size() < (size == 1 ? 32U : 1U));
    }
  }
}

TEST(sequence, impossible_counts_are_refused) {
  EXPECT_REFUSED(Sequence().receive(step::Message(step::Acknowledge{1}).encode()),
                 MUSTER_ERR_PROTOCOL, "the other end acknowledges more than it was sent");
  EXPECT_REFUSED(Sequence().receive(step::Message(step::Resume{0, 1}).encode()),
                 MUSTER_ERR_PROTOCOL, "the other end has lost messages");
}

TEST(outage, a_silent_node_is_named_and_its_fence_completes_when_it_is_back) {
  Scene scene("warn=off");
  scene.step.cut_off = {1};
  scene.fence_in({0, 1, 2, 3});
  scene.step.hub().monitor().set_silent(1, true);
  const std::string warning = "no answer from n1, with ranks 2-3; the step goes on";
  scene.expect_only_to_hear({warning}, 600s);
  scene.step.cut_off.clear();
  scene.expect_only_to_hear({warning, "all nodes answer again"});
  EXPECT_EQ(scene.endings, Endings(4, "ok"));
}

TEST(outage, sruns_host_is_blamed_if_no_node_answers) {
  Scene scene;
  scene.step.cut_off = {0, 1};
  for (const NodeId node : {0U, 1U}) scene.step.hub().monitor().set_silent(node, true);
  scene.expect_only_to_hear({"srun's host reaches none of the step's nodes; the step goes on"});
}

TEST(outage, a_broken_path_between_two_nodes_that_answer_is_named_once) {
  Scene scene;
  for (int turn = 0; turn < 2; ++turn)
    scene.step.hub_transport().deliver(1, step::Unreachable{0, "why"});
  scene.expect_only_to_hear(
      {"n1 cannot reach the agent on n0 at [::1]:6000: why; it keeps trying"});
}

TEST(outage, a_node_that_has_left_is_not_called_unreachable) {
  Scene scene;
  for (const Rank rank : {0U, 1U}) scene.exit(rank, kClean);
  scene.step.leave(0);
  scene.step.hub_transport().deliver(1, step::Unreachable{0, "why"});
  scene.expect_only_to_hear({});
}

TEST(outage, a_node_that_slurm_has_given_up_fails_the_waits_that_need_it) {
  Scene scene;
  scene.fence_in({0, 1});
  scene.step.hub().link_closed(1, health::ReportStore::Loss::node_down);
  scene.expect_verdict(1,
                       "fence 1 cannot complete: n1, which has ranks 2-3, is down, according to "
                       "Slurm; 2 ranks were waiting");
}

TEST(outage, a_dead_agent_ends_the_step_only_once_something_waits_for_it) {
  Scene scene;
  scene.initialize({0, 1, 2, 3});
  scene.step.pass(1s);
  scene.step.hub_transport().deliver(1, health::AgentFailed{"no memory"});
  scene.step.kill(1);
  const std::string gone = "the agent on n1 is gone, and with it ranks 2-3";
  scene.expect_only_to_hear({"the agent on n1 failed: no memory",
                             gone + "; nothing waits for that node so far, and the step goes on"});
  scene.step.said.clear();
  scene.fence_in({0, 1});
  scene.expect_verdict(1, "fence 1 cannot complete: " + gone + "; 2 ranks were waiting");
}

TEST(outage, without_the_hub_later_fences_complete_and_what_needs_the_hub_fails) {
  Scene scene;
  scene.fence_in({0, 1, 2, 3});
  scene.step.settle();
  scene.step.cut_off = {kHub};
  for (const NodeId node : {0U, 1U}) scene.step.lose_hub(node);
  scene.fence_in({0, 1, 2});
  scene.step.pass(100s);
  scene.fence_in({3});
  scene.step.settle();
  EXPECT_EQ(std::exchange(scene.endings, {}), Endings(8, "ok"));
  scene.fetch_in({2});
  scene.step.pass(1s);
  EXPECT_EQ(scene.endings, {ending(step::hub_gone_error())});
}

}  // namespace
}  // namespace muster::test::outage_test
