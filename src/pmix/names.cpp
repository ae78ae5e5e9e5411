// Published names live at the hub, for the whole step, whatever range a client asks for.
#include <atomic>
#include <set>

#include "pmix/line.hpp"
#include "pmix/upcalls.hpp"

namespace muster::pmix {
namespace {

using step::Method;
using wire::pmix::Name;

// What the hub keeps for a name.
struct Publication {
  Rank publisher = 0;
  bool until_first_read = false;
  Bytes packed;

  static auto fields(auto &m) { return std::tie(m.publisher, m.until_first_read, m.packed); }
};

// What each local rank has published, for only it may unpublish that.
class Owned {
 public:
  void add(Rank rank, const std::string &key) {
    const std::lock_guard lock(mutex_);
    keys_[rank].insert(key);
  }
  bool remove(Rank rank, const std::string &key) {
    const std::lock_guard lock(mutex_);
    return keys_[rank].erase(key) > 0;
  }
  std::vector<std::string> of(Rank rank) {
    const std::lock_guard lock(mutex_);
    return {keys_[rank].begin(), keys_[rank].end()};
  }

 private:
  std::mutex mutex_;
  std::map<Rank, std::set<std::string>> keys_;
} owned;

// A call about several keys. Each open request holds it, and the last to let go answers the client.
struct Batch : NonCopyable {
  Batch(pmix_op_cbfunc_t callback, void *context) : callback(callback), context(context) {}
  ~Batch() { callback(status, context); }
  void refuse(const Error &error) { status = status_of(error); }

  pmix_op_cbfunc_t callback;
  void *context;
  std::atomic<pmix_status_t> status = PMIX_SUCCESS;
};

struct Lookup : NonCopyable {
  Lookup(pmix_lookup_cbfunc_t callback, void *context) : callback(callback), context(context) {}
  ~Lookup() {
    callback(found.empty() ? status_of(error) : PMIX_SUCCESS, found.data(), found.size(), context);
    for (pmix_pdata_t &entry : found) PMIX_VALUE_DESTRUCT(&entry.value);
  }

  pmix_lookup_cbfunc_t callback;
  void *context;
  Error error{MUSTER_ERR_NOT_FOUND};
  std::vector<pmix_pdata_t> found;
};

std::vector<std::string> keys_of(char **keys) {
  std::vector<std::string> list;
  for (; keys != nullptr && *keys != nullptr; ++keys) list.emplace_back(*keys);
  return list;
}

// The data and the directives come in one array; the standard's own keys start with "pmix".
void publish(const pmix_proc_t *proc, const pmix_info_t *infos, size_t count,
             pmix_op_cbfunc_t callback, void *context) {
  const Rank rank = proc->rank;
  const pmix_value_t *persistence = Directives(infos, count).find(PMIX_PERSISTENCE);
  const bool once = persistence != nullptr && persistence->data.persist == PMIX_PERSIST_FIRST_READ;
  const auto batch = std::make_shared<Batch>(callback, context);
  for (const pmix_info_t &info : std::span(infos, count)) {
    const std::string key = info.key;
    if (key.starts_with("pmix")) continue;
    Bytes value;
    if (const Error error = catch_error([&] {
          value = wire::encode(Publication{rank, once, pack(&info.value, PMIX_VALUE)});
        })) {
      batch->refuse(error);
      continue;
    }
    host->line.ask(Name{0, rank, Method::publish_name, key, value}, [=](const Error &error, View) {
      error ? batch->refuse(error) : owned.add(rank, key);
    });
  }
}

void found(const std::shared_ptr<Lookup> &lookup, Rank rank, const std::string &key, View value) {
  const auto publication = wire::decode<Publication>(value);
  pmix_pdata_t entry{proc_of(host->nspace, publication.publisher),
                     {},
                     Unpacker(publication.packed).take<pmix_value_t>(PMIX_VALUE)};
  key.copy(entry.key, PMIX_MAX_KEYLEN);
  lookup->found.push_back(entry);
  if (!publication.until_first_read) return;
  host->line.ask(Name{0, rank, Method::unpublish_name, key}, [lookup](const Error &, View) {});
}

void lookup(const pmix_proc_t *proc, char **keys, const pmix_info_t *infos, size_t count,
            pmix_lookup_cbfunc_t callback, void *context) {
  const Rank rank = proc->rank;
  const Directives directives(infos, count);
  const pmix_value_t *wait = directives.find(PMIX_WAIT);
  const bool waits = wait != nullptr && (wait->type != PMIX_BOOL || wait->data.flag);
  const auto call = std::make_shared<Lookup>(callback, context);
  for (const std::string &key : keys_of(keys)) {
    const Name request{0,   rank, waits ? Method::await_name : Method::lookup_name,
                       key, {},   directives.timeout_s()};
    host->line.ask(request, [=](const Error &error, View value) {
      if (error) call->error = error;
      if (!error) found(call, rank, key, value);
    });
  }
}

// No keys means all of the rank's.
void unpublish(const pmix_proc_t *proc, char **keys, const pmix_info_t * /*infos*/,
               size_t /*count*/, pmix_op_cbfunc_t callback, void *context) {
  const auto batch = std::make_shared<Batch>(callback, context);
  for (const std::string &key : keys == nullptr ? owned.of(proc->rank) : keys_of(keys)) {
    if (owned.remove(proc->rank, key)) {
      host->line.ask(Name{0, proc->rank, Method::unpublish_name, key},
                     [batch](const Error &, View) {});
    } else {
      batch->refuse({MUSTER_ERR_NOT_FOUND});
    }
  }
}

// Whatever goes wrong, the batch answers the client as it unwinds; an error returned as well would
// make libpmix answer a second time.
template <auto Upcall, class... Args>
pmix_status_t answered_once(Args... arguments) {
  catch_error([&] { Upcall(arguments...); });
  return PMIX_SUCCESS;
}

}  // namespace

void add_name_upcalls(pmix_server_module_t &module) {
  module.publish = answered_once<publish>;
  module.lookup = answered_once<lookup>;
  module.unpublish = answered_once<unpublish>;
}

}  // namespace muster::pmix
