// What ranks do in a FakeStep.
#pragma once

#include "tests/unit/fake_step.hpp"

namespace muster::test {

// How calls have ended, in that order: each as its value, or else as its error.
using Endings = std::vector<std::string>;

inline std::string ending(const Error &error, View value = "ok") {
  return error ? str_format("{}: {}", error.code, error.message) : std::string(value);
}

inline void put(FakeStep &step, Rank rank, View key, View value, GroupId group = kWorld) {
  step.node_of(rank).put(group, rank, {{"", key}, value});
}

inline std::optional<View> get(FakeStep &step, Rank rank, View key, GroupId group = kWorld) {
  return step.node_of(rank).store().table(group).table().find({"", key});
}

inline void fence(FakeStep &step, Rank rank, Endings &endings, GroupId group = kWorld) {
  step.node_of(rank).fence(group, rank,
                           [&endings](const Error &error) { endings.push_back(ending(error)); });
}

inline kvs::PublishCache::Done record_in(Endings &endings) {
  return [&endings](const Error &error, const SharedBytes &value) {
    endings.push_back(error ? ending(error) : *value);
  };
}

inline Bytes the_key() { return health::prefixed(health::KeySpace::user, "key"); }

inline void publish(FakeStep &step, Rank rank, View value, Endings &endings) {
  step.node_of(rank).publish_cache().publish(rank, the_key(), value, record_in(endings));
}

inline kvs::PublishCache::FetchId fetch(FakeStep &step, Rank rank, Endings &endings,
                                        std::optional<Duration> timeout = std::nullopt) {
  return step.node_of(rank).publish_cache().fetch(rank, the_key(), timeout, record_in(endings));
}

}  // namespace muster::test
