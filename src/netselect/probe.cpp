#include "netselect/probe.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "overlay/derive.hpp"
#include "util/socket.hpp"
#include "util/timeouts.hpp"

namespace muster::netselect {
namespace {

Bytes expected_mac(View secret, View probe_host, View responder_host) {
  return overlay::derive(secret,
                         str_format("beacon at {} seen from {}", responder_host, probe_host));
}

}  // namespace

ProbeResponder::ProbeResponder(io::Loop &loop, View secret, PortRange ports)
    : ProbeResponder(loop, secret, listen_tcp("", ports)) {}

ProbeResponder::ProbeResponder(io::Loop &loop, View secret, Fd listener)
    : port_(local_address(listener.get()).port),
      listener_(
          loop, std::move(listener),
          [secret = Bytes(secret)](Fd caller) {
            const std::optional<Address> probe = peer_address(caller.get());
            if (!probe) return;
            const Bytes mac = expected_mac(secret, probe->host, local_address(caller.get()).host);
            send_some(caller.get(), mac, {}, -1, MSG_DONTWAIT);
          },
          [](const Error &error) { throw Exception(error); }) {}

Probe::Probe(io::Loop &loop, View secret, const std::string &source, const Address &probe_port,
             std::function<void()> on_end)
    : loop_(loop),
      unread_(expected_mac(secret, source, probe_port.host)),
      on_end_(std::move(on_end)) {
  if (source.empty() || catch_error([&] { socket_ = start_connect(probe_port, source); })) {
    deadline_ = loop.after(Duration::zero(), [this] { end(State::missed); });
    return;
  }
  watch_.emplace(loop, socket_.get(), [this] { read_mac(); });
  watch_->want(true, false);
  deadline_ = loop.after(timeouts::kProbeConnect, [this] { await_mac(); });
}

void Probe::await_mac() {
  if (!wait_ready(socket_.get(), POLLOUT, Duration::zero())) return end(State::missed);
  deadline_ = loop_.after(timeouts::kProbeReply, [this] { end(State::missed); });
}

void Probe::read_mac() {
  Bytes received(unread_.size(), '\0');
  const ssize_t got = ::recv(socket_.get(), received.data(), received.size(), 0);
  if (got < 0 && errno == EAGAIN) return;
  if (got <= 0 || !unread_.starts_with(View(received).substr(0, got))) return end(State::missed);
  unread_.erase(0, got);
  if (unread_.empty()) end(State::reached);
}

void Probe::end(State state) {
  state_ = state;
  deadline_.reset();
  watch_.reset();
  socket_.reset();
  on_end_();
}

}  // namespace muster::netselect
