// Runs one of muster's helper programs, without blocking. They do what may be slow or crash, such
// as loading hwloc's plugins or unwinding a stack.
#pragma once

#include "io/stream.hpp"

namespace muster::host {

class Helper : io::Stream::Handler {
 public:
  // Gets the one frame that the helper writes, or else why there is none. It may not destroy the
  // Helper.
  using Done = std::function<void(std::optional<View> result, View failure)>;

  // `done` is called once, and never before this returns.
  Helper(io::Loop &loop, View program, Bytes config, Duration timeout, Done done);
  ~Helper() override;

 private:
  void on_progress() override {}
  void on_closed(int error_number) override;
  void finish(std::optional<View> result, View failure);

  View program_;
  Done done_;
  pid_t process_ = 0;
  std::optional<io::Stream> output_;
  Timer timer_;
};

}  // namespace muster::host
