// Makes a group's links: it listens, dials, and has both ends prove who they are with a ticket from
// their agents. It waits for no other rank, and no stranger can hold it up.
#pragma once

#include <list>
#include <set>

#include "client/group.hpp"
#include "collective/link.hpp"
#include "wire/peer.hpp"

namespace muster::collective {

// "rank 2", or in a subgroup "rank 2 (rank 5 of the world)".
std::string name_of_rank(const client::Group &group, uint32_t rank);

class Switchboard : Pinned {
 public:
  explicit Switchboard(client::Group &group);

  const wire::peer::Card &card() const { return card_; }

  // With no card, it dials whatever the rank advertises, once it does.
  void dial(uint32_t rank, std::optional<wire::peer::Card> card = std::nullopt);

  // A link, or why a dial has failed for good. Each rank can call in once.
  struct Outcome {
    uint32_t rank;
    Side side;
    std::unique_ptr<Link> link;
    Fault fault{};
  };
  std::vector<Outcome> advance();

  // Adds what to poll before the next advance(), and says when that is due in any case.
  Time watch(std::vector<pollfd> &watched) const;

 private:
  // A connection whose other end has yet to prove itself.
  struct Handshake {
    Fd socket{};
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

  Bytes greeting(uint64_t serial, uint32_t from, uint32_t to) const;
  bool proves(View heard, uint64_t serial, uint32_t from) const;
  std::unique_ptr<Link> link_of(Handshake &handshake, uint32_t rank, Side side) const;

  void accept_from(const Fd &listener, std::vector<Outcome> &outcomes);
  bool settle(Handshake &caller, std::vector<Outcome> &outcomes);

  std::unique_ptr<Link> pursue(Dial &dial);
  bool find_card(Dial &dial);
  std::unique_ptr<Link> shake_hands(Dial &dial);
  static void try_later(Dial &dial);

  client::Group &group_;
  wire::peer::Card card_;
  Fd local_listener_;
  Fd tcp_listener_;
  std::list<Handshake> callers_;
  std::set<uint32_t> admitted_;
  std::list<Dial> dials_;
};

}  // namespace muster::collective
