#include "lib/comm/channels.hpp"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include "util/socket.hpp"

namespace muster::comm {
namespace {

using Direction = Transfer::Direction;

// Bounds the time that the progress hook takes from a thread that waits for something else.
constexpr int kMaxHookPasses = 64;

class ScopedCount : NonCopyable {
 public:
  explicit ScopedCount(std::atomic<int> &count) : count_(count) { ++count_; }
  ~ScopedCount() { --count_; }

 private:
  std::atomic<int> &count_;
};

void check_arguments(const Transfer &transfer, uint32_t ranks) {
  if (static_cast<uint32_t>(transfer.peer) >= ranks) {
    fail(MUSTER_ERR_ARGUMENT, "rank {} is not one of the {} ranks", transfer.peer, ranks);
  }
  if (transfer.tag < 0) fail(MUSTER_ERR_ARGUMENT, "the tag {} is negative", transfer.tag);
  if (transfer.capacity > 0 && transfer.data == nullptr) {
    fail(MUSTER_ERR_ARGUMENT, "the buffer is null");
  }
}

}  // namespace

void Channels::start(Transfer &transfer) {
  check_arguments(transfer, group_->size());
  // Wait for the GPU now, and not when the transfer reaches the front of its queue: GPU work that
  // the program queues later must not delay the transfer.
  if (transfer.capacity > 0) await_gpu(transfer.data);
  std::call_once(hook_registered_, [this] { register_hook(); });
  const std::lock_guard lock(mutex_);
  const auto rank = static_cast<uint32_t>(transfer.peer);
  if (!advertisement_ && rank != group_->rank()) start_listener();
  Peer &peer = peers_[rank];
  if (transfer.direction == Direction::send && !peer.is_connecting) connect_to(rank);
  if (std::find(busy_.begin(), busy_.end(), &peer) == busy_.end()) busy_.push_back(&peer);
  queue_of(transfer).post(transfer);
  advance(false);
  wake_sleepers();
}

void Channels::start_listener() {
  wire::local::Reply welcome;
  auto connection = std::make_unique<client::PrivateConnection>(
      *backend_->contact(), wire::local::Purpose::native, welcome);
  const Bytes endpoint = wire::encode(connector_.emplace(*group_).endpoint());
  const Error error = catch_error([&] {
    connection->call(wire::local::Advertise{group_->id(), endpoint});
  });
  if (error) connector_.reset();
  if (error.code == MUSTER_ERR_EXISTS) {
    fail(error.code,
         "another world handle of rank {} is using channels; give this one a group of its own, "
         "with muster_split()",
         backend_->rank());
  }
  if (error) throw Exception(error);
  advertisement_ = std::move(connection);
}

void Channels::connect_to(uint32_t rank) {
  Peer &peer = peers_[rank];
  if (rank != group_->rank()) {
    connector_->connect_to(rank);
  } else {
    auto [one, other] = socket_pair();
    set_blocking(one.get(), false);
    set_blocking(other.get(), false);
    const Fd memory = make_shm_file();
    peer.sends.attach(shm_link(std::move(one), memory, Side::initiator, "this rank"));
    peer.recvs.attach(shm_link(std::move(other), memory, Side::acceptor, "this rank"));
  }
  peer.is_connecting = true;
}

// Returns whether anything progressed. Polling the connector takes system calls, so that is skipped
// unless the caller asks for it or a transfer needs a link.
bool Channels::advance(bool poll_connector) {
  bool moved = false;
  for (Peer *peer : busy_) {
    moved |= peer->sends.advance();
    moved |= peer->recvs.advance(peer->must_drain());
    poll_connector |= (peer->sends.is_busy() && peer->sends.link() == nullptr) ||
                      (peer->recvs.is_busy() && peer->recvs.link() == nullptr);
  }
  if (poll_connector && connector_) moved |= make_links();
  std::erase_if(busy_, [](Peer *peer) { return !peer->sends.is_busy() && !peer->recvs.is_busy(); });
  set_pending(!busy_.empty());
  if (moved) wake_sleepers();
  return moved;
}

bool Channels::make_links() {
  bool any = false;
  const Error error = catch_error([&] {
    for (Connector::Result &result : connector_->advance()) {
      any = true;
      Peer &peer = peers_[result.rank];
      if (result.error) {
        peer.sends.fail(result.error);
      } else if (result.side == Side::initiator) {
        peer.sends.attach(std::move(result.link));
      } else {
        peer.recvs.attach(std::move(result.link));
      }
    }
  });
  if (error) fail_all(error);
  return any || error;
}

void Channels::fail_all(const Error &error) {
  for (Peer *peer : busy_) {
    peer->sends.fail_finally(error);
    peer->recvs.fail_finally(error);
  }
}

bool Channels::run() noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  // A thread that is asleep in wait() already polls these links.
  if (!lock || !sleeper_events_.empty()) return false;
  int rounds = 0;
  while (rounds < kMaxHookPasses && advance(rounds == 0)) ++rounds;
  return rounds > 0;
}

void Channels::wake_sleepers() {
  for (const Fd &event : sleeper_events_) ::eventfd_write(event.get(), 1);
}

TransferQueue &Channels::queue_of(const Transfer &transfer) {
  Peer &peer = peers_[transfer.peer];
  return transfer.direction == Direction::send ? static_cast<TransferQueue &>(peer.sends)
                                               : peer.recvs;
}

bool Channels::wait(Transfer &transfer, std::optional<Duration> timeout) {
  std::unique_lock lock(mutex_);
  if (transfer.done && (!transfer.error || group_ == nullptr)) return true;
  TransferQueue &queue = queue_of(transfer);
  Waiter waiter(*backend_, this);
  const Time end = timeout ? Clock::now() + *timeout : Time::max();
  const Error error = catch_error([&] { progress_until_done(lock, waiter, transfer, end); });
  if (!lock) lock.lock();
  // Other waiting threads may have relied on this one to poll the links.
  wake_sleepers();
  if (error.code == MUSTER_ERR_INTERRUPTED) throw Exception(error);
  if (error && !transfer.done) queue.fail_finally(error);
  if (!timeout && transfer.error.code == MUSTER_ERR_LOST && queue.awaits_verdict()) {
    const wire::WaitInfo wait_info = wait_info_of(transfer, true);
    lock.unlock();
    Error verdict = waiter.await_verdict(wait_info, transfer.error);
    lock.lock();
    queue.fail_finally(verdict);
    transfer.error = std::move(verdict);
  }
  return transfer.done;
}

void Channels::progress_until_done(std::unique_lock<std::mutex> &lock, Waiter &waiter,
                                   Transfer &transfer, Time end) {
  const TransferQueue &queue = queue_of(transfer);
  std::optional<ScopedCount> blocked;
  if (transfer.direction == Direction::recv && end == Time::max() && connector_ && !queue.link()) {
    connector_->accept_any_epoch(transfer.peer);
  }
  uint64_t progress_count = queue.progress_count();
  for (bool is_last = false; !transfer.done && !is_last;) {
    is_last = end != Time::max() && Clock::now() >= end;
    const bool moved = advance(false);
    if (std::exchange(progress_count, queue.progress_count()) != queue.progress_count())
      waiter.moved();
    if (moved) continue;
    lock.unlock();
    const bool spins = !is_last && waiter.spin();
    lock.lock();
    if (spins || transfer.done) continue;
    if (transfer.direction == Direction::send && !blocked)
      blocked.emplace(peers_[transfer.peer].blocked_senders);
    sleep_on_links(lock, waiter, transfer, end);
  }
}

void Channels::sleep_on_links(std::unique_lock<std::mutex> &lock, Waiter &waiter,
                              Transfer &transfer, Time end) {
  if (spare_events_.empty()) {
    spare_events_.push_back(Fd::checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event"));
  }
  const std::vector<Peer *> polled = busy_;
  std::vector<pollfd> watched;
  for (Peer *peer : polled) {
    Link *out = peer->sends.link();
    Link *in = peer->recvs.link();
    if (out != nullptr && peer->sends.is_busy()) watched.push_back(out->prepare_sleep(POLLOUT));
    if (in != nullptr && peer->wants_input()) watched.push_back(in->prepare_sleep(POLLIN));
  }
  Error error;
  if (!advance(true)) {
    const Time due = connector_ ? connector_->add_poll_fds(watched) : end;
    // A wait with a timeout is not reported to the hub. Without a link no message can be in flight,
    // so the peer's exit then means that the wait can never end.
    std::function<wire::WaitInfo()> wait_info;
    if (end == Time::max()) {
      wait_info = [&, is_needed = queue_of(transfer).link() == nullptr] {
        return wait_info_of(transfer, is_needed);
      };
    }
    const auto event = spare_events_.begin();
    watched.push_back({event->get(), POLLIN, 0});
    sleeper_events_.splice(sleeper_events_.end(), spare_events_, event);
    lock.unlock();
    error = catch_error([&] { waiter.sleep(watched, std::min(due, end), wait_info); });
    lock.lock();
    eventfd_t count = 0;
    ::eventfd_read(event->get(), &count);
    spare_events_.splice(spare_events_.end(), sleeper_events_, event);
  }
  for (Peer *peer : polled) {
    for (Link *link : {peer->sends.link(), peer->recvs.link()}) {
      if (link != nullptr) link->finish_sleep();
    }
  }
  if (error) throw Exception(error);
}

wire::WaitInfo Channels::wait_info_of(const Transfer &transfer, bool is_needed) const {
  const Rank peer = group_->world_rank(transfer.peer);
  wire::WaitInfo wait_info{
      str_format("{} rank {} with tag {}",
                 transfer.direction == Direction::send ? "send to" : "recv from", peer,
                 transfer.tag),
      {}};
  wait_info.members.add(peer);
  if (is_needed) wait_info.needs = wait_info.members;
  wait_info.members.add(backend_->rank());
  return wait_info;
}

bool Channels::withdraw(Transfer &transfer) {
  const std::lock_guard lock(mutex_);
  if (transfer.done) return false;
  queue_of(transfer).withdraw(transfer);
  wake_sleepers();
  return true;
}

void Channels::close() {
  unregister_hook();
  const std::lock_guard lock(mutex_);
  fail_all({MUSTER_ERR_ARGUMENT, "the request's handle has been finalized"});
  busy_.clear();
  peers_.clear();
  // close() would not be enough: a forked child holds a copy until it first runs.
  if (advertisement_) ::shutdown(advertisement_->socket(), SHUT_RDWR);
  advertisement_.reset();
  connector_.reset();
  group_ = nullptr;
}

}  // namespace muster::comm
