#include "proto/pmix/service.hpp"

#include "kvs/names.hpp"
#include "overlay/derive.hpp"
#include "util/log.hpp"
#include "util/timeouts.hpp"

namespace muster::pmix {
namespace {

using namespace wire::pmix;

// The same on every node, and apart from the ids that split makes, whose top bit is clear.
GroupId group_id(wire::Operation operation, View name, const RankSet &members) {
  const Bytes identity = wire::encode(operation) + wire::encode(name) + wire::encode(members);
  return wire::decode<GroupId>(overlay::derive("the id of a PMIx group", identity)) | GroupId{1}
                                                                                          << 63;
}

std::optional<Duration> duration_of(std::optional<uint32_t> seconds) {
  if (!seconds) return std::nullopt;
  return std::chrono::seconds(*seconds);
}

}  // namespace

Service::Service(core::Node &node) : node_(node), transport_(node.transport()) {
  node.rpc_server().on(step::Method::pmix_modex,
                       [this](step::RpcServer::Caller caller, const step::RpcRequest &request) {
                         requested(caller, wire::decode<Rank>(request.key));
                       });
}

void Service::server_started(Send send) {
  send_ = std::move(send);
  for (const auto &[id, remote] : remote_requests_) send_(Modex{id, remote.rank});
}

void Service::receive(const ToAgent &message) {
  std::visit([this](const auto &alternative) { this->handle(alternative); }, message);
}

step::RpcClient::Done Service::replier(uint64_t id) {
  return [this, id](const Error &error, const SharedBytes &data) {
    lookups_.erase(id);
    send_(Reply{id, error, error ? View() : *data});
  };
}

void Service::or_refuse(uint64_t id, const std::function<void()> &action) {
  if (const Error error = catch_error(action)) send_(Reply{id, error, {}});
}

// The node has the layout, since the server was started with it.
GroupId Service::define(wire::Operation operation, View name, const RankSet &members) {
  if (node_.identity().entry.ranks.within(members).empty() ||
      members.back() >= node_.layout().size()) {
    fail(MUSTER_ERR_ARGUMENT, "ranks {} are not a group of this step", members.text(16));
  }
  const GroupId group = group_id(operation, name, members);
  if (!node_.allgather().is_defined(group)) {
    // Programs make up a new name for each group, but fence over the same ranks again and again.
    node_.allgather().define(
        group, members, node_.layout().nodes_of(members),
        name.empty() ? exchange::Lifespan::until_released : exchange::Lifespan::one_round);
    if (name.empty()) compact_other_subsets(group);
  }
  return group;
}

// PMIx has no call that says when a program is done with a set of ranks.
void Service::compact_other_subsets(GroupId group) {
  constexpr size_t kMostKept = 16;
  if (subsets_.size() >= kMostKept) {
    std::erase_if(subsets_, [this](GroupId other) { return node_.allgather().compact(other); });
  }
  subsets_.insert(group);
}

void Service::handle(const Collect &collect) {
  or_refuse(collect.id, [&] {
    const GroupId group = define(collect.operation, collect.name, collect.members);
    const std::vector<Rank> local = node_.identity().entry.ranks.within(collect.members).list();
    const wire::Call call{collect.operation};
    if (is_tracing()) {
      for (const Rank rank : local) log_request(rank, "PMIx", describe(call), collect.name);
    }
    for (const Rank rank : std::span(local).subspan(1)) {
      node_.allgather().enter(group, rank, call, {}, [](const exchange::RoundResult &) {});
    }
    node_.allgather().enter(group, local[0], call, collect.part,
                            [this, id = collect.id](const exchange::RoundResult &outcome) {
                              send_(Reply{id, outcome.error(), outcome.parts()});
                            });
  });
}

void Service::handle(const Waiting &waiting) {
  const auto dismiss = [this, id = waiting.id](const Error &) { send_(Dismiss{id}); };
  if (!waiting.operation) {
    const wire::WaitInfo wait_info{str_format("PMIx get from rank {}", waiting.members.text()),
                                   waiting.members};
    hidden_waits_[waiting.id] = node_.wait_registry().add(waiting.rank, wait_info, dismiss);
    return;
  }
  const GroupId group = define(*waiting.operation, waiting.name, waiting.members);
  // libpmix keeps a collective within one node to itself, so only the server can count those.
  const bool is_local = waiting.members.without(node_.identity().entry.ranks).empty();
  health::Wait wait = node_.allgather().wait_in(
      group, is_local ? waiting.round : node_.allgather().next_round(group, waiting.rank),
      *waiting.operation);
  wait.waiting.add(waiting.rank);
  hidden_waits_[waiting.id] = node_.wait_registry().add(std::move(wait), dismiss);
}

void Service::handle(const Modex &modex) {
  or_refuse(modex.id, [&] {
    const step::Layout &layout = node_.layout();
    if (modex.rank >= layout.size()) fail(MUSTER_ERR_NOT_FOUND, "there is no rank {}", modex.rank);
    // The question is booked to the rank that it is for, since the server does not say who asked.
    if (is_tracing()) log_event("a PMIx client gets the data of rank {}", modex.rank);
    node_.rpc().call({.method = step::Method::pmix_modex,
                      .key = wire::encode(modex.rank),
                      .rank = modex.rank,
                      .to = layout.node_of(modex.rank),
                      .timeout = duration_of(modex.timeout_s)},
                     replier(modex.id));
  });
}

void Service::handle(const Name &name) {
  or_refuse(name.id, [&] {
    limits::check_value(name.value.size());
    const bool reads =
        name.method != step::Method::publish_name && name.method != step::Method::unpublish_name;
    log_request(name.rank, "PMIx",
                reads                ? "lookup"
                : name.value.empty() ? "unpublish"
                                     : "publish",
                name.key);
    const auto call = node_.rpc().call({name.method, kvs::pmix_name(name.key), name.value,
                                        name.rank, kHub, duration_of(name.timeout_s)},
                                       replier(name.id));
    if (name.method != step::Method::await_name || name.timeout_s) return;
    lookups_[name.id] = node_.wait_registry().add(
        name.rank, {.name = "PMIx lookup of " + quote(name.key), .members = {}, .any_one = true},
        [this, call](const Error &error) { node_.rpc().cancel(call, error); });
  });
}

void Service::handle(const Connected &connected) {
  node_.rank_table().initialized(connected.rank, health::Library::pmix);
}

void Service::handle(const Finalized &finalized) {
  node_.rank_table().finalized(finalized.rank, health::Library::pmix);
}

void Service::handle(const health::RankAbort &abort) {
  node_.rank_table().abort(abort.rank, abort.exit_code, abort.message);
}

void Service::handle(const health::AgentFailed &broken) {
  fail(MUSTER_ERR_SYSTEM, "its PMIx server: {}", broken.why);
}

void Service::requested(step::RpcServer::Caller caller, Rank rank) {
  RemoteRequest &remote = remote_requests_[++last_id_] = {caller, rank, nullptr};
  if (node_.rank_table().has_exited(rank)) expire_soon(last_id_, remote);
  if (send_) send_(Modex{last_id_, rank});
}

void Service::handle(const Reply &reply) {
  if (const auto remote = remote_requests_.extract(reply.id)) {
    node_.rpc_server().reply(remote.mapped().caller, reply.data, reply.error);
  }
}

void Service::rank_exited(Rank rank) {
  for (auto &[id, remote] : remote_requests_) {
    if (remote.rank == rank) expire_soon(id, remote);
  }
}

void Service::expire_soon(uint64_t id, RemoteRequest &remote) {
  const Error error{MUSTER_ERR_NOT_FOUND,
                    str_format("rank {} ended with no PMIx data", remote.rank)};
  remote.timer =
      transport_.after(send_ ? timeouts::kModexAfterExit : Duration::zero(), [this, id, error] {
        handle(Reply{id, error, {}});
      });
}

}  // namespace muster::pmix
