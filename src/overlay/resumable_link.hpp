// A link between two daemons that outlives its TCP connections. The dialer makes a new connection
// whenever one breaks or falls silent, and a Sequence makes that invisible. Whether the peer is
// dead is mostly for the owner to decide.
#pragma once

#include "overlay/early_data.hpp"
#include "overlay/link.hpp"
#include "overlay/sealed.hpp"

namespace muster::overlay {

class ResumableLink : NonCopyable {
 public:
  // resumable_link.cpp has the transitions.
  enum class State : uint8_t { up, broken, suspect, ended };

  // What a failed connection says about the peer.
  enum class Evidence : uint8_t {
    silence,
    reset,    // it has died with unread data, or the network has reset the connection
    refusal,  // it has died, or a firewall rejects the connection
    death,    // it closed its connection and refuses the next, or a stranger has its port
  };

  // Each callback may call end().
  class Owner {
   public:
    // The first connection is authenticated, or the first datagram has come.
    virtual void on_up(ResumableLink &link) = 0;
    virtual void on_message(ResumableLink &link, Received received) = 0;
    // A connection has broken, or could not be made.
    virtual void on_break(ResumableLink &link, const Error &error) = 0;
    // The link has become suspect or, with no error, works again after that.
    virtual void on_suspicion(ResumableLink &link, const Error &error) = 0;
    virtual void on_end(ResumableLink &link) = 0;

   protected:
    ~Owner() = default;
  };

  // Dials. Messages may be sent at once.
  ResumableLink(io::Loop &loop, Owner &owner, NodeId self, NodeId peer, const Address &address,
                View secret);
  // For a peer that has dialled, and sent `first`. adopt() or use_datagrams() must follow.
  ResumableLink(io::Loop &loop, Owner &owner, const step::Resume &first);

  // Takes a connection whose first message is `resume`.
  void adopt(std::unique_ptr<Link> connection, View resume);

  // Until the link has its first connection, urgent messages also go through `send`. Only for a
  // link to or from the hub, which has not been up.
  EarlyData &use_datagrams(EarlyData::Send send);
  void receive_datagram(const Datagram &datagram);

  void send(SharedBytes message, bool is_urgent = false);
  // Ends the link once the peer has received everything.
  void finish();
  void end();
  // Runs `action` if the link stays broken for this long. Does nothing while an earlier one is due.
  void unless_resumed(Duration time, std::function<void()> action);

  NodeId peer() const { return peer_; }
  State state() const { return state_; }
  // Of its latest break.
  Evidence evidence() const { return evidence_; }
  bool is_dialer() const { return address_.has_value(); }
  bool has_been_up() const { return has_been_up_; }
  bool uses_datagrams() const { return early_data_ != nullptr; }
  // Whether the peer's host has acknowledged all that was sent.
  bool delivered() const {
    return connection_ && connection_->trusted() && connection_->delivered();
  }
  // Only from on_up(), for a link that has used no datagrams.
  int socket() const { return connection_->socket(); }

 private:
  enum class Event : uint8_t { connected, broke, stayed_broken, ended };

  Link::Events events();
  void dial();
  void replay(std::optional<step::Resume> resume);
  void receive(View message);
  void closed(const Error &error);
  void broke(const Error &error);
  void drop_connection();
  void stop_datagrams();
  void apply(Event event);

  io::Loop &loop_;
  Owner &owner_;
  NodeId peer_;
  // Only the dialer has these.
  std::optional<Address> address_;
  Bytes secret_;
  NodeId self_ = 0;
  // The dialer has chosen it.
  uint64_t name_ = 0;

  State state_ = State::up;
  Sequence sequence_;
  std::unique_ptr<Link> connection_;
  std::unique_ptr<EarlyData> early_data_;
  uint32_t attempt_ = 0;
  // Sockets that fell silent. The acceptor takes a close for the dialer's death, so they stay open
  // until it has moved to a newer connection.
  std::vector<Fd> abandoned_;
  Error last_error_;
  Evidence evidence_ = Evidence::silence;
  bool has_peer_closed_ = false;
  Duration pause_{};
  bool has_been_up_ = false;
  bool is_finishing_ = false;
  Timer connect_timer_;
  Timer redial_timer_;
  Timer suspicion_timer_;
  Timer owners_timer_;
};

}  // namespace muster::overlay
