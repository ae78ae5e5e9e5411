#include "overlay/link.hpp"

namespace muster::io {
namespace {

using wire::Seal;

constexpr size_t kInputLimit = 4 * Seal::kRecordSize;
constexpr Duration kHandshakeTime = std::chrono::seconds(20);

// A listener under a flood drops connections that have not proved themselves yet, so a dialer that
// is hung up on tries again.
constexpr int kMostDials = 20;
constexpr Duration kRedialPause{25};

constexpr Duration kWatchEvery = std::chrono::seconds(2);

}  // namespace

Link::Link(Loop &loop, const Address &address, View secret, Events events)
    : loop_(loop), secret_(secret), events_(std::move(events)), dialed_(address) {
  dial();
}

Link::Link(Loop &loop, Fd socket, View secret, Events events)
    : loop_(loop), events_(std::move(events)) {
  set_no_delay(socket.get());
  seal_.emplace(Seal::Role::acceptor, secret, random_bytes(Seal::kNonceSize));
  stream_.emplace(loop, std::move(socket), static_cast<Handler &>(*this), kInputLimit);
  alarm_ = loop.after(kHandshakeTime, [this] { on_closed(ETIMEDOUT); });
}

void Link::dial() {
  ++dials_;
  seal_.emplace(Seal::Role::dialer, secret_, random_bytes(Seal::kNonceSize));
  const Fault fault = attempt([&] {
    stream_.emplace(loop_, start_connect(*dialed_), static_cast<Handler &>(*this), kInputLimit);
    stream_->write(seal_->hello());
  });
  alarm_ = fault ? loop_.after(Duration::zero(), [this, fault] { fail_with(fault); })
                 : loop_.after(kHandshakeTime, [this] { on_closed(ETIMEDOUT); });
}

void Link::on_closed(int error) {
  if (seal_->trusted() && error == 0) return fail_with({});
  const bool hung_up_on = error == 0 || error == ECONNRESET || error == EPIPE;
  if (dialed_ && !seal_->trusted() && hung_up_on && dials_ < kMostDials) {
    alarm_ = loop_.after(kRedialPause * dials_, [this] { dial(); });
    return;
  }
  const bool silent = error == ETIMEDOUT || error == EHOSTUNREACH || error == ENETUNREACH;
  fail_with({silent ? MUSTER_ERR_TIMEOUT : MUSTER_ERR_LOST,
             error == 0 ? "it closed the connection" : system_message(error)});
}

void Link::fail_with(const Fault &fault) {
  close();
  events_.on_closed(fault);
}

void Link::on_progress() {
  while (stream_->is_open() && open_one()) {
    if (const auto message = seal_->take_message()) events_.on_message(*message);
  }
  pump();
}

bool Link::open_one() {
  if (stream_->input().empty()) return false;
  const bool was_trusted = seal_->trusted();
  Bytes reply;
  size_t used = 0;
  const Fault fault = attempt([&] { used = seal_->open(stream_->input(), reply); });
  if (!reply.empty()) stream_->write(reply);
  if (fault) {
    fail_with(fault);
    return false;
  }
  stream_->consume(used);
  if (seal_->trusted() && !was_trusted) {
    watch();
    // A copy, because the callback may replace the events.
    if (const auto on_trusted = events_.on_trusted) on_trusted();
  }
  return used > 0;
}

// Only while something is under way, so that an idle process sleeps. A link that is over in a
// moment is spared the calls that turn on keep-alives.
void Link::watch() {
  alarm_ = loop_.after(kWatchEvery, [this] {
    alarm_.reset();
    if (!std::exchange(kept_alive_, true)) keep_alive(socket());
    if (delivered()) return;
    if (!has_fallen_silent(socket())) return watch();
    // The other end may still hear this one, and would take its retransmissions for signs of life.
    reset_on_close(socket());
    on_closed(ETIMEDOUT);
  });
}

void Link::send(SharedBytes message) {
  if (finishing_) return;
  if (!alarm_ && stream_ && stream_->is_open()) watch();
  queue_.push_back(std::move(message));
  pump();
}

void Link::pump() {
  if (!seal_->trusted() || !stream_->is_open()) return;
  static Bytes records;
  while (!queue_.empty() && stream_->flushed()) {
    records.clear();
    while (!queue_.empty() && records.size() < Seal::kRecordSize) {
      View rest = View(*queue_.front()).substr(sealed_);
      seal_->seal_record(rest, records);
      sealed_ = rest.empty() ? 0 : queue_.front()->size() - rest.size();
      if (rest.empty()) queue_.pop_front();
    }
    stream_->write(records);
  }
  if (queue_.empty() && finishing_) stream_->finish();
}

void Link::finish() {
  finishing_ = true;
  pump();
}

void Link::close() {
  alarm_.reset();
  queue_.clear();
  if (stream_) stream_->close();
}

}  // namespace muster::io
