#include "kvs/hub_publish.hpp"

namespace muster::core {
namespace {

using namespace wire::step;

// Includes about what the heap spends on an entry.
size_t weight(View key, View value) { return 128 + key.size() + value.size(); }

std::string shown(View shelved_key) {
  return quote(shelved_key.substr(shelved_key.empty() ? 0 : 1));
}

}  // namespace

bool Board::add(Values &values, View key, View value) {
  if (values.contains(key)) return false;
  if (bytes_ + weight(key, value) > limit_) {
    fail(MUSTER_ERR_LIMIT, "the step has published {} bytes, and the limit is {}", bytes_, limit_);
  }
  values.emplace(key, value);
  bytes_ += weight(key, value);
  return true;
}

void Board::publish(View key, View value) {
  if (!add(published_, key, value)) {
    fail(MUSTER_ERR_EXISTS, "the key {} is already published", shown(key));
  }
  if (const auto wanting = wanted_.extract(Bytes(key))) {
    outside_.multicast(wanting.mapped(), Found{key, value});
  }
}

void Board::publish_name(View name, View value) {
  if (!add(names_, name, value)) {
    fail(MUSTER_ERR_EXISTS, "the name {} is already published", quote(name));
  }
  if (const auto askers = awaited_names_.extract(Bytes(name))) {
    for (const auto &[node, id] : askers.mapped()) outside_.send(node, Answer{id, {}, value});
  }
}

void Board::receive(NodeId from, const Want &want) {
  if (const auto entry = published_.find(want.key); entry != published_.end()) {
    outside_.send(from, Found{want.key, entry->second});
  } else {
    wanted_[Bytes(want.key)].push_back(from);
  }
}

void Board::receive(NodeId from, const Ask &ask) {
  if (ask.verb == Verb::await_name && !names_.contains(ask.key)) {
    awaited_names_[Bytes(ask.key)].emplace_back(from, ask.id);
    return;
  }
  const Fault fault = attempt([&] { outside_.send(from, Answer{ask.id, {}, answer(ask)}); });
  if (fault) outside_.send(from, Answer{ask.id, fault, {}});
}

View Board::answer(const Ask &ask) {
  switch (ask.verb) {
    case Verb::publish:
      publish(ask.key, ask.value);
      return {};
    case Verb::peek:
      if (const auto entry = published_.find(ask.key); entry != published_.end()) {
        return entry->second;
      }
      fail(MUSTER_ERR_TIMEOUT, "no rank has published the key {} in time", shown(ask.key));
    case Verb::publish_name:
      publish_name(ask.key, ask.value);
      return {};
    case Verb::pmix_modex:
    case Verb::status:
      break;
    case Verb::await_name:
    case Verb::lookup_name:
    case Verb::unpublish_name: {
      const auto name = names_.find(ask.key);
      if (name == names_.end()) {
        fail(MUSTER_ERR_NOT_FOUND, "the name {} is not published", quote(ask.key));
      }
      if (ask.verb != Verb::unpublish_name) return name->second;
      bytes_ -= weight(name->first, name->second);
      names_.erase(name);
      return {};
    }
  }
  fail(MUSTER_ERR_VERSION, "the hub, of muster {}, does not know that request", MUSTER_VERSION);
}

}  // namespace muster::core
