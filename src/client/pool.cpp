#include "client/pool.hpp"

namespace muster::client {

using namespace wire::local;

class Pool::Loan : muster::Pinned {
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

Reply Pool::call(const Request &request) { return Loan(*this)->call(request); }

void Pool::put(GroupId group, const wire::Entry &entry) {
  const size_t size = entry.space.size() + entry.key.size() + entry.value.size();
  const bool confirm = (unconfirmed_ += size) >= kUnconfirmedBytes;
  const Put put{group, stamp_of(Clock::now()), confirm, entry};
  if (!confirm) return Loan(*this)->send(put);
  call(put);
  unconfirmed_ = 0;
}

}  // namespace muster::client
