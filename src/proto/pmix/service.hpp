// A node's PMIx server: the state that all of its clients share. It exists even where no rank
// speaks PMIx, because other nodes may ask about this node's ranks. The path of MPI_Init:
//
// 1. Session::greet() reads a client's greeting, and connect() admits it.
// 2. The client asks for the job's data. with_job_data() waits for the step's layout and for the
//    node's topology, and JobData encodes both.
// 3. DataRequests::commit() puts the client's values into the Store.
// 4. CollectiveRequests::fence() has Collectives carry the new values to every node's Store.
// 5. The client reads the SharedStore or, failing that, sends a get. DataRequests::get() answers
//    from the Store, or first has Modex ask the rank's node.
#pragma once

#include "proto/pmix/job_data.hpp"
#include "proto/pmix/node_collectives.hpp"
#include "proto/pmix/node_modex.hpp"
#include "proto/pmix/shared_store.hpp"

namespace muster::pmix {

class Service : NonCopyable {
 public:
  // A client between its greeting and its finalize, or its end.
  class Program : NonCopyable {
   public:
    virtual ~Program() = default;

    virtual Rank rank() const = 0;
    // Serves what the client has sent so far, which may end the program.
    virtual void catch_up() = 0;
    virtual void on_event(const Event &event) = 0;
    virtual void on_ranks_lost(const RankSet &ranks) = 0;
  };

  Service(core::Node &node, const Settings &settings);

  core::Node &node() { return node_; }
  const std::string &nspace() const { return nspace_; }
  Store &store() { return store_; }
  SharedStore &shared_store() { return shared_store_; }
  Modex &modex() { return modex_; }
  Collectives &collectives() { return collectives_; }
  // The names that a rank has published, and that only it may unpublish.
  std::set<std::string, std::less<>> &names_of(Rank rank) { return names_[rank]; }

  // In a step of one task, each of the task's programs is a world of its own.
  bool has_separate_worlds() const { return node_.identity().size == 1; }

  // Returns a number for the program, never 0. Throws if the rank has another.
  uint64_t connect(Program &program);
  void disconnect(uint64_t program, bool has_finalized);

  // Call catch_up() before the node learns of a task's exit, and task_exited() after.
  void catch_up(Rank rank);
  void task_exited(Rank rank);

  void with_job_data(Rank rank, const std::function<void(const Error &)> &done);
  // Valid once with_job_data() has succeeded.
  JobData &job_data() { return job_data_.value(); }

  // Puts off a cleanup until the agent ends.
  void keep(core::Host::Cleanup cleanup) { cleanups_.push_back(std::move(cleanup)); }

  // A number that no other call gives, on any node, and never 0.
  uint64_t new_context_id();

  // Passes an event to this node's other programs, or to those of every node.
  void raise_locally(const Event &event);
  void raise_everywhere(const Event &event);

 private:
  std::vector<uint64_t> programs_of(Rank rank) const;
  void report_lost(Rank rank);

  core::Node &node_;
  bool outlives_ranks_;
  std::string nspace_;
  Store store_;
  Modex modex_{node_, store_};
  Collectives collectives_{node_, store_};
  std::optional<JobData> job_data_;
  SharedStore shared_store_{node_, store_};
  std::map<uint64_t, Program *> programs_;
  std::map<Rank, std::set<std::string, std::less<>>> names_;
  std::vector<core::Host::Cleanup> cleanups_;
  uint64_t last_program_ = 0;
  uint64_t context_ids_ = 0;
};

}  // namespace muster::pmix
