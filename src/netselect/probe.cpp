#include "netselect/probe.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "util/socket.hpp"
#include "overlay/secure_channel.hpp"

namespace muster::agent {
namespace {

// Connecting is the kernel's work, however busy the anchor is. This outlasts one lost packet.
constexpr Duration kConnectTime{1500};
constexpr Duration kSignalTime = std::chrono::seconds(10);

Bytes signal_for(View secret, View probe_host, View beacon_host) {
  return wire::derive(secret, sprint("beacon at {} seen from {}", beacon_host, probe_host));
}

}  // namespace

Beacon::Beacon(io::Loop &loop, View secret, PortRange ports)
    : Beacon(loop, secret, listen_tcp("", ports)) {}

Beacon::Beacon(io::Loop &loop, View secret, Fd listener)
    : port_(local_address(listener.get()).port),
      listener_(
          loop, std::move(listener),
          [secret = Bytes(secret)](Fd caller) {
            const std::optional<Address> probe = peer_address(caller.get());
            if (!probe) return;
            const Bytes signal = signal_for(secret, probe->host, local_address(caller.get()).host);
            send_some(caller.get(), signal, {}, -1, MSG_DONTWAIT);
          },
          [](const Fault &starved) { throw Failure(starved); }) {}

Probe::Probe(io::Loop &loop, View secret, const std::string &source, const Address &beacon,
             std::function<void()> on_end)
    : loop_(loop), unheard_(signal_for(secret, source, beacon.host)), on_end_(std::move(on_end)) {
  if (source.empty() || attempt([&] { socket_ = start_connect(beacon, source); })) {
    deadline_ = loop.after(Duration::zero(), [this] { end(State::missed); });
    return;
  }
  watch_.emplace(loop, socket_.get(), [this] { read_signal(); });
  watch_->want(true, false);
  deadline_ = loop.after(kConnectTime, [this] { await_signal(); });
}

void Probe::await_signal() {
  if (!wait_ready(socket_.get(), POLLOUT, Duration::zero())) return end(State::missed);
  deadline_ = loop_.after(kSignalTime, [this] { end(State::missed); });
}

void Probe::read_signal() {
  Bytes heard(unheard_.size(), '\0');
  const ssize_t got = ::recv(socket_.get(), heard.data(), heard.size(), 0);
  if (got < 0 && errno == EAGAIN) return;
  if (got <= 0 || !unheard_.starts_with(View(heard).substr(0, got))) return end(State::missed);
  unheard_.erase(0, got);
  if (unheard_.empty()) end(State::reached);
}

void Probe::end(State state) {
  state_ = state;
  deadline_.reset();
  watch_.reset();
  socket_.reset();
  on_end_();
}

}  // namespace muster::agent
