#include "agent/session.hpp"

#include "util/limits.hpp"
#include "wire/frame.hpp"

namespace muster::agent {
namespace {

constexpr size_t kLongestHello = 4096;

}  // namespace

Session::Session(io::Loop &loop, Fd socket, pid_t pid, Owner &owner, io::Stream::Reading reading)
    : loop_(loop),
      owner_(owner),
      pid_(pid),
      stream_(loop, std::move(socket), *this, wire::kFrameHeader + limits::kRequest, reading) {}

void Session::start_pmi(Rank rank) {
  rank_ = rank;
  protocol_ = owner_.admit(*this, {.purpose = wire::local::Purpose::pmi, .rank = rank}).dialect;
}

void Session::serve_pending() {
  if (!serving_) stream_.catch_up();
}

// A rank that does not read its replies is served no further, and so costs only itself.
void Session::on_progress() {
  serving_ = true;
  const Error error = catch_error([&] {
    while (stream_.is_open() && stream_.flushed() && !stream_.input().empty()) {
      const size_t used = protocol_ ? protocol_->serve(stream_.input()) : greet(stream_.input());
      if (used == 0) break;
      stream_.consume(used);
    }
  });
  serving_ = false;
  if (!error) return;
  if (!protocol_ || native_) stream_.write(wire::frame(error));
  stream_.close();
  on_closed(EPROTO);
}

size_t Session::greet(View input) {
  namespace local = wire::local;
  const std::optional<View> body = wire::peek_frame(input, kLongestHello);
  if (!body) return 0;
  const auto hello = wire::decode<local::Hello>(*body);
  if (hello.magic != local::kMagic) fail(MUSTER_ERR_PROTOCOL, "that is not a muster client");
  rank_ = hello.rank;
  native_ = hello.purpose == local::Purpose::native;
  Admission admission = owner_.admit(*this, hello);
  protocol_ = std::move(admission.dialect);
  stream_.write(wire::frame(Error(), admission.answer.size()) + admission.answer);
  return wire::kFrameHeader + body->size();
}

void Session::send(View head, SharedBytes tail, Fd attached) {
  stream_.write(head, std::move(tail), std::move(attached));
  if (serving_ || stream_.input().empty()) return;
  // The next request was waiting for this reply.
  loop_.post(guard_.wrap([this] { on_progress(); }));
}

void Session::on_closed(int /*error*/) { owner_.closed(*this); }

}  // namespace muster::agent
