#include "io/loop.hpp"

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include "base/lifetime.hpp"

namespace muster::io {
namespace {

class Timer : public Scheduled {
 public:
  Timer(asio::io_context &context, Duration delay, std::function<void()> action)
      : timer_(context, delay) {
    timer_.async_wait(lifetime_.guard([action = std::move(action)](auto) { action(); }));
  }

 private:
  asio::steady_timer timer_;
  Lifetime lifetime_;
};

}  // namespace

struct Loop::State {
  asio::io_context context{1};
};

Loop::Loop() : state_(std::make_unique<State>()) {}
Loop::~Loop() = default;

void Loop::run() {
  const auto work = asio::make_work_guard(state_->context);
  state_->context.restart();
  state_->context.run();
}

void Loop::stop() { state_->context.stop(); }

Alarm Loop::after(Duration delay, std::function<void()> action) {
  return std::make_unique<Timer>(state_->context, delay, std::move(action));
}

void Loop::post(std::function<void()> action) { asio::post(state_->context, std::move(action)); }

struct Watch::State : std::enable_shared_from_this<State> {
  using Descriptor = asio::posix::stream_descriptor;

  struct Side {
    Descriptor::wait_type type;
    std::function<void()> callback;
    bool wanted = false;
    bool armed = false;
  };

  State(asio::io_context &context, int fd) : descriptor(context, fd) {}

  void arm(Side &side) {
    if (!side.wanted || std::exchange(side.armed, true)) return;
    descriptor.async_wait(side.type, [self = shared_from_this(), &side](auto) {
      side.armed = false;
      if (side.wanted) side.callback();
      self->arm(side);
    });
  }

  Descriptor descriptor;
  Side reading{Descriptor::wait_read, {}};
  Side writing{Descriptor::wait_write, {}};
};

Watch::Watch(Loop &loop, int fd, std::function<void()> on_readable,
             std::function<void()> on_writable)
    : state_(std::make_shared<State>(loop.state_->context, fd)) {
  state_->reading.callback = std::move(on_readable);
  state_->writing.callback = std::move(on_writable);
}

Watch::~Watch() {
  state_->reading.wanted = false;
  state_->writing.wanted = false;
  state_->descriptor.release();
}

void Watch::want(bool reading, bool writing) {
  state_->reading.wanted = reading;
  state_->writing.wanted = writing;
  state_->arm(state_->reading);
  state_->arm(state_->writing);
}

}  // namespace muster::io
