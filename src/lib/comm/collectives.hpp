// A handle's collectives on buffers. muster.h says what each call means; here they throw Exception.
//
// The path of one allreduce:
// 1. reduce() checks the arguments, and sums them up as a Signature.
// 2. A handle's first call makes the Executor: the ranks exchange endpoints through their agents.
// 3. Executor::check_call() compares the ranks' signatures, in one round of recursive doubling. A
//    small allreduce is piggybacked on that round, and ends here.
// 4. For each chunk of a larger buffer, ScheduleBuilder lists this rank's sends and receives.
// 5. Executor::run() carries the schedule out over links, and combines the data by a Reduction.
//
// Until a handle has an Executor, a small broadcast or allgather goes through the agents instead.
#pragma once

#include <mutex>

#include "lib/comm/average.hpp"
#include "lib/comm/executor.hpp"

namespace muster::comm {

class Collectives : NonCopyable {
 public:
  explicit Collectives(client::Group &group) : group_(group) {}

  void set_algorithm(int algorithm);

  // Without `root`, this is an allreduce.
  void reduce(const void *in, void *out, size_t count, const ReduceOp &reduce_op,
              std::optional<int> root = std::nullopt);
  void broadcast(void *buffer, size_t size, int root);
  void allgather(const void *mine, size_t size, void *all);
  void barrier();

 private:
  // Each of these four starts by comparing the ranks' calls, and returns the result. If the result
  // is not valid, it moves no further data.
  CallCheck check_call(const Signature &signature);
  CallCheck reduce_chunks(const Signature &signature, const void *in, void *out, size_t size,
                          const Reduction &reduction);
  CallCheck average_chunks(const Signature &signature, const void *in, void *out,
                           const Average &average);
  CallCheck broadcast_chunks(const Signature &signature, void *buffer);

  // What a reduction keeps from one chunk to the next.
  struct ReduceState {
    Signature signature;
    muster_algorithm_t algorithm;
    CallCheck check;
    bool is_checked = false;
  };
  ReduceState start_reduction(const Signature &signature, size_t chunk) const;
  // Both return false if the ranks' calls differ. `means` is null on a rank that gets no result.
  bool reduce_chunk(ReduceState &state, const Operands &operands, size_t size);
  bool average_chunk(ReduceState &state, const char *values, char *means, size_t count,
                     const Average &average);
  char *scratch(size_t size);

  template <class Body>
  void run_on_links(CallKind kind, Body body);

  // Runs `check`, which throws for a bad argument. The other ranks are already waiting in the call,
  // so they are told before the error is rethrown. `agent_call` is the round that they are in if
  // they have met at the agents.
  template <class Check>
  void check_arguments(CallKind kind, const std::optional<wire::Call> &agent_call, Check check);
  void report_bad_argument(CallKind kind, const std::optional<wire::Call> &agent_call);

  bool goes_through_agents(const wire::Call &call);
  void check_root(int root) const;

  client::Group &group_;
  std::mutex mutex_;
  muster_algorithm_t algorithm_ = MUSTER_AUTOMATIC;
  std::optional<Executor> executor_;
  // Set once the links have failed. Every later call on them throws this error.
  Error broken_;
  // The sums of an average, or the partial results of a reduce on a rank that is not its root.
  struct alignas(64) CacheLine {
    char bytes[64];
  };
  std::vector<CacheLine> scratch_;
};

}  // namespace muster::comm
