// libmuster for C++20, header-only: handles free themselves and failures throw muster::Error.
// muster.h says what each call means.
#ifndef MUSTER_MUSTER_HPP
#define MUSTER_MUSTER_HPP

#include <muster/muster.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace muster {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  explicit Error(int code) : std::runtime_error(muster_last_error()), code_(code) {}

  // One of MUSTER_ERR_*.
  int code() const noexcept { return code_; }

 private:
  int code_;
};

// Turns the result of a C call into an exception.
inline void check(int code) {
  if (code != MUSTER_OK) throw Error(code);
}

template <class T>
constexpr muster_type_t type_of() {
  static_assert(std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8);
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? MUSTER_FLOAT32 : MUSTER_FLOAT64;
  constexpr bool is_signed = std::is_signed_v<T>;
  if (sizeof(T) == 1) return is_signed ? MUSTER_INT8 : MUSTER_UINT8;
  if (sizeof(T) == 2) return is_signed ? MUSTER_INT16 : MUSTER_UINT16;
  if (sizeof(T) == 4) return is_signed ? MUSTER_INT32 : MUSTER_UINT32;
  return is_signed ? MUSTER_INT64 : MUSTER_UINT64;
}

// This rank's listening socket, and where every rank of the group listens.
class Peers {
 public:
  Peers(int listener, std::vector<muster_address_t> addresses) noexcept
      : listener_(listener), addresses_(std::move(addresses)) {}
  Peers(Peers &&other) noexcept
      : listener_(std::exchange(other.listener_, -1)), addresses_(std::move(other.addresses_)) {}
  Peers &operator=(Peers other) noexcept {
    std::swap(listener_, other.listener_);
    std::swap(addresses_, other.addresses_);
    return *this;
  }
  ~Peers() {
    if (listener_ >= 0) ::close(listener_);
  }

  int listener() const noexcept { return listener_; }
  const std::vector<muster_address_t> &addresses() const noexcept { return addresses_; }

 private:
  int listener_;
  std::vector<muster_address_t> addresses_;
};

// The world, or a subgroup of it.
class Group {
 public:
  static Group world() {
    muster_t *handle = nullptr;
    check(muster_init(&handle));
    return Group(handle);
  }

  // For the C calls, such as muster_nccl_unique_id(). The group still owns it.
  muster_t *handle() const noexcept { return handle_.get(); }

  int rank() const noexcept { return muster_rank(handle()); }
  int size() const noexcept { return muster_size(handle()); }
  int local_rank() const noexcept { return muster_local_rank(handle()); }
  int local_size() const noexcept { return muster_local_size(handle()); }
  int node() const noexcept { return muster_node(handle()); }
  int node_count() const noexcept { return muster_node_count(handle()); }

  // Nothing for a negative colour.
  std::optional<Group> split(int color, int key = 0) const {
    muster_t *group = nullptr;
    check(muster_split(handle(), color, key, &group));
    if (group == nullptr) return std::nullopt;
    return Group(group);
  }

  void abort(int exit_code, const std::string &message) const {
    check(muster_abort(handle(), exit_code, message.c_str()));
  }

  void put(std::string_view key, std::string_view value) const {
    check(muster_put_bytes(handle(), key.data(), key.size(), value.data(), value.size()));
  }

  void fence() const { check(muster_fence(handle())); }

  // Nothing if the key is absent.
  std::optional<std::string> get(std::string_view key) const {
    return read(MUSTER_ERR_NOT_FOUND, [&](void *value, size_t capacity, size_t *size) {
      return muster_get_bytes(handle(), key.data(), key.size(), value, capacity, size);
    });
  }

  void publish(std::string_view key, std::string_view value) const {
    check(muster_publish_bytes(handle(), key.data(), key.size(), value.data(), value.size()));
  }

  std::string fetch(std::string_view key) const {
    return fetch_within(key, MUSTER_FOREVER).value();
  }

  // Nothing if the key is still unpublished after `timeout`.
  std::optional<std::string> fetch(std::string_view key, std::chrono::milliseconds timeout) const {
    const auto ms = std::clamp<long long>(timeout.count(), 0, std::numeric_limits<int>::max());
    return fetch_within(key, static_cast<int>(ms));
  }

  template <class T>
  std::vector<T> allgather(const T &mine) const {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> all(static_cast<size_t>(size()));
    check(muster_allgather(handle(), &mine, sizeof mine, all.data()));
    return all;
  }

  template <class T>
  T broadcast(T value, int root = 0) const {
    static_assert(std::is_trivially_copyable_v<T>);
    check(muster_broadcast(handle(), &value, sizeof value, root));
    return value;
  }

  Peers peer_addresses() const {
    std::vector<muster_address_t> addresses(static_cast<size_t>(size()));
    int listener = -1;
    check(muster_peer_addresses(handle(), &listener, addresses.data()));
    return {listener, std::move(addresses)};
  }

  // In place, on a vector, an array or a span of numbers.
  template <class Numbers>
  void allreduce(Numbers &&numbers, muster_op_t op = MUSTER_SUM) const {
    auto *data = std::data(numbers);
    const muster_type_t type = type_of<std::remove_pointer_t<decltype(data)>>();
    check(muster_allreduce(handle(), data, data, std::size(numbers), type, op));
  }

 private:
  struct Finalize {
    void operator()(muster_t *handle) const noexcept { muster_finalize(handle); }
  };

  explicit Group(muster_t *handle) : handle_(handle) {}

  // Grows the buffer until the value fits: another thread's fence may replace it meanwhile.
  template <class Copy>
  static std::optional<std::string> read(int absent, Copy copy) {
    std::string value(256, '\0');
    for (;;) {
      size_t size = 0;
      const int code = copy(value.data(), value.size(), &size);
      if (code == absent) return std::nullopt;
      if (code != MUSTER_ERR_TOO_SMALL) check(code);
      value.resize(size);
      if (code == MUSTER_OK) return value;
    }
  }

  std::optional<std::string> fetch_within(std::string_view key, int ms) const {
    return read(MUSTER_ERR_TIMEOUT, [&](void *value, size_t capacity, size_t *size) {
      return muster_fetch_bytes(handle(), key.data(), key.size(), value, capacity, size, ms);
    });
  }

  std::unique_ptr<muster_t, Finalize> handle_;
};

}  // namespace v1
}  // namespace muster

#endif
