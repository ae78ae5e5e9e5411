// Tells the agent of the waits that libpmix keeps to itself: a collective that some local member
// has yet to call, and a get of data that is not there. tap.hpp says how they come to be known.
//
// Only a wait that has lasted a moment is told, from a thread that does nothing else.
#pragma once

#include <condition_variable>
#include <list>

#include "pmix/line.hpp"

namespace muster::pmix {

class Lookout : NonCopyable {
 public:
  // It must last as long as the process.
  Lookout(Line &line, RankSet local_ranks);

  void connected(int socket, Rank rank);
  void asked(int socket, uint32_t tag, wire::pmix::Waiting waiting);
  void answered(int socket, uint32_t tag);
  // Before the socket is closed. A client that is `lost` did not finalize.
  void hung_up(int socket, Rank rank, bool lost);

  // Those that have initialized, and have neither finalized nor hung up.
  RankSet clients();
  bool has_lost_any(const RankSet &ranks);
  void dismiss(uint64_t id);
  void hang_up_on(const RankSet &ranks);

 private:
  struct Request {
    int socket;
    uint32_t tag;
    wire::pmix::Waiting waiting;
    Time since;
    bool told = false;
  };
  using Requests = std::list<Request>;

  void pass_if_complete(const wire::pmix::Waiting &latest);
  void forget(Requests::iterator request);
  [[noreturn]] void keep_watch();

  Line &line_;
  const RankSet local_ranks_;
  std::mutex mutex_;
  std::condition_variable has_untold_;
  Requests open_;
  std::map<Bytes, uint64_t> rounds_;
  // By socket.
  std::map<int, Rank> clients_;
  RankSet lost_;
  uint64_t last_id_ = 0;
};

}  // namespace muster::pmix
