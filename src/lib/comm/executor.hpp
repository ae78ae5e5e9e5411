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

class Mesh : NonCopyable {
 public:
  // Collective, through the agents: the ranks learn where each other listen.
  explicit Mesh(client::Group &group);

  const Planner &planner() const { return planner_; }

  // Starts the next collective call.
  void begin(Kind kind);

  // The call's first plan: it completes `accord` and, if that holds, allreduces `size` bytes.
  void agree(Accord &accord, const Operands &operands, size_t size);

  // To lend memory to the links is to save a copy, at the price of a barrier at the end. The plan
  // must overwrite nothing that it has sent until it has heard back. All ranks choose alike.
  enum class Memory { copied, lent };
  void run(const Plan &plan, const Operands &operands, Memory memory);

  // After either has thrown, the streams are out of step for good. Hanging up passes the failure on
  // to the other ranks. Returns the best account of it.
  Error give_up(Error error);

 private:
  class Sending;
  class Receiving;

  void take(const Step &step, const Operands &operands, Accord *accord, Conduit *conduit);
  void connect(uint32_t one, uint32_t other);
  wire::WaitInfo wait_info(RankSet needs) const;
  RankSet members() const;

  client::Group &group_;
  std::optional<Switchboard> switchboard_;
  std::vector<Bytes> cards_;
  Planner planner_;
  Plan opening_;
  std::vector<std::unique_ptr<Link>> links_;
  std::optional<Waiter> waiter_;
  Kind kind_ = Kind::refusal;
  uint64_t calls_ = 0;
};

}  // namespace muster::comm
