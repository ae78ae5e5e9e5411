#include "proto/pmix/spawn_requests.hpp"

namespace muster::pmix {
namespace {

using namespace wire::spawn;

void apply_spawn_info(Application &application, const Info &info) {
  const View text = info.value.text().value_or("");
  if (info.key == "pmix.wdir") application.directory = text;
  if (info.key == "pmix.host" || info.key == "pmix.hosts") application.hosts = text;
  if (info.key == "pmix.envar.set" || info.key == "pmix.envar.add") {
    Unpacker variable(info.value.bytes, info.value.encoding);
    if (variable.type() != Type::environment_variable) return;
    const View name = variable.string();
    application.variables.push_back(str_format("{}={}", name, variable.string()));
  }
}

Application read_application(Unpacker &in, const Directives &of_job) {
  Application application{.program = std::string(in.string())};
  for (int64_t left = in.number(Type::integer); left > 0; --left)
    application.arguments.emplace_back(in.string());
  if (application.arguments.empty()) application.arguments.push_back(application.program);
  for (int64_t left = in.number(Type::int32); left > 0; --left)
    application.variables.emplace_back(in.string());
  application.directory = in.string();
  application.count = static_cast<uint32_t>(std::max<int64_t>(in.number(Type::integer), 0));
  for (const Info &info : of_job.all()) apply_spawn_info(application, info);
  for (int64_t left = in.number(Type::size); left > 0; --left)
    apply_spawn_info(application, in.info());
  return application;
}

void add_job_size(Packer &out, uint64_t size) {
  out.item()
      .string("pmix.job.size")
      .type(Type::uint32)
      .number(Type::uint32, static_cast<int64_t>(size));
}

// For the job if `rank` is none of the roster's.
void add_reserved_keys(Packer &out, const wire::Roster &roster, Rank rank) {
  uint64_t size = 0;
  for (const wire::NodeEntry &node : roster) {
    size += node.ranks.size();
    if (node.ranks.contains(rank))
      out.item().string("pmix.hname").type(Type::string).string(node.host);
  }
  if (rank >= size) add_job_size(out, size);
}

// Open MPI 6 refuses a peer that has this node's address and is not among these.
bool add_local_peers(Packer &out, const wire::Roster &roster, View host) {
  const std::optional<NodeId> node = JobData::node_named(roster, host);
  if (node) JobData::add_node(out, roster, *node);
  return node.has_value();
}

}  // namespace

std::string SpawnRequests::namespace_prefix() const {
  const std::string &own = client_.service().nspace();
  return own.substr(0, own.find('@')) + "@";
}

std::optional<WorldId> SpawnRequests::world_of(View nspace) const {
  const std::string prefix = namespace_prefix();
  if (nspace == View(prefix).substr(0, prefix.size() - 1)) return 0;
  return nspace.starts_with(prefix) ? parse_number<WorldId>(nspace.substr(prefix.size()))
                                    : std::nullopt;
}

void SpawnRequests::spawn(Tag tag, Unpacker &in) {
  client_.trace("spawn");
  const Directives of_job = in.directives();
  Order order;
  for (size_t left = in.list(); left > 0; --left)
    order.applications.push_back(read_application(in, of_job));
  const auto reply = [this, tag, size = order.size()](const Error &error, WorldId world) {
    Packer out = client_.packer();
    add_job_size(out.item().string(namespace_prefix() + std::to_string(world)), size);
    // The node has printed the reason.
    client_.reply(tag, error ? Error{MUSTER_ERR_NOT_FOUND, error.message} : Error(), out.bytes());
  };
  client_.node().spawn(client_.rank(), client_.process(), std::move(order),
                       client_.while_connected(reply));
}

void SpawnRequests::call_hub(Tag tag, step::RpcClient::Call call,
                             std::function<Bytes(View)> make_reply) {
  call.rank = client_.rank();
  client_.node().rpc().call(call,
                            client_.while_connected([this, tag, make_reply = std::move(make_reply)](
                                                        Error error, const SharedBytes &answer) {
                              Bytes reply;
                              if (!error) error = catch_error([&] { reply = make_reply(*answer); });
                              client_.reply(tag, error, reply);
                            }));
}

bool SpawnRequests::get(Tag tag, Unpacker in) {
  if (!client_.node().spawner().has_relatives()) return false;
  const std::string nspace(in.item().key());
  const std::optional<WorldId> world = world_of(nspace);
  if (!world || nspace == client_.service().nspace()) return false;
  const auto rank = static_cast<Rank>(in.item().number(Type::rank));
  in.directives();
  const std::string key(in.done() ? View() : in.item().key());
  client_.trace("get from another world", key);

  const bool is_reserved = key.starts_with("pmix") || rank >= kLocalPeersRank;
  const auto make_reply = [=, this](View answer) {
    Packer values = client_.packer();
    values.item().proc({nspace, rank == kUndefinedRank ? kWildcardRank : rank});
    bool has_key = key.empty();
    if (key == "pmix.lpeers") {
      has_key = add_local_peers(values, wire::decode<wire::Roster>(answer),
                                client_.node().identity().entry.host);
    } else if (is_reserved) {
      add_reserved_keys(values, wire::decode<wire::Roster>(answer), rank);
      has_key = has_key || key == (rank >= kLocalPeersRank ? "pmix.job.size" : "pmix.hname");
    } else {
      wire::for_each<Record>(answer, [&](const Record &record) {
        values.item().string(record.key).value({record.encoding, record.value});
        has_key = has_key || record.key == key;
      });
    }
    if (!has_key) fail(MUSTER_ERR_NOT_FOUND, "there is no key {}", quote(key));
    return client_.packer().item().blob(values.bytes()).take();
  };
  call_hub(tag,
           {is_reserved ? step::Method::describe_world : step::Method::world_get,
            wire::encode(GetRequest{rank, key}), wire::encode(*world)},
           make_reply);
  return true;
}

// No data is collected: a get fetches it.
bool SpawnRequests::barrier(Tag tag, Unpacker in, wire::Operation operation) {
  if (!client_.node().spawner().has_relatives()) return false;
  // Nothing stands for a whole world.
  std::map<WorldId, std::optional<RankSet>> by_world;
  for (const auto &[nspace, rank] : in.procs()) {
    const std::optional<WorldId> world = world_of(nspace);
    if (!world) return false;
    std::optional<RankSet> &ranks = by_world.try_emplace(*world, RankSet()).first->second;
    if (rank >= kLocalPeersRank) ranks.reset();
    if (ranks) ranks->add(rank);
  }
  if (by_world.size() < 2) return false;
  client_.trace(name_of(operation));
  Barrier barrier{operation};
  for (const auto &[world, ranks] : by_world)
    barrier.members.push_back({world, ranks.value_or(RankSet())});
  call_hub(tag, {step::Method::world_barrier, wire::encode(barrier)}, [](View) { return Bytes(); });
  client_.report_wait(tag, {.name = str_format("{} with other worlds", name_of(operation)),
                            .members = {},
                            .any_one = true});
  return true;
}

}  // namespace muster::pmix
