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

namespace detail {

inline int timeout_ms(std::chrono::milliseconds timeout) {
  return static_cast<int>(
      std::clamp<long long>(timeout.count(), 0, std::numeric_limits<int>::max()));
}

template <class Items>
using Item = std::remove_pointer_t<decltype(std::data(std::declval<Items &>()))>;

template <class Items>
size_t bytes_in(const Items &items) {
  static_assert(std::is_trivially_copyable_v<Item<Items>>);
  return std::size(items) * sizeof(Item<Items>);
}

}  // namespace detail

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

// A send or recv in progress. Destroying an unfinished request cancels it.
class Request {
 public:
  explicit Request(muster_request_t *request) noexcept : request_(request) {}

  // Waits for the request, and returns the message's size in bytes.
  size_t wait() const {
    size_t size = 0;
    check(muster_wait(request_.get(), MUSTER_FOREVER, &size));
    return size;
  }

  // The same, but returns nullopt if the request is unfinished after `timeout`.
  std::optional<size_t> wait(std::chrono::milliseconds timeout) const {
    size_t size = 0;
    const int code = muster_wait(request_.get(), detail::timeout_ms(timeout), &size);
    if (code == MUSTER_ERR_TIMEOUT) return std::nullopt;
    check(code);
    return size;
  }

 private:
  struct Free {
    void operator()(muster_request_t *request) const noexcept { muster_request_free(request); }
  };

  std::unique_ptr<muster_request_t, Free> request_;
};

// The world, or a subgroup of it. Where a call takes `Items`, that is a vector, an array, a string
// or a span.
class Group {
 public:
  static Group world() {
    muster_t *handle = nullptr;
    check(muster_init(&handle));
    return Group(handle);
  }

  // The handle, for C calls such as muster_nccl_unique_id(). The group keeps ownership.
  muster_t *handle() const noexcept { return handle_.get(); }

  int rank() const noexcept { return muster_rank(handle()); }
  int size() const noexcept { return muster_size(handle()); }
  int local_rank() const noexcept { return muster_local_rank(handle()); }
  int local_size() const noexcept { return muster_local_size(handle()); }
  int node() const noexcept { return muster_node(handle()); }
  int node_count() const noexcept { return muster_node_count(handle()); }

  // Returns nullopt if `color` is negative.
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

  // Returns nullopt if the key is absent.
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

  // Returns nullopt if the key is still unpublished after `timeout`.
  std::optional<std::string> fetch(std::string_view key, std::chrono::milliseconds timeout) const {
    return fetch_within(key, detail::timeout_ms(timeout));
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

  void barrier() const { check(muster_barrier(handle())); }

  void set_algorithm(muster_algorithm_t algorithm) const {
    check(muster_set_algorithm(handle(), algorithm));
  }

  // The reductions work in place.
  template <class Items>
  void allreduce(Items &&numbers, muster_op_t op = MUSTER_SUM) const {
    auto *data = std::data(numbers);
    const muster_type_t type = type_of<detail::Item<Items>>();
    check(muster_allreduce(handle(), data, data, std::size(numbers), type, op));
  }

  // `combine` takes two items and returns one. It must not throw.
  template <class Items, class Combine>
  void allreduce_with(Items &&items, Combine combine) const {
    using T = detail::Item<Items>;
    static_assert(std::is_trivially_copyable_v<T>);
    const auto each = [](void *total, const void *more, size_t count, void *context) noexcept {
      T *totals = static_cast<T *>(total);
      std::transform(totals, totals + count, static_cast<const T *>(more), totals,
                     *static_cast<Combine *>(context));
    };
    T *data = std::data(items);
    check(muster_allreduce_with(handle(), data, data, std::size(items), sizeof(T), each, &combine));
  }

  template <class Items>
  void reduce(Items &&numbers, muster_op_t op = MUSTER_SUM, int root = 0) const {
    auto *data = std::data(numbers);
    const muster_type_t type = type_of<detail::Item<Items>>();
    check(muster_reduce(handle(), data, data, std::size(numbers), type, op, root));
  }

  template <class Items>
  void send(const Items &items, int to, int tag = 0) const {
    check(muster_send(handle(), std::data(items), detail::bytes_in(items), to, tag));
  }

  // Returns the message's size in bytes.
  template <class Items>
  size_t recv_into(Items &&items, int from, int tag = 0) const {
    size_t size = 0;
    check(muster_recv(handle(), std::data(items), detail::bytes_in(items), from, tag, &size));
    return size;
  }

  // Receives a message of any size.
  std::string recv(int from, int tag = 0) const {
    const auto copy = [&](void *buffer, size_t capacity, size_t *size) {
      return muster_recv(handle(), buffer, capacity, from, tag, size);
    };
    return read(MUSTER_ERR_NOT_FOUND, copy).value();
  }

  // The items must outlive the request.
  template <class Items>
  [[nodiscard]] Request isend(Items &items, int to, int tag = 0) const {
    muster_request_t *request = nullptr;
    check(muster_isend(handle(), std::data(items), detail::bytes_in(items), to, tag, &request));
    return Request(request);
  }

  template <class Items>
  [[nodiscard]] Request irecv(Items &items, int from, int tag = 0) const {
    muster_request_t *request = nullptr;
    check(muster_irecv(handle(), std::data(items), detail::bytes_in(items), from, tag, &request));
    return Request(request);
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
