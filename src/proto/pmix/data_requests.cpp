#include "proto/pmix/data_requests.hpp"

namespace muster::pmix {
namespace {

Error not_found(View key) { return {MUSTER_ERR_NOT_FOUND, "there is no key " + quote(key)}; }

}  // namespace

void DataRequests::commit(Tag tag, Unpacker &in) {
  client_.trace("commit");
  // The only reader of a world of one is the client itself, which has its own values.
  if (!is_shared_) held_ = in.rest();
  if (is_shared_) store(in);
  client_.reply(tag);
  if (is_shared_) client_.service().modex().committed(client_.rank());
}

void DataRequests::share_with_other_worlds() {
  if (std::exchange(is_shared_, true)) return;
  Unpacker in(held_, client_.greeting().encoding);
  store(in);
  client_.service().modex().committed(client_.rank());
}

void DataRequests::store(Unpacker &in) {
  constexpr int64_t kLocalScope = 1;
  constexpr int64_t kRemoteScope = 2;
  while (!in.done()) {
    const int64_t scope = in.item().number(Type::scope);
    in.item().number(Type::byte);
    for (Unpacker values(in.blob(), in.encoding()); !values.done();) {
      const View key = values.item().key();
      const Value value = values.value();
      if (scope != kRemoteScope) {
        store_.commit(client_.rank(), client_.program, Store::Scope::local, key, value);
      }
      if (scope != kLocalScope) {
        store_.commit(client_.rank(), client_.program, Store::Scope::remote, key, value);
      }
    }
  }
}

void DataRequests::get(Tag tag, Unpacker &in) {
  const View nspace = in.item().key();
  const auto rank = static_cast<Rank>(in.item().number(Type::rank));
  const Directives directives = in.directives();
  // Clients before release 3.2 send no key, and want all of the rank's values.
  const View key = in.done() ? View() : in.item().key();
  client_.trace("get", key);
  if (nspace != client_.service().nspace()) return client_.reply(tag, not_found(key));

  const bool is_reserved = key.starts_with("pmix");
  if (is_reserved && reply_with_reserved_key(tag, rank, key, directives)) return;
  if (rank == kUndefinedRank &&
      (directives.is_set("pmix.node.info") || directives.is_set("pmix.app.info")))
    return reply_with_arrays(tag);
  if (rank == kUndefinedRank) return get_from_any_rank(tag, key);
  if (rank >= client_.node().identity().size || client_.service().has_separate_worlds()) {
    return client_.reply(tag, not_found(key));
  }
  const bool is_cached =
      store_.find(rank, key) != nullptr && !directives.is_set("pmix.get.refresh");
  if (is_cached || is_reserved || rank == client_.rank() || directives.is_set("pmix.immediate")) {
    return reply_from_store(tag, rank, key);
  }
  fetch(tag, rank, key, directives.timeout(),
        [this, tag, rank, key = std::string(key)] { reply_from_store(tag, rank, key); });
}

bool DataRequests::reply_with_reserved_key(Tag tag, Rank rank, View key,
                                           const Directives &directives) {
  const JobData &job = client_.service().job_data();
  const bool is_of_rank = rank < client_.node().identity().size;
  Packer values = client_.packer();
  values.item().proc(client_.proc(rank));
  if (!(is_of_rank && job.add_rank_key(values, rank, key)) &&
      !job.add_job_key(values, key, directives)) {
    return false;
  }
  client_.reply(tag, {}, client_.packer().item().blob(values.bytes()).bytes());
  return true;
}

// Before release 4.2, a reader of the shared store drops the nodes' and applications' keys that it
// is sent at init, and asks for them like this.
void DataRequests::reply_with_arrays(Tag tag) {
  const JobData &job = client_.service().job_data();
  Packer values = client_.packer();
  job.add_arrays(values.item().proc(client_.proc(kWildcardRank)));
  client_.reply(tag, {}, client_.packer().item().blob(values.bytes()).bytes());
}

// The PMI libraries that are built on PMIx ask for a key without saying whose it is. The client
// then searches as many ranks as its own table says that the job has. If that finds nothing,
// libpmix 4.2.2 searches the shared store, and deadlocks.
void DataRequests::get_from_any_rank(Tag tag, View key) {
  Packer size = client_.packer();
  client_.service().job_data().add_size(size.item().proc(client_.proc(kWildcardRank)));
  Packer out = client_.packer();
  const size_t empty = out.item().blob(size.bytes()).bytes().size();
  for (const auto &[rank, table] : store_.tables()) {
    if (!key.empty() && !table.contains(key)) continue;
    add_values(out, rank, key);
    if (!key.empty()) break;
  }
  client_.reply(tag, out.bytes().size() == empty ? not_found(key) : Error(), out.bytes());
}

void DataRequests::reply_from_store(Tag tag, Rank rank, View key) {
  if (!key.empty() && store_.find(rank, key) == nullptr) return client_.reply(tag, not_found(key));
  Packer out = client_.packer();
  add_values(out, rank, key);
  client_.reply(tag, {}, out.bytes());
}

// Without a key, all of the rank's.
void DataRequests::add_values(Packer &out, Rank rank, View key) {
  const JobData &job = client_.service().job_data();
  if (!key.empty() && !client_.greeting().reads_shared_store) {
    return cache_.add_reply(out, rank, key, job);
  }
  Packer values = client_.packer();
  values.item().proc(client_.proc(rank));
  if (key.empty()) {
    job.add_rank_key(values, rank, key);
    cache_.add_all_of(values, rank);
  } else {
    values.item().string(key).value(store_.find(rank, key)->value());
  }
  out.item().blob(values.bytes());
}

void DataRequests::fetch(Tag tag, Rank rank, View key, std::optional<Duration> timeout,
                         std::function<void()> then) {
  client_.service().modex().fetch(
      client_.rank(), rank, key, timeout,
      client_.while_connected([this, tag, then = std::move(then)](const Error &error) {
        if (client_.is_open(tag)) error ? client_.reply(tag, error) : then();
      }));
  if (timeout) return;
  client_.report_wait(tag, {str_format("PMIx get from rank {}", rank), RankSet::of({&rank, 1})});
}

// Clients before release 5.0.2 do not say whose values they want.
void DataRequests::refresh(Tag tag, Unpacker &in) {
  client_.trace("refresh");
  if (in.done() || in.item().key() != client_.service().nspace()) return client_.reply(tag);
  const auto rank = static_cast<Rank>(in.item().number(Type::rank));
  if (rank >= client_.node().identity().size || rank == client_.rank()) return client_.reply(tag);
  fetch(tag, rank, {}, std::nullopt, [this, tag, rank] {
    Packer values = client_.packer();
    cache_.add_all_of(values, rank);
    client_.reply(tag, {}, values.bytes());
  });
}

}  // namespace muster::pmix
