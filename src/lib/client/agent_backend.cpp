#include "lib/client/agent_backend.hpp"

#include "lib/client/progress.hpp"

namespace muster::client {

using namespace wire::local;

namespace {

bool waits_for_other_ranks(const Request &request) {
  return std::holds_alternative<Fence>(request) || std::holds_alternative<Exchange>(request) ||
         std::holds_alternative<Split>(request) || std::holds_alternative<Fetch>(request) ||
         std::holds_alternative<Describe>(request);
}

void await_answer(int socket) {
  pollfd watched{socket, POLLIN, 0};
  for (Patience timeout; !timeout.sleep({&watched, 1});) {
  }
}

}  // namespace

class Pool::Loan : muster::NonCopyable {
 public:
  explicit Loan(Pool &pool) : pool_(pool) {
    if (const std::lock_guard lock(pool.mutex_); !pool.idle_.empty()) {
      held_.splice(held_.begin(), pool.idle_, pool.idle_.begin());
      return;
    }
    Reply welcome;
    held_.emplace_back(pool.contact_, Purpose::native, welcome);
  }

  ~Loan() {
    if (!held_.front().usable()) return;
    const std::lock_guard lock(pool_.mutex_);
    pool_.idle_.splice(pool_.idle_.begin(), held_);
  }

  Connection *operator->() { return &held_.front(); }

 private:
  Pool &pool_;
  Connections held_;
};

Pool::Pool(Contact contact) : contact_(std::move(contact)) {
  Reply welcome;
  idle_.emplace_back(contact_, Purpose::native, welcome);
  introduce(contact_.rank, wire::decode<Welcome>(welcome.answer()));
}

Reply Pool::call(const Request &request) {
  Loan loan(*this);
  if (!Patience::has_duties() || !waits_for_other_ranks(request)) return loan->call(request);
  try {
    return loan->call(request, await_answer);
  } catch (const Exception &failure) {
    // This connection is spent, and a rank whose last one closes has left its subgroups.
    if (failure.code() == MUSTER_ERR_INTERRUPTED) catch_error([this] { const Loan spare(*this); });
    throw;
  }
}

void Pool::put(GroupId group, const wire::Entry &entry) {
  const size_t size = entry.space.size() + entry.key.size() + entry.value.size();
  const bool confirm = (unconfirmed_ += size) >= kUnconfirmedBytes;
  const Put put{group, stamp_of(Clock::now()), confirm, entry};
  if (!confirm) return Loan(*this)->send(put);
  call(put);
  unconfirmed_ = 0;
}

}  // namespace muster::client
