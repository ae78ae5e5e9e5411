// Makes a group's links: it listens, dials, and has both ends prove who they are with a ticket from
// their agents. It waits for no other rank, and no stranger can hold it up.
//
// A task may run programs in turn, so a caller can be in a later one than this. It is hung up on,
// and dials again until it finds the program that it means.
#pragma once

#include <list>
#include <set>

#include "lib/client/fork.hpp"
#include "lib/client/group.hpp"
#include "lib/comm/link.hpp"
#include "wire/peer.hpp"

namespace muster::comm {

// "rank 2", or in a subgroup "rank 2 (rank 5 of the world)".
std::string name_of_rank(const client::Group &group, uint32_t rank);

class Switchboard : NonCopyable {
 public:
  explicit Switchboard(client::Group &group);

  const wire::peer::Card &card() const { return card_; }

  // With no card, it dials whatever the rank advertises, once it does.
  void dial(uint32_t rank, std::optional<wire::peer::Card> card = std::nullopt);

  // Lets the rank call in whatever its turn. For a program that cannot go on without its message,
  // and so has no later one to leave it to: the rank has only run more programs before.
  void insist_on(uint32_t rank) { needed_.insert(rank); }

  // A link, or why a dial has failed for good. Each rank can call in once.
  struct Outcome {
    uint32_t rank;
    Side side;
    std::unique_ptr<Link> link;
    Error error{};
  };
  std::vector<Outcome> advance();

  // Adds what to poll before the next advance(), and says when that is due in any case.
  Time watch(std::vector<pollfd> &watched) const;

 private:
  // A connection whose other end has yet to prove itself.
  struct Handshake {
    client::PrivateSocket socket{};
    bool is_local = false;
    Bytes heard{};
    Fd memory{};

    enum class State { waiting, greeted, closed };
    State listen();
  };

  struct Dial {
    uint32_t rank;
    bool looks_up;
    std::optional<wire::peer::Card> card;
    Time began = Clock::now();
    Time next_try{};
    std::optional<Time> failing_since{};
    Handshake handshake{};
    bool has_greeted = false;
  };

  Bytes greeting(uint64_t serial, uint32_t from, uint32_t to, wire::local::Turn turn = {}) const;
  bool proves(View heard, uint64_t serial, uint32_t from, wire::local::Turn turn = {}) const;
  wire::local::Turn turn() const { return group_.backend()->welcome().turn; }
  bool is_early(const wire::peer::Greeting &greeting) const;
  std::unique_ptr<Link> link_of(Handshake &handshake, uint32_t rank, Side side) const;

  void accept_from(const client::PrivateSocket &listener, std::vector<Outcome> &outcomes);
  bool settle(Handshake &caller, std::vector<Outcome> &outcomes);

  std::unique_ptr<Link> pursue(Dial &dial);
  bool find_card(Dial &dial);
  std::unique_ptr<Link> shake_hands(Dial &dial);
  static void try_later(Dial &dial);

  client::Group &group_;
  wire::peer::Card card_;
  client::PrivateSocket local_listener_;
  client::PrivateSocket tcp_listener_;
  std::list<Handshake> callers_;
  std::set<uint32_t> admitted_;
  std::set<uint32_t> needed_;
  std::list<Dial> dials_;
};

}  // namespace muster::comm
