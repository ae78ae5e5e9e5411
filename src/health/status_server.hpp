// The local socket at which `muster status` asks, as wire/status.hpp describes.
#pragma once

#include <list>

#include "io/listener.hpp"

namespace muster::io {

class StatusServer : NonCopyable {
 public:
  // Takes an encoded status::Step. It may be called at any later time.
  using Reply = std::function<void(const Error &, View status)>;

  StatusServer(Loop &loop, View step, std::function<void(const Reply &)> on_question);
  ~StatusServer();

 private:
  class Caller;

  void accept(Fd socket);

  Loop &loop_;
  std::function<void(const Reply &)> on_question_;
  std::list<std::unique_ptr<Caller>> callers_;
  Listener listener_;
};

}  // namespace muster::io
