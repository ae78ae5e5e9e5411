// The C API for handles and keys.
#include "lib/api/boundary.hpp"
#include "util/limits.hpp"
#include "util/log.hpp"

using namespace muster;
using namespace muster::api;

namespace {

View bytes_at(const void *data, size_t size, View name) {
  if (size == 0) return {};
  return {&need(static_cast<const char *>(data), name), size};
}

size_t length_of(const char *key) { return key == nullptr ? 0 : std::strlen(key); }

void copy_out(View found, View key, void *value, size_t capacity, size_t *size) {
  if (size != nullptr) *size = found.size();
  if (found.size() > capacity) {
    fail(MUSTER_ERR_TOO_SMALL, "the value of {} has {} bytes, but the buffer holds {}", quote(key),
         found.size(), capacity);
  }
  if (!found.empty()) found.copy(&need(static_cast<char *>(value), "the buffer"), found.size());
}

// For a rank that has nowhere to put its subgroup. The agents compute a split, and its round cannot
// carry a rank's error. So the rank takes part, to keep the other ranks from waiting, and leaves.
void split_and_leave(client::Group &parent, int color, int key) {
  log_if_fails("take part in a split despite a bad argument", [&] {
    wire::local::Membership membership = parent.split(color, key);
    if (!membership.members.empty())
      client::Group(parent.backend(), std::move(membership)).release();
  });
}

template <class Get>
int number_of(const muster_t *m, Get get) {
  return m == nullptr || m->owner.is_inherited() ? -1 : static_cast<int>(get(m->group));
}

}  // namespace

extern "C" {

const char *muster_strerror(int error) {
  static constexpr std::array kTexts{
      "success",
      "invalid argument",
      "key not found",
      "buffer too small",
      "key already published",
      "limit exceeded",
      "timed out",
      "ranks disagree about a collective call",
      "a rank, a node or the agent is gone",
      "not launched with muster",
      "incompatible versions",
      "malformed message",
      "system call failed",
      "out of memory",
      "not supported",
      "NCCL is missing or failed",
      "interrupted",
      "CUDA failed",
  };
  const auto index = static_cast<size_t>(error);
  return index < kTexts.size() ? kTexts.at(index) : "unknown error";
}

const char *muster_last_error(void) { return last_error().c_str(); }
const char *muster_version(void) { return MUSTER_VERSION; }

int muster_set_interrupt_check(int (*check)(void *context), void *context) {
  return guarded([&] { client::set_interrupt_check(check, context); });
}

int muster_init(muster_t **m) {
  return guarded([&] {
    need(m, "the pointer for the handle") = nullptr;
    *m = new muster_handle(client::Backend::open());
  });
}

int muster_finalize(muster_t *m) {
  if (m == nullptr) return MUSTER_OK;
  return guarded([&] {
    const std::unique_ptr<muster_handle> owned(&handle_of(m));
    owned->group.release();
  });
}

int muster_abort(muster_t *m, int exit_code, const char *message) {
  return guarded([&] {
    const View text = message == nullptr ? "" : message;
    group_of(m).backend()->call(wire::local::Abort{exit_code, text.substr(0, limits::kKey)});
  });
}

int muster_rank(const muster_t *m) { return number_of(m, std::mem_fn(&client::Group::rank)); }
int muster_size(const muster_t *m) { return number_of(m, std::mem_fn(&client::Group::size)); }

int muster_local_rank(const muster_t *m) {
  return number_of(m, std::mem_fn(&client::Group::local_rank));
}

int muster_local_size(const muster_t *m) {
  return number_of(m, std::mem_fn(&client::Group::local_size));
}

int muster_node(const muster_t *m) {
  return number_of(m, [](auto &group) { return group.backend()->welcome().node; });
}

int muster_node_count(const muster_t *m) {
  return number_of(m, [](auto &group) { return group.backend()->welcome().node_count; });
}

int muster_split(muster_t *m, int color, int key, muster_t **group) {
  return guarded([&] {
    if (group == nullptr && m != nullptr) split_and_leave(group_of(m), color, key);
    need(group, "the pointer for the subgroup") = nullptr;
    wire::local::Membership membership = group_of(m).split(color, key);
    if (membership.members.empty()) return;
    *group = new muster_handle(m->group.backend(), std::move(membership));
  });
}

int muster_put_bytes(muster_t *m, const void *key, size_t key_size, const void *value,
                     size_t size) {
  return guarded([&] {
    group_of(m).put({{}, bytes_at(key, key_size, "the key")}, bytes_at(value, size, "the value"));
  });
}

int muster_fence(muster_t *m) {
  return guarded([&] { group_of(m).fence(); });
}

int muster_get_bytes(muster_t *m, const void *key, size_t key_size, void *value, size_t capacity,
                     size_t *size) {
  return guarded([&] {
    if (size != nullptr) *size = 0;
    const View name = bytes_at(key, key_size, "the key");
    group_of(m).get({{}, name}, [&](View found) { copy_out(found, name, value, capacity, size); });
  });
}

int muster_publish_bytes(muster_t *m, const void *key, size_t key_size, const void *value,
                         size_t size) {
  return guarded([&] {
    group_of(m).publish(bytes_at(key, key_size, "the key"), bytes_at(value, size, "the value"));
  });
}

int muster_fetch_bytes(muster_t *m, const void *key, size_t key_size, void *value, size_t capacity,
                       size_t *size, int timeout_ms) {
  return guarded([&] {
    if (size != nullptr) *size = 0;
    const View name = bytes_at(key, key_size, "the key");
    copy_out(group_of(m).fetch(name, timeout_ms).answer(), name, value, capacity, size);
  });
}

int muster_put(muster_t *m, const char *key, const void *value, size_t size) {
  return muster_put_bytes(m, key, length_of(key), value, size);
}

int muster_get(muster_t *m, const char *key, void *value, size_t capacity, size_t *size) {
  return muster_get_bytes(m, key, length_of(key), value, capacity, size);
}

int muster_publish(muster_t *m, const char *key, const void *value, size_t size) {
  return muster_publish_bytes(m, key, length_of(key), value, size);
}

int muster_fetch(muster_t *m, const char *key, void *value, size_t capacity, size_t *size) {
  return muster_fetch_bytes(m, key, length_of(key), value, capacity, size, MUSTER_FOREVER);
}

int muster_peer_addresses(muster_t *m, int *listener, muster_address_t *all) {
  return guarded([&] {
    if (listener != nullptr) *listener = -1;
    group_of(m).check_arguments(wire::Operation::peer_addresses, [&] {
      need(listener, "the pointer for the listener");
      need(all, "the buffer");
    });
    muster_address_t *next = all;
    client::Group::Peers peers = group_of(m).listen(wire::Operation::peer_addresses);
    for (const Address &address : peers.addresses) {
      *next = {{}, address.port};
      address.host.copy(next->host, sizeof next->host - 1);
      ++next;
    }
    *listener = peers.listener.release();
  });
}

}  // extern "C"
