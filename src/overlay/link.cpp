#include "overlay/link.hpp"

#include "overlay/sealed.hpp"
#include "util/log.hpp"
#include "util/timeouts.hpp"

namespace muster::overlay {
namespace {

constexpr size_t kInputLimit = 4 * SecureChannel::kRecordSize;
static_assert(kInputLimit > kLongestSealed);

// A listener under a flood drops connections that have not proved themselves yet, so a dialer that
// is hung up on tries again.
constexpr int kMostDials = 20;

}  // namespace

Link::Link(io::Loop &loop, const Address &address, View secret, Events events)
    : loop_(loop), secret_(secret), events_(std::move(events)), dialed_(address) {
  dial();
}

Link::Link(io::Loop &loop, Fd socket, View secret, Events events)
    : loop_(loop), events_(std::move(events)) {
  set_no_delay(socket.get());
  channel_.emplace(SecureChannel::Role::acceptor, secret, random_bytes(SecureChannel::kNonceSize));
  stream_.emplace(loop, std::move(socket), static_cast<Handler &>(*this), kInputLimit);
  timer_ = loop.after(timeouts::kHandshake, [this] { on_closed(ETIMEDOUT); });
}

void Link::dial() {
  ++dials_;
  channel_.emplace(SecureChannel::Role::dialer, secret_, random_bytes(SecureChannel::kNonceSize));
  const Error error = catch_error([&] {
    stream_.emplace(loop_, start_connect(*dialed_), static_cast<Handler &>(*this), kInputLimit);
    stream_->write(channel_->hello());
  });
  timer_ = error ? loop_.after(Duration::zero(), [this, error] { fail_with(error); })
                 : loop_.after(timeouts::kHandshake, [this] { on_closed(ETIMEDOUT); });
}

void Link::on_closed(int error_number) {
  if (channel_->trusted() && error_number == 0) return fail_with({});
  const bool hung_up_on = error_number == 0 || error_number == ECONNRESET || error_number == EPIPE;
  if (dialed_ && !channel_->trusted() && hung_up_on && dials_ < kMostDials) {
    timer_ = loop_.after(timeouts::kRedial * dials_, [this] { dial(); });
    return;
  }
  was_refused_ = error_number == ECONNREFUSED || (dialed_ && !channel_->trusted() && hung_up_on);
  const bool silent =
      error_number == ETIMEDOUT || error_number == EHOSTUNREACH || error_number == ENETUNREACH;
  fail_with({silent ? MUSTER_ERR_TIMEOUT : MUSTER_ERR_LOST,
             error_number == 0 ? "it closed the connection" : system_message(error_number)});
}

void Link::fail_with(const Error &error) {
  close();
  events_.on_closed(error);
}

void Link::on_progress() {
  while (stream_->is_open() && open_one()) {
    // A copy, because the callback may replace the events.
    if (const auto message = channel_->take_message()) std::function(events_.on_message)(*message);
  }
  pump();
}

bool Link::open_one() {
  if (stream_->input().empty()) return false;
  const bool was_trusted = channel_->trusted();
  Bytes reply;
  size_t used = 0;
  const Error error = catch_error([&] { used = channel_->open(stream_->input(), reply); });
  if (!reply.empty()) stream_->write(reply);
  if (error) {
    has_met_a_stranger_ = !was_trusted;
    fail_with(error);
    return false;
  }
  stream_->consume(used);
  if (channel_->trusted() && !was_trusted) {
    watch();
    // A copy, because the callback may replace the events.
    if (const auto on_trusted = events_.on_trusted) on_trusted();
  }
  return used > 0;
}

// Checks for a silent host only while data is in flight, so that an idle process sleeps. A
// short-lived link also saves the system calls that turn on keep-alives.
void Link::watch() {
  timer_ = loop_.after(timeouts::kLinkCheck, [this] {
    timer_.reset();
    if (!std::exchange(kept_alive_, true)) keep_alive(socket(), !dialed_);
    if (delivered()) return;
    if (!has_fallen_silent(socket())) return watch();
    if (dialed_) {
      log_if_fails("keep a silent socket", [this] { silent_socket_ = duplicate(socket()); });
    } else {
      // The dialer may still hear this end, and would take its retransmissions for signs of life.
      reset_on_close(socket());
    }
    on_closed(ETIMEDOUT);
  });
}

void Link::send(SharedBytes message) {
  if (!timer_ && stream_ && stream_->is_open()) watch();
  queue_.push_back(std::move(message));
  pump();
}

void Link::pump() {
  if (!channel_->trusted() || !stream_->is_open()) return;
  static Bytes records;
  while (!queue_.empty() && stream_->flushed()) {
    records.clear();
    while (!queue_.empty() && records.size() < SecureChannel::kRecordSize) {
      if (is_sealed(*queue_.front())) {
        channel_->append_sealed(*queue_.front(), records);
        queue_.pop_front();
        continue;
      }
      View rest = View(*queue_.front()).substr(encrypted_);
      channel_->encrypt_record(rest, records);
      encrypted_ = rest.empty() ? 0 : queue_.front()->size() - rest.size();
      if (rest.empty()) queue_.pop_front();
    }
    stream_->write(records);
  }
}

void Link::close() {
  timer_.reset();
  queue_.clear();
  if (stream_) stream_->close();
}

}  // namespace muster::overlay
