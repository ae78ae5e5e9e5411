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

class Channels final : client::ProgressHook {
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
    SendQueue sends;
    RecvQueue recvs;
    bool is_connecting = false;
    // The threads that wait for a send to it, and have found it stuck.
    std::atomic<int> blocked_senders = 0;

    // Two ranks that each wait for the other to receive must take in what they are sent.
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
  // Those with transfers under way.
  std::vector<Peer *> busy_;
  // Of the threads that are asleep, and spares.
  std::list<Fd> sleeper_events_;
  std::list<Fd> spare_events_;
};

}  // namespace muster::comm
