// What PMI-1 and PMI-2 have in common, for all of a node's ranks: key spaces, attributes and names.
// The path of a key:
//
// 1. Pmi1::serve() or Pmi2::serve() parses a command, and finds its handler with row_for().
// 2. For a put, the handler calls put() here, which stages the key through core::Node::put().
// 3. Pmi1::barrier_in() or Pmi2::kvs_fence() calls core::Node::fence(), and replies when the round
//    completes.
// 4. get() reads the key from the node's table, with no message to another node.
#pragma once

#include <list>

#include "core/node.hpp"
#include "io/protocol.hpp"

namespace muster::pmi {

// MPICH 4.1 and later ask for this job attribute, and scan the node only if it is absent.
inline constexpr View kTopologyKey = "PMI_hwloc_xmlfile";
inline constexpr View kMappingKey = "PMI_process_mapping";

class Service : NonCopyable {
 public:
  // No value and no error means that the key does not exist.
  using Done = std::function<void(const Error &, std::optional<View> value)>;

  explicit Service(core::Node &node) : node_(node) {}

  core::Node &node() { return node_; }

  // `action` runs when the node's first MPI program has initialized.
  void on_first_program(std::function<void()> action) { on_first_program_ = std::move(action); }

  // Maps a PMI kvsname to a key space. The step's name maps to the default space, which libmuster
  // uses too. Any other name is a separate space.
  View space_named(View name) const;
  std::string new_space(Rank rank);

  // An MPI program on `client` has initialized. Throws if another of the rank's still runs, unless
  // the step has one task. There each program is a world of its own, and the result is the key
  // space that keeps it apart from the others; otherwise the result is empty.
  std::string begin_program(Rank rank, io::Client &client);
  void end_program(Rank rank, io::Client &client);

  // An MPI that has read the process mapping meets the node's other ranks in shared memory, where
  // it spins. So it counts as waiting for them, until they have all initialized or it calls a
  // barrier.
  void await_local_ranks(Rank rank);
  void end_local_wait(Rank rank) { local_waits_.erase(rank); }

  void put(Rank rank, View space, View key, View value);
  // Also serves the job attributes that PMI-1 reads as if they were keys.
  void get(Rank rank, View space, View key, const Done &done);

  void job_attribute(Rank rank, View name, const Done &done);
  void topology_file(Rank rank, const io::Client &client, const Done &done);
  void application_number(Rank rank, const Done &done);

  void put_node_attribute(View name, View value);
  void node_attribute(Rank rank, View name, bool wait, const Done &done);

  void name_service(Rank rank, step::Method method, View name, View port, const Done &done);

  // The values of the ranks before and after this one, wrapping around.
  void ring(Rank rank, View value, std::function<void(const Error &, View left, View right)> done);

 private:
  struct Waiter {
    Rank rank;
    Bytes name;
    Done done;
    health::WaitHandle wait_handle{};
  };

  struct Program {
    // 0 if the program has a connection of its own.
    pid_t process;
    std::string space;
  };

  core::Node &node_;
  std::map<Rank, std::map<io::Client *, Program>> programs_;
  RankSet have_begun_;
  std::function<void()> on_first_program_ = [] {};
  std::map<Rank, health::WaitHandle> local_waits_;
  uint32_t spaces_made_ = 0;
  std::optional<std::optional<std::string>> mapping_;
  std::map<Bytes, Bytes, std::less<>> node_attributes_;
  std::list<Waiter> waiters_;
};

// Throws unless a stored value, which libmuster may have put, fits in a PMI reply.
void check_fits(View value, View forbidden);

}  // namespace muster::pmi
