#include "host/helper.hpp"

#include <sys/wait.h>

#include <csignal>

#include "process/spawn.hpp"
#include "util/limits.hpp"
#include "util/socket.hpp"
#include "util/wait_status.hpp"
#include "wire/frame.hpp"

namespace muster::host {

Helper::Helper(io::Loop &loop, View program, Bytes config, Duration timeout, Done done)
    : program_(program), done_(std::move(done)) {
  const Error error = catch_error([&] {
    auto [mine, theirs] = socket_pair();
    process_ =
        process::spawn({.program = program, .config = std::move(config), .control = theirs.get()});
    output_.emplace(loop, std::move(mine), static_cast<Handler &>(*this), limits::kMessage);
  });
  timer_ = loop.after(error ? Duration::zero() : timeout, [this, error] {
    if (process_ != 0) ::kill(process_, SIGKILL);
    finish(std::nullopt, error ? error.message : str_format("{} takes too long", program_));
  });
}

// A process that is stuck in a driver cannot be waited for.
Helper::~Helper() {
  if (process_ == 0) return;
  ::kill(process_, SIGKILL);
  ::waitpid(process_, nullptr, WNOHANG);
}

// The process is exiting, since it has closed its socket.
void Helper::on_closed(int /*error_number*/) {
  const int status = process::reap(std::exchange(process_, 0));
  finish(wire::peek_frame(output_->input(), limits::kMessage),
         str_format("{} {}", program_, describe_status(status)));
}

void Helper::finish(std::optional<View> result, View failure) {
  timer_.reset();
  if (done_) std::exchange(done_, nullptr)(result, failure);
}

}  // namespace muster::host
