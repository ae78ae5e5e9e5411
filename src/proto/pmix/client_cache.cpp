#include "proto/pmix/client_cache.hpp"

namespace muster::pmix {
namespace {

// The volume that a client takes in, in the time of one request.
constexpr uint64_t kRequestCost = 24;
// Enough for a rank's neighbours in a three-dimensional grid, and for one more rank.
constexpr uint64_t kRequestsAlwaysAnsweredAlone = 7;

}  // namespace

void ClientCache::add_unsent(Packer &out, Rank rank, const Store::Table &table, View except) {
  const auto later = has_until_.find(rank);
  const uint64_t has_until = later == has_until_.end() ? has_all_until_ : later->second;
  for (const auto &[key, entry] : table) {
    if (entry.added_at <= has_until) continue;
    sent_ += entry.volume();
    if (key != except) out.item().string(key).value(entry.value());
  }
}

// A client never asks again for a key that it has. So once ranks change their values, a value that
// is sent ahead could be out of date by the time that it is read.
bool ClientCache::is_worth_sending_all() const {
  const uint64_t unsent = store_.volume() + store_.undecoded_volume() - has_all_until_ - sent_;
  return requests_ > kRequestsAlwaysAnsweredAlone && requests_ * kRequestCost >= unsent &&
         !store_.has_rewrites();
}

void ClientCache::add_reply(Packer &out, Rank rank, View key, const JobData &job) {
  Packer values(out.encoding());
  job.add_location_if_unsent(values.item().proc({client_.nspace, rank}), rank);
  values.item().string(key).value(store_.find(rank, key)->value());
  add_unsent(values, rank, store_.table_of(rank), key);
  out.item().blob(values.take());
  has_until_[rank] = store_.volume();
  ++requests_;
  if (!is_worth_sending_all()) return;

  const auto &tables = store_.tables();
  // Decoding may have shown a rewrite.
  if (store_.has_rewrites()) return;
  for (const auto &[other, table] : tables) {
    if (other == client_.rank) continue;
    Packer more(out.encoding());
    const size_t start = more.item().proc({client_.nspace, other}).bytes().size();
    add_unsent(more, other, table);
    if (more.bytes().size() == start) continue;
    job.add_location_if_unsent(more, other);
    out.item().blob(more.bytes());
  }
  has_all_until_ = store_.volume();
  has_until_.clear();
  sent_ = 0;
  requests_ = 0;
}

void ClientCache::add_all_of(Packer &out, Rank rank) const {
  for (const auto &[key, entry] : store_.table_of(rank))
    out.item().string(key).value(entry.value());
}

}  // namespace muster::pmix
