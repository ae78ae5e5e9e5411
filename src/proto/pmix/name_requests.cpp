#include "proto/pmix/name_requests.hpp"

#include "kvs/names.hpp"
#include "util/limits.hpp"
#include "wire/open_mpi_ports.hpp"

namespace muster::pmix {
namespace {

using step::Method;

// What the hub keeps for a name.
struct Publication {
  Rank publisher = 0;
  bool until_first_read = false;
  Encoding encoding = Encoding::compact;
  View value;

  static auto fields(auto &m) {
    return std::tie(m.publisher, m.until_first_read, m.encoding, m.value);
  }
};

}  // namespace

// A request about several keys, which is answered when the hub has answered for each.
struct NameRequests::Batch {
  Tag tag;
  // The request's handler counts as one, until it has made all calls.
  size_t unanswered = 1;
  Error error{};
  // The rest is for a lookup.
  std::optional<Duration> timeout{};
  size_t found_count = 0;
  Bytes found{};
};

void NameRequests::call_hub(const std::shared_ptr<Batch> &batch, Method method, View key,
                            View value, std::function<void(View)> on_success) {
  const uint64_t number = ++last_call_;
  const auto done = [=, this](const Error &error, const SharedBytes &answer) {
    calls_.erase(number);
    const Error failure = error ? error : catch_error([&] { on_success(*answer); });
    if (failure) batch->error = failure;
    release(*batch);
  };
  const auto timeout = method == Method::await_name ? batch->timeout : std::nullopt;
  const auto id =
      client_.node().rpc().call({method, kvs::pmix_name(key), value, client_.rank(), kHub, timeout},
                                client_.while_connected(done));
  calls_[number] = id;
  ++batch->unanswered;
}

void NameRequests::release(Batch &batch) {
  if (--batch.unanswered > 0) return;
  if (batch.found_count == 0) return client_.reply(batch.tag, batch.error);
  client_.reply(batch.tag, {}, client_.packer().list(batch.found_count).raw(batch.found).bytes());
}

void NameRequests::refuse_if_for_another_step(View key, View value) {
  core::Node &node = client_.node();
  if (node.spawner().has_relatives() || !needs_another_step(key, value, node.identity().size))
    return;
  if (is_connect_key(key))
    node.rpc().call({Method::refuse_port, key}, [](const Error &, const SharedBytes &) {});
  throw Exception(other_step_error(is_connect_key(key) ? "connect" : "accept"));
}

// The data and the directives come in one list. The standard's own keys start with "pmix".
void NameRequests::publish(Tag tag, Unpacker &in) {
  constexpr int64_t kUntilFirstRead = 1;
  in.item().number(Type::uint32);
  const Directives infos = in.directives();
  const Value *persistence = infos.find("pmix.persist");
  const bool until_first_read = persistence != nullptr && persistence->number() == kUntilFirstRead;
  const auto batch = std::make_shared<Batch>(Batch{tag});
  for (const auto &[key, value] : infos.all()) {
    if (key.starts_with("pmix")) continue;
    client_.trace("publish", key);
    limits::check_value(value.bytes.size());
    refuse_if_for_another_step(key, value.text().value_or(""));
    const Publication publication{client_.rank(), until_first_read, value.encoding, value.bytes};
    call_hub(batch, Method::publish_name, key, wire::encode(publication),
             [this, until_first_read, name = std::string(key)](View) {
               published_.insert(name);
               if (!until_first_read) client_.service().names_of(client_.rank()).insert(name);
             });
  }
  release(*batch);
}

// They follow the client's uid.
std::vector<std::string> NameRequests::read_keys(Unpacker &in) {
  in.item().number(Type::uint32);
  std::vector<std::string> keys;
  for (int64_t left = in.item().number(Type::size); left != 0; --left) {
    if (keys.size() == limits::kWaits)
      fail(MUSTER_ERR_LIMIT, "a request names over {} keys", limits::kWaits);
    keys.emplace_back(in.item().key());
  }
  return keys;
}

void NameRequests::lookup(Tag tag, Unpacker &in) {
  const std::vector<std::string> keys = read_keys(in);
  const Directives directives = in.directives();
  if (keys.empty()) fail(MUSTER_ERR_ARGUMENT, "a lookup needs a key");
  // The value is a flag, or the number of keys to wait for, of which 0 means all.
  const Value *wait = directives.find("pmix.wait");
  const bool waits =
      wait != nullptr && (directives.is_set("pmix.wait") ||
                          Unpacker(wait->bytes, wait->encoding).type() != Type::boolean);
  const auto batch = std::make_shared<Batch>(Batch{.tag = tag, .timeout = directives.timeout()});
  for (const std::string &key : keys) {
    client_.trace("lookup", key);
    call_hub(batch, waits ? Method::await_name : Method::lookup_name, key, {},
             [this, batch, key](View value) { found(batch, key, value); });
  }
  release(*batch);
  // Open MPI gives the other side of a connection ten minutes, which the user should hear of.
  if (waits && (!batch->timeout || is_port_key(keys.front()))) {
    const std::string name = is_connect_key(keys.front())
                                 ? "MPI_Comm_accept (within this step only)"
                                 : "PMIx lookup of " + quote(keys.front());
    client_.report_wait(tag, {.name = name, .members = {}, .any_one = true});
  }
}

void NameRequests::found(const std::shared_ptr<Batch> &batch, const std::string &key, View value) {
  if (!client_.is_open(batch->tag)) return;
  const auto publication = wire::decode<Publication>(value);
  Packer out = client_.packer();
  out.proc(client_.proc(publication.publisher)).string(key);
  batch->found += out.value({publication.encoding, publication.value}).bytes();
  ++batch->found_count;
  if (publication.until_first_read) call_hub(batch, Method::unpublish_name, key, {}, [](View) {});
}

// No keys means all of the rank's.
void NameRequests::unpublish(Tag tag, Unpacker &in) {
  std::vector<std::string> keys = read_keys(in);
  auto &owned = client_.service().names_of(client_.rank());
  if (keys.empty()) keys.assign(owned.begin(), owned.end());
  const auto batch = std::make_shared<Batch>(Batch{tag});
  for (const std::string &key : keys) {
    client_.trace("unpublish", key);
    if (owned.erase(key) + published_.erase(key) > 0) {
      call_hub(batch, Method::unpublish_name, key, {}, [](View) {});
    } else {
      batch->error = {MUSTER_ERR_NOT_FOUND, "the rank has not published " + quote(key)};
    }
  }
  release(*batch);
}

void NameRequests::close(bool has_finalized) {
  step::RpcClient &rpc = client_.node().rpc();
  for (const auto &[number, id] : std::exchange(calls_, {})) {
    rpc.cancel(id, {MUSTER_ERR_LOST, "the client is gone"});
  }
  if (has_finalized) return;
  for (const std::string &key : std::exchange(published_, {})) {
    // A name that lasts until its first read may be gone, or be another rank's by now.
    if (client_.service().names_of(client_.rank()).erase(key) == 0) continue;
    rpc.call({Method::unpublish_name, kvs::pmix_name(key)},
             [](const Error &, const SharedBytes &) {});
  }
}

}  // namespace muster::pmix
