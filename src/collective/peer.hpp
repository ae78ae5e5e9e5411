// A TCP connection to another rank. Both ends prove who they are with a ticket from their agent,
// which is good for that one connection; the data that follows is plain.
#pragma once

#include <span>

#include "client/group.hpp"

namespace muster::collective {

class Peer {
 public:
  // `serial` tells apart the connections that two ranks make within one group.
  static Peer dial(client::Group &group, uint64_t serial, uint32_t rank, const Address &address);

  // Waits for each of `ranks` to dial, and returns them in that order. Drops anyone else.
  static std::vector<Peer> accept(client::Group &group, uint64_t serial, const Fd &listener,
                                  std::span<const uint32_t> ranks);

  // Each throws an error that names the peer, if it is gone.
  void send(View bytes);
  void receive(std::span<char> buffer);

  void send_sized(View bytes);
  Bytes receive_sized();

 private:
  Peer(uint32_t rank, Fd socket) : rank_(rank), socket_(std::move(socket)) {}
  [[noreturn]] void fail_gone() const;

  uint32_t rank_;
  Fd socket_;
};

}  // namespace muster::collective
