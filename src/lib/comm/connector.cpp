#include "lib/comm/connector.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "util/socket.hpp"
#include "util/timeouts.hpp"

namespace muster::comm {
namespace {

using client::PrivateSocket;
using wire::local::ProgramEpoch;
using wire::peer::Endpoint;
using wire::peer::Greeting;
using wire::peer::kGreetingSize;

// With more unauthenticated connections than this, the oldest is closed. A rank connects again.
constexpr size_t kMaxIncoming = 64;

// Compares in constant time.
bool same_secret(View a, View b) {
  int difference = a.size() == b.size() ? 0 : 1;
  for (size_t at = 0; at < std::min(a.size(), b.size()); ++at) difference |= a[at] ^ b[at];
  return difference == 0;
}

bool is_same_user(const PrivateSocket &socket) {
  return peer_credentials(socket.fd()).uid == ::geteuid();
}

bool send_greeting(const PrivateSocket &socket, View greeting, int attached = -1) {
  return send_some(socket.get(), greeting, {}, attached, 0) == kGreetingSize;
}

}  // namespace

std::string name_of_rank(const client::Group &group, uint32_t rank) {
  const Rank in_world = group.world_rank(rank);
  return in_world == rank ? str_format("rank {}", rank)
                          : str_format("rank {} (rank {} of the world)", rank, in_world);
}

Connector::Connector(client::Group &group) : group_(group) {
  const wire::local::Welcome &welcome = group.backend()->welcome();
  endpoint_.listener_id = wire::decode<uint64_t>(random_bytes(sizeof endpoint_.listener_id));
  endpoint_.node = welcome.node;
  if (group.local_size() > 1) {
    endpoint_.local_name = "muster-rank-" + to_hex(random_bytes(12));
    local_listener_ = PrivateSocket(bind_local(endpoint_.local_name));
    start_listening(local_listener_.fd());
    set_blocking(local_listener_.get(), false);
  }
  if (group.local_size() < group.size()) {
    tcp_listener_ = PrivateSocket(listen_tcp(welcome.host, welcome.ports));
    set_blocking(tcp_listener_.get(), false);
    endpoint_.address = local_address(tcp_listener_.get());
  }
}

void Connector::connect_to(uint32_t rank, std::optional<Endpoint> endpoint) {
  const bool looks_up = !endpoint;
  outgoing_.push_back({.rank = rank, .looks_up = looks_up, .endpoint = std::move(endpoint)});
}

std::vector<Connector::Result> Connector::advance() {
  std::vector<Result> results;
  outgoing_.remove_if([&](Outgoing &outgoing) {
    std::unique_ptr<Link> link;
    Error error = catch_error([&] { link = advance_outgoing(outgoing); });
    if (!link && !error) return false;
    results.push_back({outgoing.rank, Side::initiator, std::move(link), std::move(error)});
    return true;
  });
  incoming_.remove_if([&](Handshake &incoming) { return advance_incoming(incoming, results); });
  accept_from(local_listener_, results);
  accept_from(tcp_listener_, results);
  return results;
}

Time Connector::add_poll_fds(std::vector<pollfd> &watched) const {
  watched.push_back({local_listener_.get(), POLLIN, 0});
  watched.push_back({tcp_listener_.get(), POLLIN, 0});
  for (const Handshake &incoming : incoming_) watched.push_back({incoming.socket.get(), POLLIN, 0});
  Time due = Time::max();
  for (const Outgoing &outgoing : outgoing_) {
    const short events = outgoing.has_greeted ? POLLIN : POLLOUT;
    watched.push_back({outgoing.handshake.socket.get(), events, 0});
    if (!outgoing.handshake.socket) due = std::min(due, outgoing.next_try);
  }
  return due;
}

// ---- The handshake ----

Connector::Handshake::State Connector::Handshake::receive() {
  std::array<char, kGreetingSize> buffer;
  const ssize_t got =
      receive_some(socket.get(), std::span(buffer).first(kGreetingSize - received.size()), &memory,
                   &has_dropped_memory);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return State::waiting;
  if (got <= 0) return State::closed;
  received.append(buffer.data(), static_cast<size_t>(got));
  return received.size() == kGreetingSize ? State::greeted : State::waiting;
}

Bytes Connector::greeting(const Handshake &handshake, uint64_t listener_id, uint32_t from,
                          uint32_t to, ProgramEpoch epoch) const {
  const wire::local::Reply token = group_.backend()->call(wire::local::GetToken{
      group_.id(), listener_id, group_.world_rank(from), group_.world_rank(to)});
  return wire::encode(Greeting{
      .version = handshake.version, .rank = from, .token = token.answer(), .epoch = epoch});
}

bool Connector::is_authentic(const Handshake &handshake, uint64_t listener_id, uint32_t from,
                             ProgramEpoch epoch) const {
  return same_secret(handshake.received,
                     greeting(handshake, listener_id, from, group_.rank(), epoch));
}

// A rank that has finished no program since the world's last round cannot be in a later one.
bool Connector::is_from_later_program(const Greeting &greeting) const {
  return greeting.epoch.programs > 0 && epoch() < greeting.epoch &&
         !any_epoch_.contains(greeting.rank);
}

std::unique_ptr<Link> Connector::link_of(Handshake &handshake, uint32_t rank, Side side) const {
  std::string name = name_of_rank(group_, rank);
  if (!handshake.is_local) return tcp_link(handshake.socket.take(), std::move(name));
  if (handshake.has_dropped_memory) fail_system("receive a link's shared memory", EMFILE);
  return shm_link(handshake.socket.take(), handshake.memory, side, std::move(name));
}

// ---- Incoming connections ----

void Connector::accept_from(const PrivateSocket &listener, std::vector<Result> &results) {
  for (size_t count = 0; listener && count < kMaxIncoming; ++count) {
    Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    Handshake incoming{PrivateSocket(std::move(socket)), &listener == &local_listener_};
    if (!incoming.socket) {
      if (errno != EMFILE && errno != ENFILE) return;
      if (incoming_.empty()) fail_system("accept a rank's connection");
      incoming_.pop_front();
    } else if ((!incoming.is_local || is_same_user(incoming.socket)) &&
               !advance_incoming(incoming, results)) {
      incoming_.push_back(std::move(incoming));
      if (incoming_.size() > kMaxIncoming) incoming_.pop_front();
    }
  }
}

// False while the greeting is incomplete. True once the connection is accepted or refused.
bool Connector::advance_incoming(Handshake &incoming, std::vector<Result> &results) {
  const Handshake::State state = incoming.receive();
  if (state != Handshake::State::greeted) return state == Handshake::State::closed;
  Greeting greeting;
  if (catch_error([&] { greeting = wire::decode<Greeting>(incoming.received); })) return true;
  const uint32_t rank = greeting.rank;
  incoming.version =
      std::clamp(greeting.version, endpoint_.versions.oldest, endpoint_.versions.newest);
  if (greeting.magic != wire::peer::kMagic || rank >= group_.size() || accepted_.contains(rank) ||
      is_from_later_program(greeting) ||
      !is_authentic(incoming, endpoint_.listener_id, rank, greeting.epoch)) {
    return true;
  }
  incoming.memory = incoming.is_local ? make_shm_file() : Fd();
  const Bytes answer = this->greeting(incoming, endpoint_.listener_id, group_.rank(), rank);
  if (!send_greeting(incoming.socket, answer, incoming.memory.get())) return true;
  accepted_.insert(rank);
  results.push_back({rank, Side::acceptor, link_of(incoming, rank, Side::acceptor)});
  return true;
}

// ---- Outgoing connections ----

std::unique_ptr<Link> Connector::advance_outgoing(Outgoing &outgoing) {
  if (!outgoing.handshake.socket && (Clock::now() < outgoing.next_try || !find_endpoint(outgoing)))
    return nullptr;
  std::unique_ptr<Link> link;
  const Error error = catch_error([&] { link = advance_handshake(outgoing); });
  if (!error) return link;
  if (!outgoing.failing_since) outgoing.failing_since = Clock::now();
  if (!outgoing.looks_up || Clock::now() - *outgoing.failing_since > timeouts::kStaleEndpoint) {
    fail(error.code, "cannot reach {} {}: {}", name_of_rank(group_, outgoing.rank),
         outgoing.endpoint->node == endpoint_.node ? "on this node"
                                                   : "at " + outgoing.endpoint->address.text(),
         error.message);
  }
  retry_later(outgoing);
  return nullptr;
}

bool Connector::find_endpoint(Outgoing &outgoing) {
  if (outgoing.looks_up) {
    const wire::local::LookUp request{group_.id(), group_.world_rank(outgoing.rank)};
    const Error error = catch_error([&] {
      auto endpoint = wire::decode<Endpoint>(group_.backend()->call(request).answer());
      if (outgoing.endpoint && outgoing.endpoint->listener_id != endpoint.listener_id)
        outgoing.failing_since.reset();
      outgoing.endpoint = std::move(endpoint);
    });
    if (error.code == MUSTER_ERR_NOT_FOUND) {
      outgoing.failing_since.reset();
      retry_later(outgoing);
      return false;
    }
    if (error) throw Exception(error);
  }
  outgoing.handshake.version =
      wire::common_version(endpoint_.versions, "this libmuster", outgoing.endpoint->versions,
                           name_of_rank(group_, outgoing.rank));
  return true;
}

std::unique_ptr<Link> Connector::advance_handshake(Outgoing &outgoing) {
  Handshake &handshake = outgoing.handshake;
  const Endpoint &endpoint = *outgoing.endpoint;
  if (!handshake.socket) {
    handshake.is_local = endpoint.node == endpoint_.node;
    handshake.socket = PrivateSocket(handshake.is_local ? try_connect_local(endpoint.local_name)
                                                        : start_connect(endpoint.address));
  }
  if (handshake.socket && !outgoing.has_greeted) {
    if (!wait_ready(handshake.socket.get(), POLLOUT, Duration::zero())) return nullptr;
    if (const int error_number = connect_error(handshake.socket.get());
        error_number != 0 && error_number != EPIPE) {
      fail(MUSTER_ERR_LOST, "{}", system_message(error_number));
    }
    if (handshake.is_local && !is_same_user(handshake.socket)) {
      fail(MUSTER_ERR_LOST, "its socket belongs to another user");
    }
    const ProgramEpoch claimed = group_.has_synchronized() ? ProgramEpoch() : epoch();
    outgoing.has_greeted = send_greeting(
        handshake.socket,
        greeting(handshake, endpoint.listener_id, group_.rank(), outgoing.rank, claimed));
  }
  const Handshake::State state =
      outgoing.has_greeted ? handshake.receive() : Handshake::State::closed;
  if (state == Handshake::State::closed) retry_later(outgoing);
  if (state != Handshake::State::greeted) return nullptr;
  if (!is_authentic(handshake, endpoint.listener_id, outgoing.rank)) {
    fail(MUSTER_ERR_PROTOCOL, "something else answers there");
  }
  return link_of(handshake, outgoing.rank, Side::initiator);
}

void Connector::retry_later(Outgoing &outgoing) {
  const Time now = Clock::now();
  outgoing.handshake = {};
  outgoing.has_greeted = false;
  outgoing.next_try = now + std::clamp<Clock::duration>((now - outgoing.began) / 4, Duration(1),
                                                        timeouts::kLongestRedial);
}

}  // namespace muster::comm
