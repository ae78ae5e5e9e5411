// Makes a group's links. It listens, connects, and authenticates both ends with a token that each
// gets from its agent. It never blocks on another rank, nor on an unauthenticated connection.
//
// A task may run several programs one after another, so a connection can come from a rank that is
// already in a later program. Such a connection is closed. The rank retries until the matching
// program of this task listens.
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

  // Starts to connect to `rank`. Without `endpoint`, it looks up the endpoint that the rank
  // advertises, and retries until there is one.
  void connect_to(uint32_t rank, std::optional<wire::peer::Endpoint> endpoint = std::nullopt);

  // Accepts a connection from `rank` even if its epoch is later. For a program that is blocked in a
  // recv from that rank: the message cannot be meant for a later program, so the rank must simply
  // have run more programs before.
  void accept_any_epoch(uint32_t rank) { any_epoch_.insert(rank); }

  // A new link, or the final error of a connect_to(). At most one connection from each rank is
  // accepted.
  struct Result {
    uint32_t rank;
    Side side;
    std::unique_ptr<Link> link;
    Error error{};
  };
  std::vector<Result> advance();

  // Adds the descriptors to poll before the next advance(). Returns the time at which advance() is
  // due even if none is ready.
  Time add_poll_fds(std::vector<pollfd> &watched) const;

 private:
  // A connection whose other end is not authenticated yet.
  struct Handshake {
    client::PrivateSocket socket{};
    bool is_local = false;
    Bytes received{};
    Fd memory{};
    bool has_dropped_memory = false;
    // Of the protocol. The rank that connects chooses it, from the other rank's endpoint.
    uint16_t version = 0;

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

  Bytes greeting(const Handshake &handshake, uint64_t listener_id, uint32_t from, uint32_t to,
                 wire::local::ProgramEpoch epoch = {}) const;
  bool is_authentic(const Handshake &handshake, uint64_t listener_id, uint32_t from,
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
