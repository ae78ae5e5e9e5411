// Carries out plans, over links that it makes as they are first needed.
#pragma once

#include "lib/comm/call_check.hpp"
#include "lib/comm/connector.hpp"
#include "lib/comm/reduction.hpp"
#include "lib/comm/schedule.hpp"
#include "lib/comm/waiter.hpp"

namespace muster::comm {

// What a plan works on.
struct Operands {
  const char *in;
  char *out;
  const Reduction &reduction;

  const char *at(Buffer buffer) const { return buffer == Buffer::in ? in : out; }
};

class Executor : NonCopyable {
 public:
  // Collective, through the agents: the ranks learn where each other listen.
  explicit Executor(client::Group &group);

  const ScheduleBuilder &schedules() const { return schedules_; }

  // Starts the next collective call.
  void begin(CallKind kind);

  // The call's first plan: it completes `accord` and, if that holds, allreduces `size` bytes.
  void check_call(CallCheck &check, const Operands &operands, size_t size);

  // To lend memory to the links is to save a copy, at the price of a barrier at the end. The plan
  // must overwrite nothing that it has sent until it has heard back. All ranks choose alike.
  enum class Memory { copied, zero_copy };
  void run(const Schedule &schedule, const Operands &operands, Memory memory);

  // After either has thrown, the streams are out of step for good. Hanging up passes the failure on
  // to the other ranks. Returns the best account of it.
  Error close_after_error(Error error);

 private:
  class SendOperation;
  class RecvOperation;

  void run_step(const ScheduleStep &step, const Operands &operands, CallCheck *check,
                ZeroCopyPipe *pipe);
  void connect(uint32_t one, uint32_t other);
  wire::WaitInfo wait_info(RankSet needs) const;
  RankSet members() const;

  client::Group &group_;
  std::optional<Connector> connector_;
  std::vector<Bytes> endpoints_;
  ScheduleBuilder schedules_;
  Schedule check_schedule_;
  std::vector<std::unique_ptr<Link>> links_;
  std::optional<Waiter> waiter_;
  CallKind kind_ = CallKind::bad_argument;
  uint64_t calls_ = 0;
};

}  // namespace muster::comm
