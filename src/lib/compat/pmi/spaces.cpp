#include "lib/compat/pmi/spaces.hpp"

#include <cstdlib>

namespace muster::compat {

Spaces::Spaces(World &world)
    : world_(world), puts_replace_(std::getenv("SLURM_PMI_KVS_DUP_KEYS") != nullptr) {
  if (puts_replace_) return;
  world_.group().table().read([&](const table::Table &table) {
    for (size_t slot = 0; slot < table.slot_count(); ++slot) {
      if (const auto record = table.at(slot)) {
        inherited_.emplace(Name(record->key.space, record->key.name), record->value);
      }
    }
  });
}

// A key space that another rank made is recognized only by its name: create() appends a dot to the
// step's name, and the agent's PMI-1 server appends a dash.
bool Spaces::is_of_this_step(View name) const {
  if (!name.starts_with(world_.step())) return false;
  const View rest = name.substr(world_.step().size());
  return rest.empty() || rest.front() == '.' || rest.front() == '-';
}

// An earlier program in this task may have left keys under the first few names.
std::string Spaces::create() {
  const std::lock_guard lock(mutex_);
  for (;;) {
    std::string name = str_format("{}.{}.{}", world_.step(), world_.rank(), created_++);
    const bool used = world_.group().table().read(
        [&](const table::Table &table) { return table.next_in(name, 0).record.has_value(); });
    if (!used && !destroyed_.contains(name)) return name;
  }
}

// The step's own space is shared with libmuster and MPI, so it is only hidden from this program.
void Spaces::destroy(View name) {
  require(is_of_this_step(name), kBadArgument);
  const View space = space_named(name);
  const std::lock_guard lock(mutex_);
  if (!space.empty()) world_.group().backend()->put(kWorld, {space, {}, {}});
  destroyed_.emplace(name);
  unvisited_.erase(Bytes(name));
  std::erase_if(own_, [&](const auto &put) { return put.first.first == space; });
}

bool Spaces::is_taken(table::Key key) {
  const auto left = inherited_.find(NameView(key.space, key.name));
  return world_.group().table().read([&](const table::Table &table) {
    const std::optional<View> value = table.find(key);
    return value && (left == inherited_.end() || left->second != *value);
  });
}

void Spaces::put(View name, View key, View value) {
  const View space = space_named(name);
  const std::lock_guard lock(mutex_);
  require(is_of_this_step(name) && !destroyed_.contains(name), kBadSpace);
  if (!puts_replace_ && own_.contains(NameView(space, key))) return;
  if (puts_replace_ || !is_taken({space, key})) world_.group().put({space, key}, value);
  own_[Name(space, key)] = {Bytes(value), barriers_};
}

// Other threads keep running while this one waits, and their puts may be too late for this fence.
void Spaces::barrier() {
  std::unique_lock lock(mutex_);
  const uint64_t begun = ++barriers_;
  lock.unlock();
  world_.group().fence();
  if (!puts_replace_) return;
  lock.lock();
  std::erase_if(own_, [&](const auto &put) { return put.second.barriers < begun; });
}

Code Spaces::get(View name, View key, Buffer value) {
  const View space = space_named(name);
  const auto deliver = [&](View found) { return copy_out(found, value.data, value.capacity); };
  {
    const std::lock_guard lock(mutex_);
    if (name.empty() || destroyed_.contains(name)) return kBadSpace;
    const auto put = own_.find(NameView(space, key));
    if (put != own_.end()) return deliver(put->second.value);
  }
  return world_.get({space, key}, is_of_this_step(name) ? kBadKey : kBadSpace, deliver);
}

// Returns a copy of the keys, because a barrier may move the table while the program iterates.
Spaces::Listing Spaces::list(View space) {
  Listing listing;
  world_.group().table().read([&](const table::Table &table) {
    for (auto at = table.next_in(space, 0); at.record; at = table.next_in(space, at.slot + 1)) {
      const table::Record &record = *at.record;
      if (is_text(record.key.name) && is_text(record.value)) {
        listing.emplace(record.key.name, record.value);
      }
    }
  });
  for (const auto &[name, put] : own_) {
    if (name.first == space) listing[name.second] = put.value;
  }
  return listing;
}

void Spaces::next(View name, bool restart, Buffer key, Buffer value) {
  const std::lock_guard lock(mutex_);
  require(!name.empty() && !destroyed_.contains(name), kBadSpace);
  if (restart || !unvisited_.contains(Bytes(name))) {
    Listing listing = list(space_named(name));
    require(is_of_this_step(name) || !listing.empty(), kBadSpace);
    unvisited_[Bytes(name)] = std::move(listing);
  }
  Listing &rest = unvisited_[Bytes(name)];
  const NameView entry = rest.empty() ? NameView() : NameView(*rest.begin());
  // If a buffer is too small, the next call returns the same entry, so that the program can retry.
  require(fits(entry.first, key.capacity), kBadKeyLength);
  require(copy_out(entry.second, value.data, value.capacity) == kSuccess, kBadValueLength);
  require(copy_out(entry.first, key.data, key.capacity) == kSuccess, kBadKeyLength);
  if (!rest.empty()) rest.erase(rest.begin());
}

}  // namespace muster::compat
