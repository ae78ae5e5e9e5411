// Books every allocation to the simulated host whose code makes it.
#pragma once

#include <algorithm>
#include <cstddef>

namespace muster::scale {

struct Account {
  void charge(size_t size) { peak = std::max(peak, live += size); }
  void refund(size_t size) { live -= size; }

  size_t live = 0;
  size_t peak = 0;
};

// For as long as it lives. Null is for the simulator's own memory. An account must outlast what is
// booked to it.
class Booking {
 public:
  explicit Booking(Account *account);
  Booking(const Booking &) = delete;
  Booking &operator=(const Booking &) = delete;
  ~Booking();

 private:
  Account *before_;
};

}  // namespace muster::scale
