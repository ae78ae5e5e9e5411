#include "tests/scale/heap.hpp"

#include <cstdlib>
#include <new>
#include <utility>

namespace muster::scale {
namespace {

Account *current = nullptr;

// As large as malloc's own, and so booked along with the block.
struct alignas(std::max_align_t) Header {
  Account *account;
  size_t size;
};

}  // namespace

Booking::Booking(Account *account) : before_(std::exchange(current, account)) {}
Booking::~Booking() { current = before_; }

}  // namespace muster::scale

using namespace muster::scale;

void *operator new(size_t size) {
  auto *header = static_cast<Header *>(std::malloc(sizeof(Header) + size));
  if (header == nullptr) throw std::bad_alloc();
  *header = {current, sizeof(Header) + size};
  if (current != nullptr) current->charge(header->size);
  return header + 1;
}

void operator delete(void *block) noexcept {
  if (block == nullptr) return;
  Header *header = static_cast<Header *>(block) - 1;
  if (header->account != nullptr) header->account->refund(header->size);
  std::free(header);
}

void operator delete(void *block, size_t /*size*/) noexcept { operator delete(block); }
