// Point-to-point messages: a handle's sends and recvs. A channel runs one way between two ranks.
//
// The path of one send:
// 1. start() queues the Transfer in the peer's SendQueue. A handle's first transfer with another
//    rank also starts a Connector, and advertises its endpoint through the agent.
// 2. For the first send to a peer, the Connector looks up the peer's endpoint and makes a Link.
// 3. advance() writes an Envelope and the data to the link.
// 4. The peer's RecvQueue matches the envelope's tag with a posted recv, and reads the data.
// 5. wait() calls advance() until the transfer is done. Waits elsewhere in the library call it
//    through the ProgressHook.
//
// Whichever thread waits advances the transfers of all threads, under one lock. It sleeps without
// the lock, polling the links and an eventfd of its own. Any thread that changes the queues signals
// that eventfd.
#pragma once

#include <map>
#include <mutex>

#include "lib/comm/connector.hpp"
#include "lib/comm/queues.hpp"
#include "lib/comm/waiter.hpp"

namespace muster::comm {

class Channels final : client::ProgressHook {
 public:
  explicit Channels(client::Group &group) : group_(&group), backend_(group.backend()) {}

  // `transfer` must stay at its address until it is done or withdrawn.
  void start(Transfer &transfer);
  // Cancels a transfer. False if the transfer was already done.
  bool withdraw(Transfer &transfer);

  // False if `timeout` ran out before the transfer was done. Throws only if interrupted.
  bool wait(Transfer &transfer, std::optional<Duration> timeout);

  // Fails the unfinished transfers. It must be called before the group is destroyed.
  void close();

 private:
  struct Peer {
    SendQueue sends;
    RecvQueue recvs;
    bool is_connecting = false;
    // How many threads are blocked in a send to this peer because the link is full.
    std::atomic<int> blocked_senders = 0;

    // Two ranks that are blocked in sends to each other would deadlock, so each buffers the other's
    // messages as unexpected.
    bool must_drain() const { return blocked_senders > 0 && sends.is_busy(); }
    bool wants_input() const { return recvs.is_busy() || must_drain(); }
  };

  bool run() noexcept override;
  void start_listener();
  void connect_to(uint32_t rank);
  bool advance(bool poll_connector);
  bool make_links();
  void fail_all(const Error &error);
  TransferQueue &queue_of(const Transfer &transfer);
  void progress_until_done(std::unique_lock<std::mutex> &lock, Waiter &waiter, Transfer &transfer,
                           Time end);
  void sleep_on_links(std::unique_lock<std::mutex> &lock, Waiter &waiter, Transfer &transfer,
                      Time end);
  void wake_sleepers();
  wire::WaitInfo wait_info_of(const Transfer &transfer, bool is_needed) const;

  client::Group *group_;
  std::shared_ptr<client::Backend> backend_;
  std::mutex mutex_;
  std::optional<Connector> connector_;
  std::unique_ptr<client::PrivateConnection> advertisement_;
  std::once_flag hook_registered_;
  std::map<uint32_t, Peer> peers_;
  // The peers that have unfinished transfers.
  std::vector<Peer *> busy_;
  // One eventfd for each sleeping thread, and unused ones for later sleeps.
  std::list<Fd> sleeper_events_;
  std::list<Fd> spare_events_;
};

}  // namespace muster::comm
