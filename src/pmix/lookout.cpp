#include "pmix/lookout.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <thread>

namespace muster::pmix {
namespace {

using wire::pmix::Waiting;

constexpr Duration kMoment{100};

bool same_collective(const Waiting &a, const Waiting &b) {
  return a.operation == b.operation && a.name == b.name && a.members == b.members;
}

Bytes key_of(const Waiting &waiting) {
  return wire::encode(waiting.operation) + wire::encode(waiting.members);
}

}  // namespace

Lookout::Lookout(Line &line, RankSet local_ranks)
    : line_(line), local_ranks_(std::move(local_ranks)) {
  std::thread([this] {
    // It can fail only for want of memory, or of the agent, whose end the main thread sees to.
    if (catch_error([this] { keep_watch(); }).code != MUSTER_ERR_LOST) ::_exit(1);
  }).detach();
}

void Lookout::connected(int socket, Rank rank) {
  const std::lock_guard lock(mutex_);
  clients_[socket] = rank;
  lost_.remove(rank);
}

void Lookout::asked(int socket, uint32_t tag, Waiting waiting) {
  const std::lock_guard lock(mutex_);
  waiting.id = ++last_id_;
  open_.push_back({socket, tag, waiting, Clock::now()});
  if (waiting.operation) pass_if_complete(waiting);
  has_untold_.notify_one();
}

// With every local member in it, a collective is the agent's to report, or is over.
void Lookout::pass_if_complete(const Waiting &latest) {
  const size_t needed = local_ranks_.within(latest.members).size();
  if (open_.size() < needed) return;
  std::map<Rank, Requests::iterator> oldest;
  for (auto request = open_.begin(); request != open_.end(); ++request) {
    if (same_collective(request->waiting, latest)) oldest.emplace(request->waiting.rank, request);
  }
  if (oldest.size() < needed) return;
  for (const auto &[rank, request] : oldest) forget(request);
  if (latest.name.empty()) ++rounds_[key_of(latest)];
}

void Lookout::forget(Requests::iterator request) {
  if (request->told) line_.send(wire::pmix::Over{request->waiting.id});
  open_.erase(request);
}

void Lookout::answered(int socket, uint32_t tag) {
  const std::lock_guard lock(mutex_);
  const auto request = std::find_if(open_.begin(), open_.end(), [&](const Request &open) {
    return open.socket == socket && open.tag == tag;
  });
  if (request != open_.end()) forget(request);
}

void Lookout::hung_up(int socket, Rank rank, bool lost) {
  const std::lock_guard lock(mutex_);
  clients_.erase(socket);
  if (lost) lost_.add(rank);
  for (auto next = open_.begin(); next != open_.end();) {
    if (const auto request = next++; request->socket == socket) forget(request);
  }
}

RankSet Lookout::clients() {
  const std::lock_guard lock(mutex_);
  RankSet ranks;
  for (const auto &[socket, rank] : clients_) ranks.add(rank);
  return ranks;
}

bool Lookout::has_lost_any(const RankSet &ranks) {
  const std::lock_guard lock(mutex_);
  return !lost_.within(ranks).empty();
}

void Lookout::dismiss(uint64_t id) {
  const std::lock_guard lock(mutex_);
  for (const Request &request : open_) {
    if (request.waiting.id == id) ::shutdown(request.socket, SHUT_RDWR);
  }
}

void Lookout::hang_up_on(const RankSet &ranks) {
  const std::lock_guard lock(mutex_);
  for (const auto &[socket, rank] : clients_) {
    if (ranks.contains(rank)) ::shutdown(socket, SHUT_RDWR);
  }
}

// It dozes without the condition, so that a stream of quick requests wakes it only now and then.
void Lookout::keep_watch() {
  const auto is_untold = [](const Request &request) { return !request.told; };
  for (;;) {
    std::this_thread::sleep_for(kMoment / 2);
    std::unique_lock lock(mutex_);
    for (Request &request : open_) {
      if (request.told || Clock::now() - request.since < kMoment) continue;
      if (request.waiting.name.empty()) request.waiting.round = rounds_[key_of(request.waiting)];
      line_.send(request.waiting);
      request.told = true;
    }
    const uint64_t seen = last_id_;
    has_untold_.wait(lock, [&] {
      return last_id_ != seen || std::any_of(open_.begin(), open_.end(), is_untold);
    });
  }
}

}  // namespace muster::pmix
