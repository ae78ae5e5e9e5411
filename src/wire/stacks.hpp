// The ranks' stacks: what muster-stacks finds in each process, and the groups of equal stacks that
// agents, the hub and `muster stacks` pass on.
#pragma once

#include <map>

#include "wire/launch.hpp"

namespace muster::wire::stacks {

enum class Depth : uint8_t {
  call,     // only whether the main thread is inside a communication library
  summary,  // the main thread's stack, as one line
  full,     // and every frame of every thread
  polls,    // as `call`, and also the call that an MPICH rank polls between sleeps
};

// Whether a process waits in JAX's barrier at Python's exit. Only Depth::call finds out.
enum class JaxExit : uint8_t { none, waiting, raised };

struct Task {
  Rank rank = 0;
  int32_t process = 0;
  // Its processes that have initialized a library.
  std::vector<int32_t> programs{};

  static auto fields(auto &m) { return std::tie(m.rank, m.process, m.programs); }
};

// For muster-stacks, which writes a list of Samples to its control socket and exits.
struct Config {
  Versions versions = launch::kVersions;
  Depth depth = Depth::summary;
  std::vector<Task> tasks{};

  static auto fields(auto &m) { return std::tie(m.versions, m.depth, m.tasks); }
};

// All texts are printable, and frames come innermost first.
struct Thread {
  std::string name;
  std::vector<std::string> frames{};

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the implicit 0 for a pointer.
  auto operator<=>(const Thread &) const = default;
  static auto fields(auto &m) { return std::tie(m.name, m.frames); }
};

// Processes with equal Stacks are merged.
struct Stack {
  std::string summary{};
  // The call of a communication library that the main thread is in, such as "MPI_Recv" or "Gloo".
  std::string call{};
  // What to install or allow, if frames are missing.
  std::string note{};
  bool has_frames = false;
  // Its MPI library finalizes PMI only when the process exits, as MPICH does from 4.2 on.
  bool finalizes_at_exit = false;
  std::vector<Thread> threads{};

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the implicit 0 for a pointer.
  auto operator<=>(const Stack &) const = default;
  static auto fields(auto &m) {
    return std::tie(m.summary, m.call, m.note, m.has_frames, m.finalizes_at_exit, m.threads);
  }
};

// Whether such a Stack::call may be a wait for the rank's own GPU, and for no other rank.
inline bool may_be_computing(View call) { return call.ends_with(" or CUDA"); }

struct Process {
  Rank rank = 0;
  int32_t pid = 0;
  // Its own RANK, if it is one of torchrun's workers.
  std::string worker{};
  std::string host{};

  static auto fields(auto &m) { return std::tie(m.rank, m.pid, m.worker, m.host); }
};

struct Sample {
  Process process;
  Stack stack{};
  // Where Stack::call will return to.
  uint64_t return_address = 0;
  JaxExit jax_exit = JaxExit::none;
  // A hash of the local variables of the call's callers.
  uint64_t caller_state = 0;

  static auto fields(auto &m) {
    return std::tie(m.process, m.stack, m.return_address, m.jax_exit, m.caller_state);
  }
};

struct Group {
  Stack stack;
  RankSet ranks{};
  uint32_t process_count = 0;
  // A few of the processes: those of the lowest ranks.
  std::vector<Process> examples{};

  static auto fields(auto &m) { return std::tie(m.stack, m.ranks, m.process_count, m.examples); }
};

class Merger {
 public:
  void add(const Group &group);
  // The largest first.
  std::vector<Group> groups() const;

 private:
  std::map<Stack, Group> by_stack_;
};

// "1 rank (517 on n65)  next_batch (train.py:12) < main (train.py:28)" for each group, in columns.
// Each note follows once, and a group's threads follow it. Beyond `most` groups, only the largest
// and the smallest are shown.
std::vector<std::string> describe(std::span<const Group> groups, size_t most = SIZE_MAX);

// A JSON array.
std::string to_json(std::span<const Group> groups);

}  // namespace muster::wire::stacks
