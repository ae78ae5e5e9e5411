// A handle's collectives on buffers. muster.h says what each means; here they throw Exception.
#pragma once

#include <mutex>

#include "lib/comm/average.hpp"
#include "lib/comm/executor.hpp"

namespace muster::comm {

class Collectives : NonCopyable {
 public:
  explicit Collectives(client::Group &group) : group_(group) {}

  void set_algorithm(int algorithm);

  // With no root, an allreduce.
  void reduce(const void *in, void *out, size_t count, const ReduceOp &reduce_op,
              std::optional<int> root = std::nullopt);
  void broadcast(void *buffer, size_t size, int root);
  void allgather(const void *mine, size_t size, void *all);
  void barrier();

 private:
  // Each returns the ranks' accord, and has done nothing more if that does not hold.
  CallCheck check_call(const Signature &signature);
  CallCheck reduce_chunks(const Signature &signature, const void *in, void *out, size_t size,
                          const Reduction &reduction);
  CallCheck average_chunks(const Signature &signature, const void *in, void *out,
                           const Average &average);
  CallCheck broadcast_chunks(const Signature &signature, void *buffer);

  // A reduction under way.
  struct ReduceState {
    Signature signature;
    muster_algorithm_t algorithm;
    CallCheck check;
    bool is_checked = false;
  };
  ReduceState start_reduction(const Signature &signature, size_t chunk) const;
  // Each is false if the ranks turn out to disagree. `means` is null on a rank that gets no result.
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
  Executor::Memory memory_for(size_t size) const;
  void check_root(int root) const;

  client::Group &group_;
  std::mutex mutex_;
  muster_algorithm_t algorithm_ = MUSTER_AUTOMATIC;
  std::optional<Executor> executor_;
  Error broken_;
  // The sums of an average, or the partial results of a reduce on a rank that is not its root.
  struct alignas(64) CacheLine {
    char bytes[64];
  };
  std::vector<CacheLine> scratch_;
};

}  // namespace muster::comm
