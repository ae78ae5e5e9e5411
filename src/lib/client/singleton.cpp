#include "lib/client/singleton.hpp"

#include "lib/client/progress.hpp"
#include "util/timeouts.hpp"

namespace muster::client {

using namespace wire::local;

SingletonBackend::SingletonBackend() {
  set_identity(0, {kVersions.newest, "solo", 1, 0, 1, RankSet::below(1), "127.0.0.1", {}});
}

SingletonBackend::State &SingletonBackend::state() {
  static State *state = new State;
  if (state->owner.is_inherited()) state = copy_for_child(*state);
  return *state;
}

// The parent's table is shared memory, which the child must not write to.
SingletonBackend::State *SingletonBackend::copy_for_child(const State &parents) {
  auto copy = std::make_unique<State>();
  copy->published = parents.published;
  if (const auto world = parents.groups.find(kWorld); world != parents.groups.end()) {
    Keys &keys = copy->groups[kWorld];
    keys.staged = world->second.staged;
    keys.table.apply(world->second.table.records());
  }
  return copy.release();
}

void SingletonBackend::put(GroupId group, const wire::Entry &entry) {
  const std::lock_guard lock(fork_mutex());
  state().groups[group].staged[{Bytes(entry.space), Bytes(entry.key)}] = entry.value;
}

void SingletonBackend::fence(Keys &keys) {
  const auto staged = std::exchange(keys.staged, {});
  std::vector<table::Record> records;
  records.reserve(staged.size());
  for (const auto &[key, value] : staged) records.push_back({{key.first, key.second}, value});
  keys.table.apply(records);
}

void SingletonBackend::publish(const Publish &publish) {
  if (!state().published.emplace(publish.key, publish.value).second) {
    fail(MUSTER_ERR_EXISTS, "the key {} is already published", quote(publish.key));
  }
  state().publication.notify_all();
}

Bytes SingletonBackend::fetch(const Fetch &fetch, std::unique_lock<std::mutex> &lock) {
  const Time end = fetch.timeout_ms < 0 ? Time::max() : Clock::now() + Duration(fetch.timeout_ms);
  const auto is_there = [&] { return state().published.contains(fetch.key); };
  ProgressWait progress;
  while (!state().publication.wait_until(
      lock, std::min(end, Clock::now() + timeouts::kSingletonFetchPoll), is_there)) {
    if (Clock::now() >= end) {
      fail(MUSTER_ERR_TIMEOUT, "no rank has published the key {} in time", quote(fetch.key));
    }
    lock.unlock();
    progress.sleep({}, Duration::zero());
    lock.lock();
  }
  return state().published.find(fetch.key)->second;
}

Reply SingletonBackend::call(const Request &request) {
  std::unique_lock lock(fork_mutex());
  auto &groups = state().groups;
  Reply reply;
  Bytes &answer = reply.frame;
  std::visit(
      Overloaded{
          [&](const Fence &m) { fence(groups[m.group]); },
          [&](const OpenTable &m) { reply.attached = groups[m.group].table.open_read_only(); },
          [&](const Exchange &m) {
            if (!m.part.empty()) answer = wire::encode(wire::Part{0, m.part});
          },
          [&](const Split &m) {
            answer =
                wire::encode(m.color < 0 ? Membership() : Membership{++state().last_group, {0}});
          },
          [&](const Release &m) {
            if (m.group != kWorld) groups.erase(m.group);
          },
          [&](const Publish &m) { publish(m); },
          [&](const Fetch &m) { answer = fetch(m, lock); },
          [&](const Describe &) {
            answer = wire::encode(wire::Roster{{host_name(), RankSet::below(1), 0, 1}});
          },
          // An abort has no other rank to end, and the remaining requests need a second rank.
          [](const auto &) {},
      },
      request);
  return reply;
}

}  // namespace muster::client
