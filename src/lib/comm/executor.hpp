// Runs schedules. It makes each link when a step first needs it.
#pragma once

#include "lib/comm/call_check.hpp"
#include "lib/comm/connector.hpp"
#include "lib/comm/reduction.hpp"
#include "lib/comm/schedule.hpp"
#include "lib/comm/waiter.hpp"

namespace muster::comm {

// The buffers and the reduction that a schedule works on.
struct Operands {
  const char *in;
  char *out;
  const Reduction &reduction;

  const char *at(Buffer buffer) const { return buffer == Buffer::in ? in : out; }
};

class Executor : NonCopyable {
 public:
  // Collective, through the agents: the ranks exchange their endpoints.
  explicit Executor(client::Group &group);

  const ScheduleBuilder &schedules() const { return schedules_; }

  // Starts the next collective call.
  void begin(CallKind kind);

  // The first round of every call. It adds all ranks' calls to `check` and, if they agree,
  // allreduces `size` bytes on the way.
  void check_call(CallCheck &check, const Operands &operands, size_t size);

  void run(const Schedule &schedule, const Operands &operands);

  // For when check_call() or run() has thrown, after which the byte streams cannot be
  // resynchronized. Closes the links, which propagates the failure to the other ranks. Returns the
  // hub's verdict if there is one, and else `error`.
  Error close_after_error(Error error);

 private:
  class SendOperation;
  class RecvOperation;

  void run_step(const ScheduleStep &step, const Operands &operands, CallCheck *check);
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
