#include "overlay/resumable_link.hpp"

#include "step/transport.hpp"
#include "util/log.hpp"
#include "util/timeouts.hpp"

namespace muster::overlay {
namespace {

// A row for each state, and a column for each ResumableLink::Event.
constexpr std::array<std::array<ResumableLink::State, 4>, 4> link_transitions() {
  using enum ResumableLink::State;
  // clang-format off
  return {{
      //            connected broke    stayed_broken ended
      /* up      */ {up,      broken,  up,           ended},
      /* broken  */ {up,      broken,  suspect,      ended},
      /* suspect */ {up,      suspect, suspect,      ended},
      /* ended   */ {ended,   ended,   ended,        ended},
  }};
  // clang-format on
}

SharedBytes encoded(const step::Message &message) { return share(message.encode()); }

}  // namespace

ResumableLink::ResumableLink(io::Loop &loop, Owner &owner, NodeId self, NodeId peer,
                             const Address &address, View secret)
    : loop_(loop),
      owner_(owner),
      peer_(peer),
      address_(address),
      secret_(secret),
      self_(self),
      name_(wire::decode<uint64_t>(random_bytes(sizeof name_))) {
  dial();
}

ResumableLink::ResumableLink(io::Loop &loop, Owner &owner, const step::Resume &first)
    : loop_(loop), owner_(owner), peer_(first.node), name_(first.link) {}

void ResumableLink::apply(Event event) {
  const State before = state_;
  state_ = link_transitions().at(static_cast<size_t>(before)).at(static_cast<size_t>(event));
  if (state_ == before) return;
  suspicion_timer_.reset();
  switch (state_) {
    case State::up:
      pause_ = {};
      has_peer_closed_ = false;
      owners_timer_.reset();
      log_event("the link to {} has resumed", step::name_of_node(peer_));
      if (before == State::suspect) owner_.on_suspicion(*this, {});
      return;
    case State::broken: {
      // Silence is noticed only after it has lasted.
      const bool was_silent = last_error_.code == MUSTER_ERR_TIMEOUT && has_been_up_;
      suspicion_timer_ = loop_.after(was_silent ? Duration() : timeouts::kReportBrokenLink,
                                     [this] { apply(Event::stayed_broken); });
      return;
    }
    case State::suspect:
      return owner_.on_suspicion(*this, last_error_);
    case State::ended:
      drop_connection();
      stop_datagrams();
      sequence_ = {};
      abandoned_.clear();
      redial_timer_.reset();
      owners_timer_.reset();
      return owner_.on_end(*this);
  }
}

// ---- Connections ----

Link::Events ResumableLink::events() {
  return {.on_message = [this](View message) { receive(message); },
          .on_closed = [this](const Error &error) { closed(error); },
          .on_trusted =
              [this] {
                stop_datagrams();
                if (std::exchange(has_been_up_, true)) return;
                apply(Event::connected);
                owner_.on_up(*this);
              }};
}

void ResumableLink::dial() {
  connection_ = std::make_unique<Link>(loop_, address_.value(), secret_, events());
  step::Resume resume = sequence_.resume_point();
  std::tie(resume.node, resume.link, resume.attempt) = std::tuple(self_, name_, ++attempt_);
  replay(resume);
}

// A connection that was delayed in the network can arrive after its successor.
void ResumableLink::adopt(std::unique_ptr<Link> connection, View resume) {
  const uint32_t attempt = step::decode_as<step::Resume>(resume).value().attempt;
  if (attempt <= attempt_) {
    connection->close();
    return loop_.retire(std::move(connection));
  }
  attempt_ = attempt;
  drop_connection();
  stop_datagrams();
  connection_ = std::move(connection);
  connection_->set_events(events());
  sequence_.receive(resume);
  replay(attempt == 1 && !has_been_up_ ? std::nullopt : std::optional(sequence_.resume_point()));
  apply(Event::connected);
  if (!std::exchange(has_been_up_, true)) owner_.on_up(*this);
}

void ResumableLink::replay(std::optional<step::Resume> resume) {
  if (resume) connection_->send(encoded(*resume));
  for (const SharedBytes &message : sequence_.kept()) connection_->send(message);
  if (is_finishing_) connection_->send(encoded(step::EndOfLink{}));
}

void ResumableLink::drop_connection() {
  if (!connection_) return;
  connection_->close();
  loop_.retire(std::move(connection_));
}

// A dialer closes a working connection only by dying.
void ResumableLink::closed(const Error &error) {
  has_peer_closed_ = has_peer_closed_ || !error;
  if (connection_->has_met_a_stranger()) {
    evidence_ = Evidence::death;
  } else if (connection_->was_refused()) {
    evidence_ = has_peer_closed_ ? Evidence::death : Evidence::refusal;
  } else {
    evidence_ = error.code == MUSTER_ERR_TIMEOUT ? Evidence::silence : Evidence::reset;
  }
  if (Fd socket = connection_->take_silent_socket()) abandoned_.push_back(std::move(socket));
  drop_connection();
  if (!address_ && !error) return end();
  broke(error ? error : Error{MUSTER_ERR_LOST, "it closed the connection"});
}

void ResumableLink::broke(const Error &error) {
  stop_datagrams();
  last_error_ = error;
  if (state_ == State::up) {
    log_event("the link to {} has broken: {}", step::name_of_node(peer_), last_error_.message);
  }
  apply(Event::broke);
  if (address_) {
    redial_timer_ = loop_.after(pause_, [this] { dial(); });
    pause_ = std::min(2 * pause_ + timeouts::kRedial, timeouts::kLongestResumePause);
  }
  owner_.on_break(*this, last_error_);
}

void ResumableLink::unless_resumed(Duration time, std::function<void()> action) {
  if (owners_timer_) return;
  owners_timer_ = loop_.after(time, [this, action = std::move(action)] {
    const std::function<void()> kept = action;
    owners_timer_.reset();
    kept();
  });
}

// ---- Datagrams ----

EarlyData &ResumableLink::use_datagrams(EarlyData::Send send) {
  early_data_ = std::make_unique<EarlyData>(
      sequence_, is_dialer() ? self_ : kHub, name_, std::move(send),
      [this](Duration delay, auto action) { return loop_.after(delay, std::move(action)); });
  // An agent that dies now has no connection whose end would show it.
  if (!is_dialer()) {
    connect_timer_ = loop_.after(timeouts::kHandshake, [this] {
      evidence_ = Evidence::reset;
      broke({MUSTER_ERR_LOST, "it has not connected"});
    });
  }
  return *early_data_;
}

void ResumableLink::receive_datagram(const Datagram &datagram) {
  if (!early_data_ || !early_data_->accepts(datagram)) return;
  if (!std::exchange(has_been_up_, true)) owner_.on_up(*this);
  if (!early_data_) return;
  early_data_->receive(datagram, [this](View message) { owner_.on_message(*this, {message, {}}); });
}

void ResumableLink::stop_datagrams() {
  if (!early_data_) return;
  connect_timer_.reset();
  early_data_->stop();
  loop_.retire(std::move(early_data_));
}

// ---- Messages ----

void ResumableLink::send(SharedBytes message, bool is_urgent) {
  if (is_finishing_ || state_ == State::ended) return;
  sequence_.keep(message);
  if (is_urgent && early_data_) early_data_->send_kept();
  if (connection_) connection_->send(std::move(message));
}

void ResumableLink::receive(View message) {
  abandoned_.clear();
  apply(Event::connected);
  if (step::decode_as<step::EndOfLink>(message)) {
    if (!is_finishing_) connection_->send(encoded(step::EndOfLink{}));
    return end();
  }
  const std::optional<Bytes> unsealed = is_sealed(message) ? unseal(message) : std::nullopt;
  if (is_sealed(message) && !unsealed)
    return closed({MUSTER_ERR_PROTOCOL, "a message was altered on the way"});
  if (!sequence_.receive(message)) return;
  if (const auto acknowledge = sequence_.take_acknowledgement())
    connection_->send(encoded(*acknowledge));
  owner_.on_message(*this, unsealed ? Received{*unsealed, message} : Received{message, {}});
}

void ResumableLink::finish() {
  if (!std::exchange(is_finishing_, true) && connection_)
    connection_->send(encoded(step::EndOfLink{}));
}

void ResumableLink::end() { apply(Event::ended); }

}  // namespace muster::overlay
