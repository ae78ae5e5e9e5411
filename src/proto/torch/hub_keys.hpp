// The contents of PyTorch's store, with the meaning that torch's own server gives each operation.
#pragma once

#include <functional>
#include <list>
#include <map>

#include "proto/torch/messages.hpp"
#include "util/limits.hpp"

namespace muster::torch {

class Keys : NonCopyable {
 public:
  struct Events {
    // A key has changed in a way that the nodes' caches must be told of.
    std::function<void(Entry, bool is_invalidation)> on_update;
    // A key has been written, which may complete a wait.
    std::function<void(View key)> on_write;
  };

  explicit Keys(Events events, size_t limit = limits::kStore)
      : events_(std::move(events)), limit_(limit) {}

  // Executes any action that does not wait. Throws if torch's server would close the connection, or
  // if the store is full.
  void execute(const HubRequest &request, HubReply &reply);

  bool has(View key) const;
  // Whether a blocked wait for `key` may complete. Each item of a queue wakes only one waiter,
  // since that waiter will pop the item.
  bool claim(View key);
  // The key's value as add() reads it: 0 if the key is absent, and nothing if the value is no
  // number.
  std::optional<int64_t> number_at(View key) const;
  int64_t add(View key, int64_t more);

  std::vector<Entry> entries() const;
  // Causes no events.
  void clear();

 private:
  struct Slot {
    std::optional<Bytes> value;
    bool is_cached = false;
    std::optional<std::list<Bytes>> queue;
    size_t claimed = 0;
  };

  static Entry entry_of(View key, const Slot &slot);
  const Bytes *value_at(View key) const;
  size_t length_at(View key) const;
  Slot &make_room(View key, size_t more, size_t freed);
  void write(View key, View value, bool may_cache);
  void append(View key, View more);
  Bytes compare_set(View key, View expected, View desired);
  bool erase(View key);
  void push(View key, View value);
  Bytes pop(View key);
  std::vector<Bytes> get(const std::vector<View> &keys) const;

  Events events_;
  size_t limit_;
  size_t bytes_ = 0;
  size_t value_count_ = 0;
  std::map<Bytes, Slot, std::less<>> slots_;
};

}  // namespace muster::torch
