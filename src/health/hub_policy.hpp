// Decides when the hub speaks, and when it ends the step. The first cause is the only one told.
//
// What a picture proves however stale it is gets a verdict straight away. What depends on every
// rank's present state, such as a standstill or a warning, waits for a roll call.
#pragma once

#include "health/hub_root_cause.hpp"
#include "health/hub_poll.hpp"
#include "health/hub_warnings.hpp"

namespace muster::core {

class Judge : Pinned {
 public:
  Judge(const Settings &settings, Outside &outside, Launcher &launcher, const Ledger &ledger,
        RollCall &roll_call, std::function<Picture()> look);

  // The ledger has news.
  void review_soon();
  void aborted(const wire::step::Abort &abort, View host);
  void agent_failed(View why, View host);
  // Only the first call has any effect.
  void end(int exit_code, const std::string &why);
  // The tasks are all gone. Gives a verdict that was only waiting for its review.
  void adjourn();

 private:
  struct Abort {
    Cause cause;
    // How many ranks had ended by then.
    size_t order;
    // The agent's own end is then no other cause.
    bool is_an_agents = false;
  };

  struct Standstill {
    std::string description;
    Alarm second_look{};
    bool has_lasted = false;
    bool told = false;
  };

  void plead(Cause cause, bool is_an_agents);
  void review();
  void call_the_roll();
  void deliberate(const std::string &suspected_standstill);
  bool rule(const Picture &picture);
  void rule_on_abort(const Picture &picture);
  bool rule_on_casualties(const Picture &picture);
  bool doom(const Picture &picture, RankSet (*culprits)(const Picture &, const Stall &));
  void fail_wait(const Stall &stall, const Cause &cause);
  void fail_hopeless_waits();
  void give_verdict(int exit_code, const std::string &verdict);
  bool notice_standstill(const Picture &picture);
  void mention_silent_nodes(const Picture &picture);
  void set_reminders(const Picture &picture);
  void remind_of_quitters();
  void remind_of_absent_nodes();

  const Settings &settings_;
  Outside &outside_;
  Launcher &launcher_;
  const Ledger &ledger_;
  RollCall &roll_call_;
  std::function<Picture()> look_;
  Warnings warnings_;
  Alarm review_;
  bool deliberating_ = false;
  std::optional<Abort> abort_;
  RankSet aborters_;
  std::optional<Standstill> standstill_;
  bool has_mentioned_silence_ = false;
  Alarm quitters_reminder_;
  Alarm absent_nodes_reminder_;
  bool has_given_verdict_ = false;
  bool ended_ = false;
};

}  // namespace muster::core
