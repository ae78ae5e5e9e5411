#include "lib/comm/channels.hpp"

#include <sys/eventfd.h>

#include "util/socket.hpp"

namespace muster::comm {
namespace {

using Way = Transfer::Way;

// How long an errand may keep the thread that runs it.
constexpr int kMostErrandRounds = 64;

class Stuck : NonCopyable {
 public:
  explicit Stuck(std::atomic<int> &count) : count_(count) { ++count_; }
  ~Stuck() { --count_; }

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
  // Now, not when the transfer has its turn: work that is queued later must not hold it up.
  if (transfer.capacity > 0) await_gpu(transfer.data);
  std::call_once(enlisted_, [this] { enlist(); });
  const std::lock_guard lock(mutex_);
  const auto rank = static_cast<uint32_t>(transfer.peer);
  if (!advertisement_ && rank != group_->rank()) open();
  Peer &peer = peers_[rank];
  if (transfer.way == Way::send && !peer.is_dialed) dial(rank);
  if (std::find(busy_.begin(), busy_.end(), &peer) == busy_.end()) busy_.push_back(&peer);
  mailbox_of(transfer).post(transfer);
  advance(false);
  ring_bells();
}

void Channels::open() {
  wire::local::Reply welcome;
  auto connection = std::make_unique<client::PrivateConnection>(
      *backend_->contact(), wire::local::Purpose::native, welcome);
  const Bytes card = wire::encode(switchboard_.emplace(*group_).card());
  const Error error = catch_error([&] {
    connection->call(wire::local::Advertise{group_->id(), card});
  });
  if (error) switchboard_.reset();
  if (error.code == MUSTER_ERR_EXISTS) {
    fail(error.code,
         "another world handle of rank {} is using channels; give this one a group of its own, "
         "with muster_split()",
         backend_->rank());
  }
  if (error) throw Exception(error);
  advertisement_ = std::move(connection);
}

void Channels::dial(uint32_t rank) {
  Peer &peer = peers_[rank];
  if (rank != group_->rank()) {
    switchboard_->dial(rank);
  } else {
    auto [one, other] = socket_pair();
    set_blocking(one.get(), false);
    set_blocking(other.get(), false);
    const Fd memory = link_memory();
    peer.outbox.attach(memory_link(std::move(one), memory, Side::dialer, "this rank"));
    peer.inbox.attach(memory_link(std::move(other), memory, Side::acceptor, "this rank"));
  }
  peer.is_dialed = true;
}

// Looking for callers takes system calls, so it is left out while no transfer needs a link.
bool Channels::advance(bool thoroughly) {
  bool moved = false;
  for (Peer *peer : busy_) {
    moved |= peer->outbox.advance();
    moved |= peer->inbox.advance(peer->must_drain());
    thoroughly |= (peer->outbox.is_busy() && peer->outbox.link() == nullptr) ||
                  (peer->inbox.is_busy() && peer->inbox.link() == nullptr);
  }
  if (thoroughly && switchboard_) moved |= make_links();
  std::erase_if(busy_,
                [](Peer *peer) { return !peer->outbox.is_busy() && !peer->inbox.is_busy(); });
  set_due(!busy_.empty());
  if (moved) ring_bells();
  return moved;
}

bool Channels::make_links() {
  bool any = false;
  const Error error = catch_error([&] {
    for (Switchboard::Outcome &outcome : switchboard_->advance()) {
      any = true;
      Peer &peer = peers_[outcome.rank];
      if (outcome.error) {
        peer.outbox.fail(outcome.error);
      } else if (outcome.side == Side::dialer) {
        peer.outbox.attach(std::move(outcome.link));
      } else {
        peer.inbox.attach(std::move(outcome.link));
      }
    }
  });
  if (error) fail_all(error);
  return any || error;
}

void Channels::fail_all(const Error &error) {
  for (Peer *peer : busy_) {
    peer->outbox.abandon(error);
    peer->inbox.abandon(error);
  }
}

bool Channels::run() noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  // A thread that sleeps here is already seeing to it.
  if (!lock || !bells_.empty()) return false;
  int rounds = 0;
  while (rounds < kMostErrandRounds && advance(rounds == 0)) ++rounds;
  return rounds > 0;
}

void Channels::ring_bells() {
  for (const Fd &bell : bells_) ::eventfd_write(bell.get(), 1);
}

Mailbox &Channels::mailbox_of(const Transfer &transfer) {
  Peer &peer = peers_[transfer.peer];
  return transfer.way == Way::send ? static_cast<Mailbox &>(peer.outbox) : peer.inbox;
}

bool Channels::wait(Transfer &transfer, std::optional<Duration> timeout) {
  std::unique_lock lock(mutex_);
  if (transfer.done && (!transfer.error || group_ == nullptr)) return true;
  Mailbox &mailbox = mailbox_of(transfer);
  Waiter waiter(*backend_, this);
  const Time end = timeout ? Clock::now() + *timeout : Time::max();
  const Error error = catch_error([&] { persist(lock, waiter, transfer, end); });
  if (!lock) lock.lock();
  // The others may have left the links to this thread.
  ring_bells();
  if (error.code == MUSTER_ERR_INTERRUPTED) throw Exception(error);
  if (error && !transfer.done) mailbox.abandon(error);
  if (!timeout && transfer.error.code == MUSTER_ERR_LOST && mailbox.lacks_verdict()) {
    const wire::WaitInfo wait_info = subject_of(transfer, true);
    lock.unlock();
    Error verdict = waiter.inquire(wait_info, transfer.error);
    lock.lock();
    mailbox.abandon(verdict);
    transfer.error = std::move(verdict);
  }
  return transfer.done;
}

void Channels::persist(std::unique_lock<std::mutex> &lock, Waiter &waiter, Transfer &transfer,
                       Time end) {
  const Mailbox &mailbox = mailbox_of(transfer);
  std::optional<Stuck> stuck;
  if (transfer.way == Way::recv && end == Time::max() && switchboard_ && !mailbox.link()) {
    switchboard_->insist_on(transfer.peer);
  }
  uint64_t moves = mailbox.moves();
  for (bool is_last = false; !transfer.done && !is_last;) {
    is_last = end != Time::max() && Clock::now() >= end;
    const bool moved = advance(false);
    if (std::exchange(moves, mailbox.moves()) != mailbox.moves()) waiter.moved();
    if (moved) continue;
    lock.unlock();
    const bool spins = !is_last && waiter.spin();
    lock.lock();
    if (spins || transfer.done) continue;
    if (transfer.way == Way::send && !stuck) stuck.emplace(peers_[transfer.peer].stuck_senders);
    sleep(lock, waiter, transfer, end);
  }
}

void Channels::sleep(std::unique_lock<std::mutex> &lock, Waiter &waiter, Transfer &transfer,
                     Time end) {
  if (idle_bells_.empty()) {
    idle_bells_.push_back(Fd::checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event"));
  }
  const std::vector<Peer *> dozing = busy_;
  std::vector<pollfd> watched;
  for (Peer *peer : dozing) {
    Link *out = peer->outbox.link();
    Link *in = peer->inbox.link();
    if (out != nullptr && peer->outbox.is_busy()) watched.push_back(out->doze(POLLOUT));
    if (in != nullptr && peer->is_listening()) watched.push_back(in->doze(POLLIN));
  }
  Error error;
  if (!advance(true)) {
    const Time due = switchboard_ ? switchboard_->watch(watched) : end;
    // A wait with a time limit is the caller's own affair. Before there is a link, nothing can be
    // on its way.
    std::function<wire::WaitInfo()> wait_info;
    if (end == Time::max()) {
      wait_info = [&, is_needed = mailbox_of(transfer).link() == nullptr] {
        return subject_of(transfer, is_needed);
      };
    }
    const auto bell = idle_bells_.begin();
    watched.push_back({bell->get(), POLLIN, 0});
    bells_.splice(bells_.end(), idle_bells_, bell);
    lock.unlock();
    error = catch_error([&] { waiter.sleep(watched, std::min(due, end), wait_info); });
    lock.lock();
    eventfd_t rings = 0;
    ::eventfd_read(bell->get(), &rings);
    idle_bells_.splice(idle_bells_.end(), bells_, bell);
  }
  for (Peer *peer : dozing) {
    for (Link *link : {peer->outbox.link(), peer->inbox.link()}) {
      if (link != nullptr) link->wake();
    }
  }
  if (error) throw Exception(error);
}

wire::WaitInfo Channels::subject_of(const Transfer &transfer, bool is_needed) const {
  const Rank peer = group_->world_rank(transfer.peer);
  wire::WaitInfo wait_info{
      str_format("{} rank {} with tag {}", transfer.way == Way::send ? "send to" : "recv from",
                 peer, transfer.tag),
      {}};
  wait_info.members.add(peer);
  if (is_needed) wait_info.needs = wait_info.members;
  wait_info.members.add(backend_->rank());
  return wait_info;
}

bool Channels::withdraw(Transfer &transfer) {
  const std::lock_guard lock(mutex_);
  if (transfer.done) return false;
  mailbox_of(transfer).withdraw(transfer);
  ring_bells();
  return true;
}

void Channels::close() {
  retire();
  const std::lock_guard lock(mutex_);
  fail_all({MUSTER_ERR_ARGUMENT, "the request's handle has been finalized"});
  busy_.clear();
  peers_.clear();
  advertisement_.reset();
  switchboard_.reset();
  group_ = nullptr;
}

}  // namespace muster::comm
