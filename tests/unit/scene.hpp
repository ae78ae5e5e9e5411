// A small FakeStep for the tests of failures, with what its ranks do and what the hub must say.
#pragma once

#include <sys/wait.h>

#include <csignal>

#include "tests/unit/step_calls.hpp"

namespace muster::test {

using health::Library;
using health::ProcState;

inline constexpr int kClean = 0;
inline constexpr int kCode3 = W_EXITCODE(3, 0);

class FakeProcess : public health::Process {
 public:
  explicit FakeProcess(const std::optional<End> &end) : end_(end) {}

  std::optional<End> end() const override { return end_; }

 private:
  const std::optional<End> &end_;
};

// Ranks 0 and 1 on n0, and 2 and 3 on n1.
struct Scene {
  explicit Scene(View settings = "")
      : step(roster_of({0, 0, 1, 1}), Settings::from(settings), random) {
    for (const NodeId node : {0U, 1U}) {
      step.node(node).hooks().proc_state = [this](Rank rank) { return proc_states.at(rank); };
      step.node(node).rank_table().hooks().watch_process = [this](pid_t pid,
                                                                  std::function<void()> on_end) {
        on_ends[pid] = std::move(on_end);
        return std::make_unique<FakeProcess>(ends[pid] = std::nullopt);
      };
    }
    step.settle();
  }

  health::RankTable &rank_table(Rank rank) { return step.node_of(rank).rank_table(); }

  void initialize(std::initializer_list<Rank> ranks, Library library = Library::pmi) {
    for (const Rank rank : ranks) programs[rank] = rank_table(rank).open(rank, library);
  }

  // The programs are children of their tasks.
  void initialize_behind_shells(std::initializer_list<Rank> ranks, Library library = Library::pmi) {
    for (const Rank rank : ranks)
      programs[rank] = rank_table(rank).open(rank, library, 100 + static_cast<pid_t>(rank));
  }

  // The process of such a program ends. Its connection stays open, as PMI_FD does.
  void end_process(pid_t pid, std::optional<int> status) {
    ends[pid] = {status};
    std::exchange(on_ends.at(pid), nullptr)();
    step.settle();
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

  void exit(Rank rank, int status) { step.node_of(rank).exited(rank, status); }

  void signal(int number) {
    for (const NodeId node : {0U, 1U}) step.node(node).reporter().signalled(number);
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
  std::map<pid_t, std::optional<health::Process::End>> ends;
  std::map<pid_t, std::function<void()>> on_ends;
  std::map<Rank, std::shared_ptr<health::RankTable::Program>> programs;
  FakeStep step;
};

}  // namespace muster::test
