// This process's line to its agent.
//
// Upcalls run on libpmix's thread, and only send a request. Replies arrive on the main thread,
// which calls libpmix's callbacks; those may be called from any thread.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "proto/pmix/messages.hpp"
#include "util/fd.hpp"

namespace muster::pmix {

class Depot;
class Lookout;

class Line : NonCopyable {
 public:
  using Done = std::function<void(const Error &, View data)>;

  explicit Line(Fd socket) : socket_(std::move(socket)) {}

  void send(const wire::pmix::ToAgent &message);

  // Fills in the request's id.
  template <class Request>
  void ask(Request request, Done done) {
    request.id = remember(std::move(done));
    send(request);
  }

  struct Events {
    std::function<void(Fd)> on_connection;
    std::function<void(const wire::pmix::Modex &)> on_modex;
    std::function<void(uint64_t)> on_dismiss;
  };
  // Returns when the agent is gone.
  void serve(const Events &events);

 private:
  uint64_t remember(Done done);
  Done recall(uint64_t id);

  Fd socket_;
  // Apart, so that replies are still read while a large request is being written.
  std::mutex sending_;
  std::mutex mutex_;
  uint64_t last_id_ = 0;
  std::map<uint64_t, Done> open_;
};

// Upcalls have no argument through which to reach anything, so this is global. It is set before
// libpmix starts.
struct Host {
  Line &line;
  Lookout &lookout;
  Depot &depot;
  wire::pmix::Brief config;
  std::string nspace;
};
inline const Host *host = nullptr;

}  // namespace muster::pmix
