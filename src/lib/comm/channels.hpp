// A handle's sends and recvs. The first opens a switchboard and advertises it; a sender dials.
//
// Whichever thread waits does the work of all, under one lock. It sleeps without the lock, on the
// links and on a bell of its own, which any thread rings that changes what there is to do.
#pragma once

#include <map>
#include <mutex>

#include "lib/comm/connector.hpp"
#include "lib/comm/queues.hpp"
#include "lib/comm/waiter.hpp"

namespace muster::comm {

class Channels final : client::Errand {
 public:
  explicit Channels(client::Group &group) : group_(&group), backend_(group.backend()) {}

  // Until it is done, a transfer must stay where it is, or be withdrawn.
  void start(Transfer &transfer);
  // False if it was done already.
  bool withdraw(Transfer &transfer);

  // False if `timeout` ran out before the transfer was done. Throws only if interrupted.
  bool wait(Transfer &transfer, std::optional<Duration> timeout);

  // Fails the transfers that are under way. It must be called, and before the group goes.
  void close();

 private:
  struct Peer {
    Outbox outbox;
    Inbox inbox;
    bool is_dialed = false;
    // The threads that wait for a send to it, and have found it stuck.
    std::atomic<int> stuck_senders = 0;

    // Two ranks that each wait for the other to receive must take in what they are sent.
    bool must_drain() const { return stuck_senders > 0 && outbox.is_busy(); }
    bool is_listening() const { return inbox.is_busy() || must_drain(); }
  };

  bool run() noexcept override;
  void open();
  void dial(uint32_t rank);
  bool advance(bool thoroughly);
  bool make_links();
  void fail_all(const Error &error);
  Mailbox &mailbox_of(const Transfer &transfer);
  void persist(std::unique_lock<std::mutex> &lock, Waiter &waiter, Transfer &transfer, Time end);
  void sleep(std::unique_lock<std::mutex> &lock, Waiter &waiter, Transfer &transfer, Time end);
  void ring_bells();
  wire::WaitInfo subject_of(const Transfer &transfer, bool is_needed) const;

  client::Group *group_;
  std::shared_ptr<client::Backend> backend_;
  std::mutex mutex_;
  std::optional<Switchboard> switchboard_;
  std::unique_ptr<client::PrivateConnection> advertisement_;
  std::once_flag enlisted_;
  std::map<uint32_t, Peer> peers_;
  // Those with transfers under way.
  std::vector<Peer *> busy_;
  // Of the threads that are asleep, and spares.
  std::list<Fd> bells_;
  std::list<Fd> idle_bells_;
};

}  // namespace muster::comm
