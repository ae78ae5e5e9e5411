// A UDP socket for EarlyData. Each datagram is encrypted and authenticated with a key from the
// step's secret. Any other gets no reply.
#pragma once

#include "io/loop.hpp"
#include "overlay/early_data.hpp"
#include "util/socket_address.hpp"

namespace muster::overlay {

class DatagramSocket : NonCopyable {
 public:
  using OnDatagram = std::function<void(const Datagram &, const SocketAddress &from)>;

  DatagramSocket(io::Loop &loop, const Address &local, View secret, OnDatagram on_datagram);

  // Errors are ignored, as a loss would be.
  void send(const Datagram &datagram, const SocketAddress &to) const;

  int socket() const { return socket_.get(); }

 private:
  void receive();

  Bytes key_;
  OnDatagram on_datagram_;
  Fd socket_;
  io::Watch watch_;
};

}  // namespace muster::overlay
