// Whole steps with made-up programs, over a network that reorders, stalls and breaks links, with
// one fault at a random moment. Each must end with the right data or the right verdict.
//
// MUSTER_TEST_SCHEDULES says how many to run. A failure names its schedule, which
// MUSTER_TEST_FIRST_SCHEDULE then starts with.
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "tests/unit/step_calls.hpp"

namespace muster::test::simulation_test {
namespace {

using health::KeySpace;
using health::prefixed;

enum class Call { fence, allgather, fetch, split, subgroup_fence };
enum class Mishap { none, late_rank, clean_exit, crash, node_loss };

// Every rank runs the same calls, and then finalizes and exits.
class Simulation : NonCopyable {
 public:
  explicit Simulation(uint64_t schedule);

  // Runs the step to its end, and returns whether there was a verdict.
  bool run();

 private:
  struct Task {
    size_t next = 0;
    bool waiting = false;
    bool ended = false;
    GroupId subgroup = kWorld;
    // Set by a call that has returned, since a callback must not call back into its node.
    std::function<void()> check{};
  };

  static Settings any_settings(Random &random);
  bool act(Rank rank);
  void call(Rank rank, size_t index);
  void fence(Rank rank, size_t index, GroupId group);
  void returned(Rank rank, const Error &error, std::function<void()> check);
  void end(Rank rank, int status);
  void lose_node();
  void jostle();
  void stall_trees();
  bool is_stuck() const { return !stuck_ranks().empty(); }
  std::string stuck_ranks() const;
  void check_verdict() const;

  Random random_;
  const Placement placement_ = any_placement(random_);
  const Settings settings_ = any_settings(random_);
  std::vector<Task> tasks_{placement_.size()};
  std::vector<std::pair<Call, Rank>> program_;
  const Mishap mishap_ = static_cast<Mishap>(random_.below(5));
  const Rank victim_ = random_.below(placement_.size());
  // Whether the values are large enough for a fence to use the pipelined broadcast.
  const bool is_heavy_ = random_.one_in(10);
  size_t mishap_at_ = 0;
  bool victim_sleeps_ = mishap_ == Mishap::late_rank;
  bool has_struck_ = false;
  // A rank was inside a call when its agent was lost.
  bool has_cut_a_call_short_ = false;
  std::vector<std::string> errors_;
  std::map<Rank, std::shared_ptr<health::RankTable::Program>> programs_;
  FakeStep step_{roster_of(placement_), settings_, random_};
};

Settings Simulation::any_settings(Random &random) {
  const uint32_t fanout = random.between(1, 4);
  return Settings::from(
      str_format("fanout={} on-failure={}", fanout, random.one_in(3) ? "continue" : "end"));
}

Simulation::Simulation(uint64_t schedule) : random_(schedule) {
  for (uint32_t left = random_.between(1, 6); left > 0; --left) {
    const auto kind = static_cast<Call>(random_.below(4));
    program_.emplace_back(kind, random_.below(tasks_.size()));
    if (kind == Call::split) program_.emplace_back(Call::subgroup_fence, 0);
  }
  step_.drops_wait_failures = settings_.on_failure == Settings::OnFailure::end;
  mishap_at_ = random_.below(program_.size() + 1);
  for (const NodeId node : placement_) {
    step_.node(node).hooks().proc_state = [this](Rank rank) {
      return tasks_[rank].waiting ? health::ProcState::blocked : health::ProcState::active;
    };
  }
}

void Simulation::returned(Rank rank, const Error &error, std::function<void()> check) {
  Task &task = tasks_[rank];
  task.waiting = false;
  task.check = std::move(check);
  if (!error) return;
  EXPECT_EQ(error.code, MUSTER_ERR_LOST);
  errors_.push_back(error.message);
  task = {.next = program_.size()};
}

void Simulation::fence(Rank rank, size_t index, GroupId group) {
  const auto check = [this, rank, index, group] {
    for (Rank other = 0; other < tasks_.size(); ++other) {
      const bool shares = group == kWorld || other % 2 == rank % 2;
      const auto value = get(step_, rank, str_format("{}.{}", index, other), group);
      EXPECT_EQ(value, shares ? std::optional(str_format("of {}", other)) : std::nullopt);
    }
  };
  if (is_heavy_ && rank == index % tasks_.size())
    put(step_, rank, "ballast", Bytes(140'000, 'b'), group);
  put(step_, rank, str_format("{}.{}", index, rank), str_format("of {}", rank), group);
  step_.node_of(rank).fence(group, rank,
                            [=, this](const Error &error) { returned(rank, error, check); });
}

void Simulation::call(Rank rank, size_t index) {
  core::Node &node = step_.node_of(rank);
  switch (program_[index].first) {
    case Call::fence:
      return fence(rank, index, kWorld);
    case Call::subgroup_fence:
      return fence(rank, index, tasks_[rank].subgroup);
    case Call::allgather:
      return node.allgather().enter(
          kWorld, rank, {wire::Operation::allgather, 12}, wire::encode(rank) + wire::encode(index),
          [=, this](const exchange::RoundResult &outcome) {
            Bytes all;
            for (Rank other = 0; other < tasks_.size(); ++other) {
              wire::append(all, wire::Part{other, wire::encode(other) + wire::encode(index)});
            }
            EXPECT(outcome.error() || outcome.parts() == all);
            returned(rank, outcome.error(), {});
          });
    case Call::split:
      return node.split(kWorld, rank, {static_cast<int>(rank % 2), 0, rank},
                        [=, this](const Error &error, const exchange::Subgroup &subgroup) {
                          tasks_[rank].subgroup = subgroup.id;
                          returned(rank, error, {});
                        });
    case Call::fetch: {
      const Bytes key = prefixed(KeySpace::user, std::to_string(index));
      if (rank == program_[index].second) {
        node.publish_cache().publish(
            rank, key, key + "!",
            [=, this](const Error &error, const SharedBytes &) { returned(rank, error, {}); });
        return;
      }
      node.publish_cache().fetch(rank, key, std::nullopt,
                                 [=, this](const Error &error, const SharedBytes &value) {
                                   EXPECT(error || *value == key + "!");
                                   returned(rank, error, {});
                                 });
    }
  }
}

void Simulation::end(Rank rank, int status) {
  tasks_[rank].ended = true;
  core::Node &node = step_.node_of(rank);
  programs_.erase(rank);
  node.exited(rank, status);
  if (node.rank_table().all_exited()) step_.leave(placement_[rank]);
}

void Simulation::lose_node() {
  step_.kill(placement_[victim_]);
  for (Rank rank = 0; rank < tasks_.size(); ++rank) {
    if (placement_[rank] != placement_[victim_]) continue;
    tasks_[rank].ended = true;
    has_cut_a_call_short_ = has_cut_a_call_short_ || tasks_[rank].waiting;
  }
}

// Makes the rank take its next action. Returns false if it has none to take.
bool Simulation::act(Rank rank) {
  Task &task = tasks_[rank];
  const bool is_due = rank == victim_ && task.next == mishap_at_ && errors_.empty();
  if (task.ended || task.waiting || (is_due && victim_sleeps_)) return false;
  if (task.check) std::exchange(task.check, {})();
  health::RankTable &rank_table = step_.node_of(rank).rank_table();
  if (is_due && mishap_ >= Mishap::clean_exit) {
    has_struck_ = true;
    mishap_ == Mishap::node_loss ? lose_node() : end(rank, mishap_ == Mishap::crash ? SIGSEGV : 0);
  } else if (task.next == program_.size()) {
    if (programs_.contains(rank)) programs_[rank]->finalize();
    end(rank, 0);
  } else {
    programs_[rank] = rank_table.open(rank, health::Library::native);
    task.waiting = true;
    if (const Error error = ERROR_OF(call(rank, task.next++))) returned(rank, error, {});
  }
  return true;
}

// A stall can outlast the hub's delay before a check, so the hub often acts on stale reports.
void Simulation::jostle() {
  act(random_.below(tasks_.size()));
  step_.deliver_some();
  if (random_.one_in(4)) step_.advance(Duration(random_.below(random_.one_in(8) ? 600 : 40)));
  if (random_.one_in(30)) step_.cut_off = {placement_[random_.below(tasks_.size())]};
  if (random_.one_in(10)) step_.cut_off.clear();
  if (random_.one_in(3)) step_.break_a_link();
  if (random_.one_in(200)) step_.advance(45s);
  if (random_.one_in(25)) stall_trees();
}

// Holds back the messages between agents, as when large results are in transit. Meanwhile the ranks
// run as far as they can, and the agents answer the hub's polls.
void Simulation::stall_trees() {
  step_.trees_are_stalled = true;
  for (const Rank rank : step_.shuffled_ranks()) act(rank);
  step_.pass(Duration(random_.below(1500)));
  step_.trees_are_stalled = false;
}

std::string Simulation::stuck_ranks() const {
  std::string text;
  for (Rank rank = 0; rank < tasks_.size(); ++rank) {
    if (tasks_[rank].ended) continue;
    text += str_format("{} on n{} in call {}; ", rank, placement_[rank], tasks_[rank].next);
  }
  return text;
}

// Nothing is killed on a verdict, so that the run shows whether the step could have finished.
bool Simulation::run() {
  step_.break_a_link();
  for (size_t left = random_.below(4 * tasks_.size() * program_.size()); left > 0; --left) jostle();
  step_.cut_off.clear();
  for (int quiet_seconds = 0; quiet_seconds < 2 && is_stuck(); ++quiet_seconds) {
    for (const Rank rank : step_.shuffled_ranks()) {
      if (act(rank)) quiet_seconds = -1;
      if (quiet_seconds < 0 && random_.one_in(3)) jostle();
    }
    step_.cut_off.clear();
    step_.pass(quiet_seconds < 0 ? 0s : 1s);
    if (quiet_seconds == 1 && std::exchange(victim_sleeps_, false)) {
      step_.pass(100s);
      quiet_seconds = -1;
    }
  }
  check_verdict();
  return !step_.exit_codes.empty() || !errors_.empty();
}

void Simulation::check_verdict() const {
  Endings verdicts = step_.said;
  std::erase_if(verdicts, [](const std::string &line) {
    return line.find(" waited ") != Bytes::npos || line.ends_with("may be waiting for it") ||
           line.starts_with("no agent has joined") || line.ends_with("the step goes on");
  });
  const bool continues = settings_.on_failure == Settings::OnFailure::carry_on;
  if (continues || verdicts.empty()) EXPECT_EQ(stuck_ranks(), "");
  if (verdicts.empty()) {
    EXPECT(step_.exit_codes.empty() && errors_.empty());
    return;
  }
  if (!has_struck_) EXPECT_EQ(verdicts, Endings());
  EXPECT_EQ(verdicts, {verdicts[0]});
  const std::string culprit = mishap_ == Mishap::node_loss
                                  ? str_format("the agent on n{} is gone", placement_[victim_])
                                  : str_format("rank {} on n{} ", victim_, placement_[victim_]);
  if (verdicts[0].find(culprit) == Bytes::npos) EXPECT_EQ(verdicts[0], culprit);
  const bool was_needed = has_cut_a_call_short_ || (continues ? !errors_.empty() : is_stuck());
  if (mishap_ != Mishap::crash && !was_needed) EXPECT_EQ(verdicts, Endings());
  const int exit_code = mishap_ == Mishap::crash ? 128 + SIGSEGV : 1;
  EXPECT_EQ(step_.exit_codes, continues ? std::vector<int>() : std::vector{exit_code});
}

// A fence with a pipelined result, in which one agent dies after any number of messages. The hub
// hears of it long before the other agents hear from each other. The ranks go on waiting after a
// verdict, which shows whether it was needed.
void lose_an_agent_in_a_large_fence(uint64_t schedule) {
  Random random(schedule);
  const uint32_t nodes = random.between(2, 8);
  const NodeId victim = random.below(nodes);
  FakeStep step(plane(nodes, nodes, 1), random.between(1, 3), random);
  step.drops_wait_failures = true;
  step.settle();
  const Bytes value(exchange::kLeastPipelined + random.below(exchange::kLeastPipelined), 'v');
  put(step, random.below(nodes), "key", value);
  std::vector<Endings> endings(nodes);
  for (Rank rank = 0; rank < nodes; ++rank) fence(step, rank, endings[rank]);
  for (uint32_t left = random.below(20 * nodes); left > 0 && endings[victim].empty(); --left) {
    step.deliver_one();
    if (random.one_in(2 * nodes)) step.cut_off = {random.below(nodes)};
  }
  step.cut_off.clear();

  random.one_in(3) ? step.close_links(victim) : step.kill(victim);
  do {
    step.trees_are_stalled = true;
    step.pass(random.one_in(2) ? 1s : 0s);
    step.trees_are_stalled = false;
  } while (step.deliver_one());
  step.pass(2s);

  bool is_stuck = false;
  for (Rank rank = 0; rank < nodes; ++rank) {
    if (rank == victim) continue;
    is_stuck = is_stuck || endings[rank].empty();
    if (!endings[rank].empty()) EXPECT(get(step, rank, "key") == value);
  }
  // Otherwise the lost node's own rank was cut short, which is reason enough.
  if (is_stuck || !endings[victim].empty())
    EXPECT_EQ(step.exit_codes, is_stuck ? std::vector{1} : std::vector<int>());
}

uint64_t number_from(const char *variable, uint64_t usual) {
  const char *text = std::getenv(variable);
  const auto number = text == nullptr ? usual : parse_number<uint64_t>(trim(text));
  if (!number) fail(MUSTER_ERR_ARGUMENT, "{} must be a whole number", variable);
  return *number;
}

// Returns how many there were.
uint64_t for_each_schedule(const std::function<void(uint64_t)> &run) {
  const uint64_t first = number_from("MUSTER_TEST_FIRST_SCHEDULE", 0);
  const uint64_t count = number_from("MUSTER_TEST_SCHEDULES", 2000);
  for (uint64_t schedule = first; schedule < first + count; ++schedule) {
    note_case(str_format("schedule {}", schedule));
    run(schedule);
  }
  return count;
}

TEST(simulation, every_schedule_ends_with_the_right_data_or_the_right_verdict) {
  uint64_t verdicts = 0;
  const uint64_t count =
      for_each_schedule([&](uint64_t schedule) { verdicts += Simulation(schedule).run() ? 1 : 0; });
  note_case(str_format("{} verdicts", verdicts));
  EXPECT(count < 100 || (verdicts > count / 4 && verdicts < count * 3 / 5));
}

TEST(simulation, a_lost_agent_ends_the_step_exactly_if_a_large_fence_still_needs_it) {
  for_each_schedule(lose_an_agent_in_a_large_fence);
}

}  // namespace
}  // namespace muster::test::simulation_test
