#include "lib/comm/connector.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "util/socket.hpp"
#include "util/timeouts.hpp"

namespace muster::comm {
namespace {

using client::PrivateSocket;
using wire::local::Turn;
using wire::peer::Card;
using wire::peer::Greeting;
using wire::peer::kGreetingSize;

// Beyond this the oldest is hung up on. If that was a rank, it dials again.
constexpr size_t kMostCallers = 64;

// Takes the same time wherever they differ.
bool same_secret(View a, View b) {
  int difference = a.size() == b.size() ? 0 : 1;
  for (size_t at = 0; at < std::min(a.size(), b.size()); ++at) difference |= a[at] ^ b[at];
  return difference == 0;
}

bool is_this_users(const PrivateSocket &socket) {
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

Switchboard::Switchboard(client::Group &group) : group_(group) {
  const wire::local::Welcome &welcome = group.backend()->welcome();
  card_.serial = wire::decode<uint64_t>(random_bytes(sizeof card_.serial));
  card_.node = welcome.node;
  if (group.local_size() > 1) {
    card_.local_name = "muster-rank-" + to_hex(random_bytes(12));
    local_listener_ = PrivateSocket(bind_local(card_.local_name));
    start_listening(local_listener_.fd());
    set_blocking(local_listener_.get(), false);
  }
  if (group.local_size() < group.size()) {
    tcp_listener_ = PrivateSocket(listen_tcp(welcome.host, welcome.ports));
    set_blocking(tcp_listener_.get(), false);
    card_.address = local_address(tcp_listener_.get());
  }
}

void Switchboard::dial(uint32_t rank, std::optional<Card> card) {
  const bool looks_up = !card;
  dials_.push_back({.rank = rank, .looks_up = looks_up, .card = std::move(card)});
}

std::vector<Switchboard::Outcome> Switchboard::advance() {
  std::vector<Outcome> outcomes;
  dials_.remove_if([&](Dial &dial) {
    std::unique_ptr<Link> link;
    Error error = catch_error([&] { link = pursue(dial); });
    if (!link && !error) return false;
    outcomes.push_back({dial.rank, Side::dialer, std::move(link), std::move(error)});
    return true;
  });
  callers_.remove_if([&](Handshake &caller) { return settle(caller, outcomes); });
  accept_from(local_listener_, outcomes);
  accept_from(tcp_listener_, outcomes);
  return outcomes;
}

Time Switchboard::watch(std::vector<pollfd> &watched) const {
  watched.push_back({local_listener_.get(), POLLIN, 0});
  watched.push_back({tcp_listener_.get(), POLLIN, 0});
  for (const Handshake &caller : callers_) watched.push_back({caller.socket.get(), POLLIN, 0});
  Time due = Time::max();
  for (const Dial &dial : dials_) {
    const short events = dial.has_greeted ? POLLIN : POLLOUT;
    watched.push_back({dial.handshake.socket.get(), events, 0});
    if (!dial.handshake.socket) due = std::min(due, dial.next_try);
  }
  return due;
}

// ---- The handshake ----

Switchboard::Handshake::State Switchboard::Handshake::listen() {
  std::array<char, kGreetingSize> buffer;
  const ssize_t got =
      receive_some(socket.get(), std::span(buffer).first(kGreetingSize - heard.size()), &memory);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return State::waiting;
  if (got <= 0) return State::closed;
  heard.append(buffer.data(), static_cast<size_t>(got));
  return heard.size() == kGreetingSize ? State::greeted : State::waiting;
}

Bytes Switchboard::greeting(uint64_t serial, uint32_t from, uint32_t to, Turn turn) const {
  const wire::local::Reply ticket = group_.backend()->call(
      wire::local::Ticket{group_.id(), serial, group_.world_rank(from), group_.world_rank(to)});
  return wire::encode(Greeting{.rank = from, .ticket = ticket.answer(), .turn = turn});
}

bool Switchboard::proves(View heard, uint64_t serial, uint32_t from, Turn turn) const {
  return same_secret(heard, greeting(serial, from, group_.rank(), turn));
}

// A rank that has finished no program since the ranks last met cannot be ahead.
bool Switchboard::is_early(const Greeting &greeting) const {
  return greeting.turn.programs > 0 && turn() < greeting.turn && !needed_.contains(greeting.rank);
}

std::unique_ptr<Link> Switchboard::link_of(Handshake &handshake, uint32_t rank, Side side) const {
  std::string name = name_of_rank(group_, rank);
  if (!handshake.is_local) return tcp_link(handshake.socket.take(), std::move(name));
  if (!handshake.memory) fail_system("receive a link's shared memory", EMFILE);
  return memory_link(handshake.socket.take(), handshake.memory, side, std::move(name));
}

// ---- Taking calls ----

void Switchboard::accept_from(const PrivateSocket &listener, std::vector<Outcome> &outcomes) {
  for (size_t count = 0; listener && count < kMostCallers; ++count) {
    Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    Handshake caller{PrivateSocket(std::move(socket)), &listener == &local_listener_};
    if (!caller.socket) {
      if (errno != EMFILE && errno != ENFILE) return;
      if (callers_.empty()) fail_system("accept a rank's connection");
      callers_.pop_front();
    } else if ((!caller.is_local || is_this_users(caller.socket)) && !settle(caller, outcomes)) {
      callers_.push_back(std::move(caller));
      if (callers_.size() > kMostCallers) callers_.pop_front();
    }
  }
}

// False while the caller has yet to say enough.
bool Switchboard::settle(Handshake &caller, std::vector<Outcome> &outcomes) {
  const Handshake::State state = caller.listen();
  if (state != Handshake::State::greeted) return state == Handshake::State::closed;
  Greeting greeting;
  if (catch_error([&] { greeting = wire::decode<Greeting>(caller.heard); })) return true;
  const uint32_t rank = greeting.rank;
  if (greeting.magic != wire::peer::kMagic || rank >= group_.size() || admitted_.contains(rank) ||
      is_early(greeting) || !proves(caller.heard, card_.serial, rank, greeting.turn)) {
    return true;
  }
  caller.memory = caller.is_local ? link_memory() : Fd();
  const Bytes answer = this->greeting(card_.serial, group_.rank(), rank);
  if (!send_greeting(caller.socket, answer, caller.memory.get())) return true;
  admitted_.insert(rank);
  outcomes.push_back({rank, Side::acceptor, link_of(caller, rank, Side::acceptor)});
  return true;
}

// ---- Making calls ----

std::unique_ptr<Link> Switchboard::pursue(Dial &dial) {
  if (!dial.handshake.socket && (Clock::now() < dial.next_try || !find_card(dial))) return nullptr;
  std::unique_ptr<Link> link;
  const Error error = catch_error([&] { link = shake_hands(dial); });
  if (!error) return link;
  if (!dial.failing_since) dial.failing_since = Clock::now();
  if (!dial.looks_up || Clock::now() - *dial.failing_since > timeouts::kStaleEndpoint) {
    fail(error.code, "cannot reach {} {}: {}", name_of_rank(group_, dial.rank),
         dial.card->node == card_.node ? "on this node" : "at " + dial.card->address.text(),
         error.message);
  }
  try_later(dial);
  return nullptr;
}

bool Switchboard::find_card(Dial &dial) {
  if (dial.looks_up) {
    const wire::local::LookUp request{group_.id(), group_.world_rank(dial.rank)};
    const Error error = catch_error([&] {
      auto card = wire::decode<Card>(group_.backend()->call(request).answer());
      if (dial.card && dial.card->serial != card.serial) dial.failing_since.reset();
      dial.card = std::move(card);
    });
    if (error.code == MUSTER_ERR_NOT_FOUND) {
      dial.failing_since.reset();
      try_later(dial);
      return false;
    }
    if (error) throw Exception(error);
  }
  wire::common_version(card_.versions, "this libmuster", dial.card->versions,
                       name_of_rank(group_, dial.rank));
  return true;
}

std::unique_ptr<Link> Switchboard::shake_hands(Dial &dial) {
  Handshake &handshake = dial.handshake;
  const Card &card = *dial.card;
  if (!handshake.socket) {
    handshake.is_local = card.node == card_.node;
    handshake.socket = PrivateSocket(handshake.is_local ? try_connect_local(card.local_name)
                                                        : start_connect(card.address));
  }
  if (handshake.socket && !dial.has_greeted) {
    if (!wait_ready(handshake.socket.get(), POLLOUT, Duration::zero())) return nullptr;
    if (const int error_number = connect_error(handshake.socket.get());
        error_number != 0 && error_number != EPIPE) {
      fail(MUSTER_ERR_LOST, "{}", system_message(error_number));
    }
    if (handshake.is_local && !is_this_users(handshake.socket)) {
      fail(MUSTER_ERR_LOST, "its socket belongs to another user");
    }
    const Turn claimed = group_.has_met() ? Turn() : turn();
    dial.has_greeted =
        send_greeting(handshake.socket, greeting(card.serial, group_.rank(), dial.rank, claimed));
  }
  const Handshake::State state = dial.has_greeted ? handshake.listen() : Handshake::State::closed;
  if (state == Handshake::State::closed) try_later(dial);
  if (state != Handshake::State::greeted) return nullptr;
  if (!proves(handshake.heard, card.serial, dial.rank)) {
    fail(MUSTER_ERR_PROTOCOL, "something else answers there");
  }
  return link_of(handshake, dial.rank, Side::dialer);
}

void Switchboard::try_later(Dial &dial) {
  const Time now = Clock::now();
  dial.handshake = {};
  dial.has_greeted = false;
  dial.next_try = now + std::clamp<Clock::duration>((now - dial.began) / 4, Duration(1),
                                                    timeouts::kLongestRedial);
}

}  // namespace muster::comm
