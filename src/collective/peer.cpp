#include "collective/peer.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <deque>

#include "base/socket.hpp"

namespace muster::collective {
namespace {

using wire::local::kTicketSize;

constexpr Duration kConnectTime = std::chrono::seconds(60);
constexpr size_t kMostStrangers = 64;
constexpr size_t kLongestSized = 65536;

Bytes ticket(client::Group &group, uint64_t serial, uint32_t from, uint32_t to) {
  const wire::local::Ticket request{group.id(), serial, group.world_rank(from),
                                    group.world_rank(to)};
  return Bytes(group.backend()->call(request).answer());
}

// Takes the same time wherever they differ.
bool same_ticket(View a, View b) {
  int difference = a.size() == b.size() ? 0 : 1;
  for (size_t at = 0; at < std::min(a.size(), b.size()); ++at) difference |= a[at] ^ b[at];
  return difference == 0;
}

// Connections that have yet to show a ticket. All are polled, so a silent one delays no other.
class Lobby {
 public:
  explicit Lobby(const Fd &listener) : listener_(listener) { set_blocking(listener.get(), false); }

  // The next connection to have sent a ticket's worth of bytes, and those bytes.
  std::pair<Fd, Bytes> next() {
    for (;; wait()) {
      for (auto stranger = strangers_.begin(); stranger != strangers_.end();) {
        const bool open = read_some(*stranger);
        if (stranger->second.size() == kTicketSize) {
          std::pair<Fd, Bytes> ready;
          ready.swap(*stranger);
          strangers_.erase(stranger);
          return ready;
        }
        stranger = open ? stranger + 1 : strangers_.erase(stranger);
      }
    }
  }

 private:
  static bool read_some(std::pair<Fd, Bytes> &stranger) {
    auto &[socket, shown] = stranger;
    std::array<char, kTicketSize> buffer;
    const ssize_t got =
        ::recv(socket.get(), buffer.data(), kTicketSize - shown.size(), MSG_DONTWAIT);
    if (got > 0) shown.append(buffer.data(), static_cast<size_t>(got));
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
  }

  void wait() {
    std::vector<pollfd> watched{{listener_.get(), POLLIN, 0}};
    for (const auto &stranger : strangers_) watched.push_back({stranger.first.get(), POLLIN, 0});
    if (::poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) fail_system("poll");
    Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket && (errno == EMFILE || errno == ENFILE)) fail_system("accept a rank's connection");
    if (socket) strangers_.emplace_back(std::move(socket), Bytes());
    if (strangers_.size() > kMostStrangers) strangers_.pop_front();
  }

  const Fd &listener_;
  std::deque<std::pair<Fd, Bytes>> strangers_;
};

}  // namespace

Peer Peer::dial(client::Group &group, uint64_t serial, uint32_t rank, const Address &address) {
  const Bytes mine = ticket(group, serial, group.rank(), rank);
  Fd socket;
  if (const Fault fault = attempt([&] { socket = connect_tcp(address, kConnectTime); })) {
    fail(fault.code, "cannot reach rank {} at {}: {}", rank, address.text(), fault.message);
  }
  Peer peer(rank, std::move(socket));
  peer.send(mine);
  Bytes theirs(kTicketSize, '\0');
  peer.receive(theirs);
  if (!same_ticket(theirs, ticket(group, serial, rank, group.rank()))) {
    fail(MUSTER_ERR_PROTOCOL, "what answers at {} is not rank {}", address.text(), rank);
  }
  return peer;
}

std::vector<Peer> Peer::accept(client::Group &group, uint64_t serial, const Fd &listener,
                               std::span<const uint32_t> ranks) {
  std::vector<Peer> peers;
  std::vector<Bytes> expected;
  for (const uint32_t rank : ranks) {
    peers.push_back({rank, Fd()});
    expected.push_back(ticket(group, serial, rank, group.rank()));
  }
  Lobby lobby(listener);
  for (size_t awaited = ranks.size(); awaited > 0;) {
    auto [socket, shown] = lobby.next();
    for (size_t at = 0; at < peers.size(); ++at) {
      if (peers[at].socket_ || !same_ticket(shown, expected[at])) continue;
      set_no_delay(socket.get());
      peers[at].socket_ = std::move(socket);
      peers[at].send(ticket(group, serial, group.rank(), ranks[at]));
      --awaited;
      break;
    }
  }
  return peers;
}

void Peer::fail_gone() const { fail(MUSTER_ERR_LOST, "the connection to rank {} is lost", rank_); }

void Peer::send(View bytes) {
  if (!send_all(socket_.get(), bytes)) fail_gone();
}

void Peer::receive(std::span<char> buffer) {
  if (!receive_all(socket_.get(), buffer)) fail_gone();
}

void Peer::send_sized(View bytes) { send(wire::encode(bytes)); }

Bytes Peer::receive_sized() {
  Bytes bytes(sizeof(uint32_t), '\0');
  receive(bytes);
  const auto size = wire::decode<uint32_t>(bytes);
  if (size > kLongestSized) fail(MUSTER_ERR_PROTOCOL, "rank {} sent a malformed message", rank_);
  bytes.resize(size);
  receive(bytes);
  return bytes;
}

}  // namespace muster::collective
