#include "agent/sessions.hpp"

#include "util/limits.hpp"
#include "wire/frame.hpp"

namespace muster::agent {
namespace {

constexpr size_t kLongestHello = 4096;
constexpr size_t kLongestFrame = wire::kFrameHeader + limits::kRequest;

}  // namespace

// Reads the Hello, and then passes all input on to the protocol that the Hello asks for.
class Sessions::Session : public io::Protocol {
 public:
  Session(Sessions &owner, io::Connection &connection) : owner_(owner), connection_(connection) {}

  io::Connection &connection() { return connection_; }
  bool is_native() const { return is_native_; }

  Bytes admit(const wire::local::Hello &hello) {
    Admission admission = owner_.events_.admit(hello, connection_);
    rank_ = hello.rank;
    is_native_ = hello.purpose == wire::local::Purpose::native;
    protocol_ = std::move(admission.protocol);
    owner_.by_rank_[rank_].push_back(this);
    return std::move(admission.answer);
  }

  size_t serve(View input) override {
    try {
      return protocol_ ? protocol_->serve(input) : serve_hello(input);
    } catch (...) {
      // Send the error before closing, except to a PMI client: PMI has no message for it.
      if (!protocol_ || is_native_) connection_.send(wire::frame(current_error()));
      throw;
    }
  }

  void on_closed() override {
    if (!protocol_) return;
    std::erase(owner_.by_rank_[rank_], this);
    // Destroy the protocol first, so that its last messages to the hub are sent before on_closed()
    // lets the agent leave.
    protocol_.reset();
    owner_.events_.on_closed(rank_, connection_);
  }

 private:
  size_t serve_hello(View input) {
    const std::optional<View> body = wire::peek_frame(input, kLongestHello);
    if (!body) return 0;
    const auto hello = wire::decode<wire::local::Hello>(*body);
    if (hello.magic != wire::local::kMagic)
      fail(MUSTER_ERR_PROTOCOL, "that is not a muster client");
    const Bytes answer = admit(hello);
    connection_.send(wire::frame(Error(), answer.size()) + answer);
    return wire::kFrameHeader + body->size();
  }

  Sessions &owner_;
  io::Connection &connection_;
  Rank rank_ = 0;
  bool is_native_ = false;
  std::unique_ptr<io::Protocol> protocol_;
};

Sessions::Sessions(io::Loop &loop, Fd listener, Events events)
    : loop_(loop), events_(std::move(events)), listener_(std::move(listener)) {}

void Sessions::start_accepting() {
  if (server_) return;
  const io::Server::Options options{.name = "libmuster or PMI",
                                    .longest_request = kLongestFrame,
                                    .reading = io::Stream::Reading::deferred};
  server_.emplace(loop_, std::move(listener_), options, [this](io::Connection &connection) {
    return std::make_unique<Session>(*this, connection);
  });
}

// One port for each rank, because libpmi2 gives its rank only in its second request.
uint16_t Sessions::open_pmi_port(Rank rank) {
  const auto make_session = [this, rank](io::Connection &connection) {
    auto session = std::make_unique<Session>(*this, connection);
    session->admit({.purpose = wire::local::Purpose::pmi, .rank = rank});
    return session;
  };
  return pmi_ports_.emplace_back(loop_, io::Server::Options{"PMI", kLongestFrame}, make_session)
      .port();
}

bool Sessions::has_native(Rank rank) {
  return std::any_of(by_rank_[rank].begin(), by_rank_[rank].end(),
                     std::mem_fn(&Session::is_native));
}

bool Sessions::empty() const {
  return std::all_of(by_rank_.begin(), by_rank_.end(),
                     [](const auto &entry) { return entry.second.empty(); });
}

// Iterates backwards by index, because serving a session can close that session and others.
void Sessions::serve_pending(Rank rank, Which which) {
  const std::vector<Session *> &sessions = by_rank_[rank];
  for (size_t left = sessions.size(); left > 0; left = std::min(left - 1, sessions.size())) {
    Session &session = *sessions[left - 1];
    if (which == Which::all || session.is_native()) session.connection().serve_pending();
  }
}

}  // namespace muster::agent
