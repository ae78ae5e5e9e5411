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

class Connector : NonCopyable {
 public:
  explicit Connector(client::Group &group);

  const wire::peer::Endpoint &endpoint() const { return endpoint_; }

  // With no card, it dials whatever the rank advertises, once it does.
  void connect_to(uint32_t rank, std::optional<wire::peer::Endpoint> endpoint = std::nullopt);

  // Lets the rank call in whatever its turn. For a program that cannot go on without its message,
  // and so has no later one to leave it to: the rank has only run more programs before.
  void accept_any_epoch(uint32_t rank) { any_epoch_.insert(rank); }

  // A link, or why a dial has failed for good. Each rank can call in once.
  struct Result {
    uint32_t rank;
    Side side;
    std::unique_ptr<Link> link;
    Error error{};
  };
  std::vector<Result> advance();

  // Adds what to poll before the next advance(), and says when that is due in any case.
  Time add_poll_fds(std::vector<pollfd> &watched) const;

 private:
  // A connection whose other end has yet to prove itself.
  struct Handshake {
    client::PrivateSocket socket{};
    bool is_local = false;
    Bytes received{};
    Fd memory{};

    enum class State { waiting, greeted, closed };
    State receive();
  };

  struct Outgoing {
    uint32_t rank;
    bool looks_up;
    std::optional<wire::peer::Endpoint> endpoint;
    Time began = Clock::now();
    Time next_try{};
    std::optional<Time> failing_since{};
    Handshake handshake{};
    bool has_greeted = false;
  };

  Bytes greeting(uint64_t listener_id, uint32_t from, uint32_t to,
                 wire::local::ProgramEpoch epoch = {}) const;
  bool is_authentic(View received, uint64_t listener_id, uint32_t from,
                    wire::local::ProgramEpoch epoch = {}) const;
  wire::local::ProgramEpoch epoch() const { return group_.backend()->welcome().epoch; }
  bool is_from_later_program(const wire::peer::Greeting &greeting) const;
  std::unique_ptr<Link> link_of(Handshake &handshake, uint32_t rank, Side side) const;

  void accept_from(const client::PrivateSocket &listener, std::vector<Result> &results);
  bool advance_incoming(Handshake &incoming, std::vector<Result> &results);

  std::unique_ptr<Link> advance_outgoing(Outgoing &outgoing);
  bool find_endpoint(Outgoing &outgoing);
  std::unique_ptr<Link> advance_handshake(Outgoing &outgoing);
  static void retry_later(Outgoing &outgoing);

  client::Group &group_;
  wire::peer::Endpoint endpoint_;
  client::PrivateSocket local_listener_;
  client::PrivateSocket tcp_listener_;
  std::list<Handshake> incoming_;
  std::set<uint32_t> accepted_;
  std::set<uint32_t> any_epoch_;
  std::list<Outgoing> outgoing_;
};

}  // namespace muster::comm
