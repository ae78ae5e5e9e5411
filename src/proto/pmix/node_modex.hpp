// Gets a rank's values into the store when no fence has brought them, which PMIx calls direct
// modex. The rank's own node answers, once the rank has committed.
#pragma once

#include <list>

#include "core/node.hpp"
#include "proto/pmix/node_store.hpp"

namespace muster::pmix {

class Modex : NonCopyable {
 public:
  // Without an error, the store has all that there is, which may not include the key.
  using Done = std::function<void(const Error &)>;

  Modex(core::Node &node, Store &store);

  // Waits for the key, at most for `timeout`. Without one, it waits until `owner` has committed
  // anything, and for a local rank a little longer. An empty key is never found.
  void fetch(Rank asker, Rank owner, View key, std::optional<Duration> timeout, Done done);

  // For local ranks.
  void committed(Rank rank);
  void task_exited(Rank rank);

 private:
  struct Waiter {
    std::string key;
    // How long to go on waiting once the rank has committed. Nothing if the caller set a timeout.
    std::optional<Duration> after_commit;
    Done done;
    Timer timer{};
  };
  using Waiters = std::list<Waiter>;

  void wait(Rank owner, View key, std::optional<Duration> timeout, Duration after_commit,
            Done done);
  void check(Rank owner, Waiters::iterator waiter);
  void check_all(Rank owner);
  void finish(Rank owner, Waiters::iterator waiter, const Error &error);

  core::Node &node_;
  Store &store_;
  RankSet has_committed_;
  std::map<Rank, Waiters> waiters_;
};

}  // namespace muster::pmix
