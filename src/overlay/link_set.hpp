// All of a daemon's links. It gives each accepted connection to the link that it starts or resumes.
#pragma once

#include <map>

#include "overlay/datagram_socket.hpp"
#include "overlay/link_acceptor.hpp"
#include "overlay/resumable_link.hpp"

namespace muster::overlay {

class LinkSet : NonCopyable {
 public:
  LinkSet(io::Loop &loop, ResumableLink::Owner &owner, View secret)
      : loop_(loop), owner_(owner), secret_(secret) {}

  // `on_starting` gets such a message, which comes in place of a link.
  void listen(Fd listener, std::function<void(const Error &)> on_accept_error,
              std::function<void(const step::Starting &)> on_starting = {});
  // For the hub: lets links start with datagrams to this address.
  void receive_datagrams(const Address &address);
  ResumableLink &dial(NodeId self, NodeId peer, const Address &address);

  // The links that have not ended. All stay valid as long as this object.
  std::vector<ResumableLink *> open_links();

 private:
  using Connections = std::list<std::unique_ptr<Link>>;

  void admit(std::unique_ptr<Link> connection);
  void receive_first(Connections::iterator place, View message);
  void route(const Datagram &datagram, const SocketAddress &from);

  io::Loop &loop_;
  ResumableLink::Owner &owner_;
  Bytes secret_;
  std::function<void(const step::Starting &)> on_starting_;
  std::list<ResumableLink> links_;
  // The accepted links, by the names that their dialers gave them.
  std::map<uint64_t, ResumableLink *> accepted_;
  // Authenticated connections that belong to no link.
  Connections unassigned_;
  std::optional<LinkAcceptor> acceptor_;
  std::optional<DatagramSocket> datagrams_;
};

}  // namespace muster::overlay
