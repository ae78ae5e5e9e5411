// What the hub reports about ranks that exit, are slow or deadlock, and when it reports it.
#include <sys/wait.h>

#include <csignal>

#include "tests/unit/step_calls.hpp"

namespace muster::test::verdict_test {
namespace {

using health::Library;
using health::ProcState;
using wire::status::State;

constexpr int kClean = 0;
constexpr int kCode3 = W_EXITCODE(3, 0);

// Ranks 0 and 1 on n0, and 2 and 3 on n1.
struct Scene {
  explicit Scene(View settings = "")
      : step(roster_of({0, 0, 1, 1}), Settings::from(settings), random) {
    for (const NodeId node : {0U, 1U}) {
      step.node(node).hooks().proc_state = [this](Rank rank) { return proc_states.at(rank); };
    }
    step.settle();
  }

  health::RankTable &rank_table(Rank rank) { return step.node_of(rank).rank_table(); }

  void initialize(std::initializer_list<Rank> ranks, Library library = Library::pmi) {
    for (const Rank rank : ranks) rank_table(rank).initialized(rank, library);
  }

  void fence_in(std::initializer_list<Rank> ranks) {
    for (const Rank rank : ranks) {
      rank_table(rank).joined(rank);
      fence(step, rank, endings);
    }
  }

  void fetch_in(std::initializer_list<Rank> ranks) {
    for (const Rank rank : ranks) {
      rank_table(rank).joined(rank);
      fetch(step, rank, endings);
    }
  }

  void exit(Rank rank, int status, bool was_signalled = false) {
    step.node_of(rank).exited(rank, {status, was_signalled});
  }

  // The verdict must come within one second, as muster promises.
  void expect_verdict(int exit_code, const std::string &message) {
    step.pass(900ms);
    EXPECT_EQ(step.said, {message});
    EXPECT_EQ(step.exit_codes, {exit_code});
  }

  void expect_only_to_hear(const Endings &lines, Duration time = 50s) {
    step.pass(time);
    EXPECT_EQ(step.said, lines);
    EXPECT(step.exit_codes.empty());
  }

  wire::status::Step status() {
    Bytes answer;
    step.hub().monitor().report_status([&](View encoded) { answer = encoded; });
    step.pass(2s);
    return wire::decode<wire::status::Step>(answer);
  }

  Random random;
  Endings endings;
  std::array<ProcState, 4> proc_states{};
  FakeStep step;
};

TEST(verdict, a_rank_that_exits_before_joining_is_named_whether_the_wait_began_before_or_after) {
  for (const bool exits_first : {false, true}) {
    Scene scene;
    exits_first ? scene.exit(2, kClean) : scene.fence_in({0, 1, 3});
    scene.expect_only_to_hear({});
    exits_first ? scene.fence_in({0, 1, 3}) : scene.exit(2, kClean);
    scene.expect_verdict(1,
                         "fence 1 cannot complete: rank 2 on n1 exited with code 0 before joining; "
                         "3 ranks were waiting");
  }
}

TEST(verdict, a_rank_that_dies_between_init_and_finalize_ends_the_step_with_no_wait_reported) {
  for (const Library library : {Library::native, Library::pmi, Library::pmix}) {
    Scene scene;
    scene.initialize({0, 1, 2, 3}, library);
    scene.expect_only_to_hear({});
    scene.rank_table(3).hung_up(3);
    scene.exit(3, SIGSEGV);
    scene.expect_verdict(139,
                         "rank 3 on n1 was killed by signal 11 (Segmentation fault) without "
                         "finalizing; 3 ranks were still running");
  }
}

TEST(verdict, finalizing_one_library_leaves_a_rank_initialized_in_another) {
  Scene scene;
  scene.initialize({0, 1});
  scene.initialize({1}, Library::native);
  scene.rank_table(1).finalized(1, Library::native);
  scene.exit(1, kCode3);
  scene.expect_verdict(
      3, "rank 1 on n0 exited with code 3 without finalizing; 1 rank was still running");
}

TEST(verdict, a_failure_is_ignored_after_finalize_or_a_signal_or_if_no_other_rank_is_initialized) {
  Scene finalized;
  finalized.initialize({0, 1});
  finalized.rank_table(1).finalized(1, Library::pmi);
  finalized.exit(1, kCode3);
  finalized.expect_only_to_hear({});

  Scene alone;
  alone.initialize({1});
  alone.exit(1, kCode3);
  alone.expect_only_to_hear({});

  Scene signalled;
  signalled.initialize({0, 1});
  signalled.exit(1, SIGTERM, true);
  signalled.expect_only_to_hear({});

  Scene script;
  script.initialize({0, 1}, Library::native);
  script.rank_table(1).hung_up(1);
  script.expect_only_to_hear({});
  script.exit(1, kCode3);
  script.expect_only_to_hear({});
}

TEST(verdict, a_clean_exit_without_finalize_is_named_once_and_does_not_end_the_step) {
  Scene scene;
  scene.initialize({0, 1, 2, 3});
  scene.exit(2, kClean);
  scene.expect_only_to_hear({}, 4s);
  scene.expect_only_to_hear(
      {"rank 2 on n1 exited with code 0 without finalizing; 3 ranks were still running, and may be "
       "waiting for it"});
}

TEST(verdict, a_crash_is_named_though_the_abort_that_it_caused_arrives_first) {
  Scene scene;
  scene.initialize({0, 1, 2, 3});
  scene.rank_table(0).abort(0, 15, "peer lost");
  scene.exit(1, kCode3);
  scene.step.pass(100ms);
  scene.exit(2, SIGKILL);
  scene.expect_verdict(137,
                       "rank 2 on n1 was killed by signal 9 (Killed) without finalizing; 2 ranks "
                       "were still running");
}

TEST(verdict, an_abort_is_named_and_not_the_failures_that_follow_it) {
  Scene scene;
  scene.initialize({0, 1, 2, 3});
  scene.fence_in({3});
  scene.rank_table(0).abort(0, 15, "");
  scene.step.settle();
  scene.exit(0, SIGKILL);
  scene.exit(1, kCode3);
  scene.exit(2, SIGABRT);
  scene.expect_verdict(15, "rank 0 on n0 aborted with code 15");
}

TEST(verdict, the_root_cause_is_named_even_if_the_step_ends_before_the_hubs_next_check) {
  Scene scene;
  scene.initialize({0, 1, 2, 3});
  for (const Rank rank : {0U, 1U, 3U}) scene.exit(rank, kCode3);
  scene.exit(2, SIGBUS);
  scene.step.settle();
  scene.step.hub().monitor().finish_step();
  EXPECT_EQ(scene.step.said,
            {"rank 2 on n1 was killed by signal 7 (Bus error) without finalizing"});
  EXPECT_EQ(scene.step.exit_codes, {135});
}

TEST(verdict, waits_fail_only_after_the_tasks_have_had_time_to_get_sigterm) {
  Scene scene;
  scene.fence_in({0, 1, 2});
  scene.exit(3, kCode3);
  scene.step.pass(900ms);
  EXPECT_EQ(scene.step.exit_codes, {3});
  EXPECT_EQ(scene.endings, Endings());
  scene.step.pass(2s);
  EXPECT_EQ(scene.endings.size(), 3);
}

TEST(verdict, a_silent_node_is_reported_as_cut_off_and_not_as_a_dead_agent) {
  Scene scene;
  scene.fence_in({0, 1});
  scene.step.hub().link_closed(1, health::ReportStore::Loss::node_silent);
  scene.expect_verdict(1,
                       "fence 1 cannot complete: n1, which has ranks 2-3, is cut off or down; 2 "
                       "ranks were waiting");
}

TEST(verdict, a_silent_node_that_nobody_waits_for_is_named_but_does_not_end_the_step) {
  Scene scene;
  scene.step.hub().link_closed(1, health::ReportStore::Loss::node_silent);
  scene.expect_only_to_hear({"n1, which has ranks 2-3, is cut off or down"});
}

TEST(verdict, a_fetch_fails_after_a_clean_exit_only_if_no_other_thread_could_publish) {
  Scene blocked;
  blocked.proc_states.fill(ProcState::blocked);
  blocked.fetch_in({0, 1, 3});
  blocked.exit(2, kClean);
  blocked.expect_verdict(1,
                         "fetch of \"key\" cannot complete: rank 2 on n1 exited with code 0 before "
                         "joining; 3 ranks were waiting");

  Scene threaded;
  threaded.proc_states = {ProcState::blocked, ProcState::active, ProcState::blocked,
                          ProcState::blocked};
  threaded.fetch_in({0, 1, 3});
  threaded.exit(2, kClean);
  threaded.expect_only_to_hear({}, 4s);
  publish(threaded.step, 1, "late", threaded.endings);
  threaded.expect_only_to_hear({});
  EXPECT_EQ(std::count(threaded.endings.begin(), threaded.endings.end(), "late"), 3);
}

TEST(verdict, a_wait_on_the_ranks_own_links_fails_when_a_rank_that_it_needs_exits) {
  Scene scene("on-failure=continue");
  scene.rank_table(2).joined(2);
  const wire::WaitInfo wait_info{"recv", RankSet::of(std::vector<Rank>{2}),
                                 RankSet::of(std::vector<Rank>{2})};
  const health::WaitHandle wait_handle = scene.step.node(0).wait_registry().add(
      0, wait_info, [&](const Error &error) { scene.endings.push_back(ending(error)); });
  scene.exit(3, kCode3);
  scene.expect_only_to_hear({});
  scene.exit(2, kClean);
  const std::string verdict =
      "recv cannot complete: rank 2 on n1 exited with code 0; 1 rank was waiting";
  scene.expect_only_to_hear({verdict});
  EXPECT_EQ(scene.endings, {ending({MUSTER_ERR_LOST, verdict})});
}

TEST(verdict, a_peers_exit_gives_no_verdict_if_the_wait_is_over_but_its_end_is_reported_late) {
  Scene scene;
  const RankSet peer = RankSet::of(std::vector<Rank>{2});
  health::WaitHandle wait_handle =
      scene.step.node(0).wait_registry().add(0, {"recv", peer, peer}, [](const Error &) {});
  scene.expect_only_to_hear({});
  scene.step.cut_off = {0};
  wait_handle.reset();
  scene.exit(2, kClean);
  scene.expect_only_to_hear({}, 5s);
  scene.step.cut_off.clear();
  scene.expect_only_to_hear({});
}

TEST(verdict, ranks_that_exit_after_a_fence_give_no_verdict_while_its_result_is_in_transit) {
  Scene scene;
  scene.proc_states.fill(ProcState::blocked);
  scene.fence_in({2, 3});
  scene.step.settle();
  scene.step.trees_are_stalled = true;
  scene.fence_in({0, 1});
  for (const Rank rank : {0U, 1U}) scene.exit(rank, kClean);
  scene.step.leave(0);
  scene.expect_only_to_hear({});
  scene.step.trees_are_stalled = false;
  scene.expect_only_to_hear({});
  EXPECT_EQ(scene.endings, Endings(4, "ok"));
}

TEST(verdict, a_deadlock_is_reported_once_and_sooner_if_no_rank_has_another_thread) {
  const Endings report{
      "deadlock: every rank waits, and no wait can be met: 0,3 in fence 1, 1-2 in fetch of "
      "\"key\""};
  for (const ProcState proc_state : {ProcState::blocked, ProcState::active}) {
    Scene scene;
    scene.proc_states.fill(proc_state);
    scene.fence_in({0, 3});
    scene.fetch_in({1, 2});
    scene.expect_only_to_hear(proc_state == ProcState::blocked ? report : Endings(), 1s);
    scene.expect_only_to_hear(report);
    EXPECT(scene.status().deadlock);
  }
}

TEST(verdict, a_warning_gives_each_missing_ranks_state) {
  Scene scene("warn=10");
  scene.proc_states[1] = ProcState::stopped;
  scene.rank_table(3).joined(3);
  scene.fence_in({0});
  const std::string who =
      " s for 3 of 4 ranks: 1 on n0 (stopped), 2 on n1 (never joined), 3 on n1 (joined, not "
      "waiting)";
  scene.expect_only_to_hear({"fence 1 has waited 10" + who, "fence 1 has waited 20" + who}, 39s);
}

TEST(verdict, a_wait_with_the_largest_possible_age_gives_one_warning) {
  Scene scene("warn=10");
  scene.step.pass(1s);
  health::Report report;
  report.waits.push_back({{kWorld, 0}, "fence 1", RankSet::below(4), RankSet::below(1)});
  report.waits.back().age_ms = INT64_MAX;
  scene.step.cut_off.insert(0);
  scene.step.hub_transport().deliver(0, report);
  scene.step.pass(5s);
  EXPECT_EQ(scene.step.said.size(), 1U);
}

TEST(verdict, an_agents_failure_is_named_though_the_agent_then_exits) {
  Scene scene;
  scene.initialize({0, 1, 2, 3});
  scene.step.pass(1s);
  scene.step.hub_transport().deliver(1, health::AgentFailed{"no memory"});
  scene.exit(2, kCode3);
  scene.step.kill(1);
  scene.expect_verdict(1, "the agent on n1 failed: no memory");
}

TEST(verdict, a_ranks_death_is_named_and_not_its_agents_failure_at_the_same_moment) {
  Scene scene;
  scene.initialize({0, 1, 2, 3}, Library::pmix);
  scene.step.hub_transport().deliver(1, health::AgentFailed{"no memory"});
  scene.exit(3, SIGKILL);
  scene.expect_verdict(128 + SIGKILL,
                       "rank 3 on n1 was killed by signal 9 (Killed) without finalizing; 3 ranks "
                       "were still running");
}

TEST(verdict, a_poll_reply_that_arrives_long_after_its_report_makes_the_hub_poll_again) {
  Scene scene;
  scene.exit(3, kCode3);
  scene.fetch_in({0, 1, 2});
  scene.step.pass(200ms);
  scene.step.cut_off = {1};
  scene.step.pass(1s);
  scene.step.cut_off.clear();
  // Deliver the poll request, and then the report that the agent sends before its reply.
  for (int message = 0; message < 2; ++message) EXPECT(scene.step.deliver_one());
  scene.step.cut_off = {1};
  scene.expect_only_to_hear({}, 10s);
  scene.step.cut_off.clear();
  scene.step.pass(900ms);
  EXPECT_EQ(scene.step.exit_codes, {3});
}

TEST(verdict, timeout_names_a_node_that_does_not_answer) {
  Scene scene("timeout=10");
  scene.step.cut_off = {1};
  scene.fence_in({0, 1});
  scene.expect_only_to_hear({}, 12s);
  scene.expect_verdict(1,
                       "fence 1 has waited 10 s for 2 of 4 ranks: 2-3 on n1 (its node does not "
                       "answer); timeout=10s ends the step");
}

TEST(verdict, status_has_every_rank_once_and_the_oldest_wait_first) {
  Scene scene;
  scene.fetch_in({1});
  scene.step.pass(3s);
  scene.fence_in({0});
  scene.step.pass(1s);
  scene.step.cut_off = {1};
  const wire::status::Step status = scene.status();
  EXPECT_EQ(status.name, "7.0");
  EXPECT_EQ(status.ranks.size(), 2);
  EXPECT_EQ(status.ranks[0].ranks.text(), "0-1");
  EXPECT_EQ(status.ranks[0].state, State::waiting);
  EXPECT_EQ(status.ranks[1].state, State::no_answer);
  EXPECT_EQ(status.waits.size(), 2);
  EXPECT_EQ(status.waits[0].name, "fetch of \"key\"");
  EXPECT_EQ(status.waits[0].age_ms, 3900);
  EXPECT_EQ(
      describe_awaited(status.waits[1], status),
      "3 of 4 ranks: 1 on n0 (waiting for something else), 2-3 on n1 (its node does not answer)");
}

TEST(verdict, stats_divide_the_start_up_among_its_phases) {
  Scene scene("stats=on");
  scene.step.pass(10ms);
  scene.initialize({0, 1});
  scene.step.pass(20ms);
  scene.initialize({2, 3});
  scene.fence_in({0, 1});
  scene.step.pass(40ms);
  scene.fence_in({2, 3});
  scene.step.pass(1s);
  scene.step.hub().monitor().finish_step();
  EXPECT_EQ(scene.step.said,
            {"start-up of 4 ranks on 2 nodes          fastest     median   slowest nodes",
             "  Slurm launching the node's tasks       0.0 ms     0.0 ms   n1 0.0 ms, n0 0.0 ms",
             "  programs loading, until all join      10.0 ms    10.0 ms   n1 30.0 ms, n0 10.0 ms",
             "  programs before their first fence     20.0 ms    20.0 ms   n1 40.0 ms, n0 20.0 ms",
             "  that fence, waiting for all nodes      0.0 ms     0.0 ms   n0 40.0 ms, n1 0.0 ms"});
}

}  // namespace
}  // namespace muster::test::verdict_test
