#include "proto/pmix/service.hpp"

#include "overlay/secure_channel.hpp"
#include "util/timeouts.hpp"

namespace muster::dialect::pmix {
namespace {

using namespace wire::pmix;
using wire::step::Method;

// The same on every node, and apart from the ids that split makes, whose top bit is clear.
GroupId group_id(wire::Operation operation, View name, const RankSet &members) {
  const Bytes identity = wire::encode(operation) + wire::encode(name) + wire::encode(members);
  return wire::decode<GroupId>(wire::derive("the id of a PMIx group", identity)) | GroupId{1} << 63;
}

std::optional<Duration> duration_of(std::optional<uint32_t> seconds) {
  if (!seconds) return std::nullopt;
  return std::chrono::seconds(*seconds);
}

}  // namespace

Bridge::Bridge(core::Node &node, core::Transport &transport) : node_(node), transport_(transport) {
  node.on_ask([this](NodeId from, const wire::step::RpcRequest &ask) { demanded(from, ask); });
}

void Bridge::server_started(Send send) {
  send_ = std::move(send);
  for (const auto &[id, demand] : demands_) send_(Modex{id, demand.rank});
}

void Bridge::receive(const ToAgent &message) {
  std::visit([this](const auto &alternative) { this->handle(alternative); }, message);
}

core::PublishCache::Done Bridge::replier(uint64_t id) {
  return [this, id](const Error &error, const SharedBytes &data) {
    lookups_.erase(id);
    send_(Reply{id, error, error ? View() : *data});
  };
}

void Bridge::or_refuse(uint64_t id, const std::function<void()> &action) {
  if (const Error error = catch_error(action)) send_(Reply{id, error, {}});
}

// The node has the layout, since the server was started with it.
GroupId Bridge::define(wire::Operation operation, View name, const RankSet &members) {
  if (node_.identity().entry.ranks.within(members).empty() ||
      members.back() >= node_.layout().size()) {
    fail(MUSTER_ERR_ARGUMENT, "ranks {} are not a group of this step", members.text(16));
  }
  const GroupId group = group_id(operation, name, members);
  if (!node_.allgather().is_defined(group)) {
    // Programs make up a new name for each group, but fence over the same ranks again and again.
    node_.allgather().define(
        group, members, node_.layout().nodes_of(members),
        name.empty() ? core::Lifespan::until_released : core::Lifespan::one_round);
  }
  return group;
}

void Bridge::handle(const Collect &collect) {
  or_refuse(collect.id, [&] {
    const GroupId group = define(collect.operation, collect.name, collect.members);
    const std::vector<Rank> local = node_.identity().entry.ranks.within(collect.members).list();
    const wire::Call call{collect.operation};
    for (const Rank rank : std::span(local).subspan(1)) {
      node_.allgather().enter(group, rank, call, {}, [](const core::RoundResult &) {});
    }
    node_.allgather().enter(group, local[0], call, collect.part,
                            [this, id = collect.id](const core::RoundResult &outcome) {
                              send_(Reply{id, outcome.error(), outcome.parts()});
                            });
  });
}

void Bridge::handle(const Waiting &waiting) {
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
  wire::step::Wait wait = node_.allgather().wait_in(
      group, is_local ? waiting.round : node_.allgather().next_round(group, waiting.rank),
      *waiting.operation);
  wait.waiting.add(waiting.rank);
  hidden_waits_[waiting.id] = node_.wait_registry().add(std::move(wait), dismiss);
}

void Bridge::handle(const Modex &modex) {
  or_refuse(modex.id, [&] {
    const core::Layout &layout = node_.layout();
    if (modex.rank >= layout.size()) fail(MUSTER_ERR_NOT_FOUND, "there is no rank {}", modex.rank);
    // The question is booked to the rank that it is for, since the server does not say who asked.
    node_.publish_cache().ask(modex.rank, Method::pmix_modex, wire::encode(modex.rank), {},
                              replier(modex.id),
                              {layout.node_of(modex.rank), duration_of(modex.timeout_s)});
  });
}

void Bridge::handle(const Name &name) {
  or_refuse(name.id, [&] {
    limits::check_value(name.value.size());
    // PMI's names are text, so a NUL keeps PMIx's typed values apart from them.
    const auto question =
        node_.publish_cache().ask(name.rank, name.method, '\0' + Bytes(name.key), name.value,
                                  replier(name.id), {kHub, duration_of(name.timeout_s)});
    if (name.method != Method::await_name || name.timeout_s) return;
    lookups_[name.id] = node_.wait_registry().add(
        name.rank, {.name = "PMIx lookup of " + quote(name.key), .members = {}, .any_one = true},
        [this, question](const Error &error) {
          node_.publish_cache().receive(wire::step::RpcResponse{question, error, {}});
        });
  });
}

void Bridge::handle(const Connected &connected) {
  node_.rank_table().initialized(connected.rank, core::Library::pmix);
}

void Bridge::handle(const Finalized &finalized) {
  node_.rank_table().finalized(finalized.rank, core::Library::pmix);
}

void Bridge::handle(const wire::step::Abort &abort) {
  node_.rank_table().abort(abort.rank, abort.exit_code, abort.message);
}

void Bridge::handle(const wire::step::AgentFailed &broken) {
  fail(MUSTER_ERR_SYSTEM, "its PMIx server: {}", broken.why);
}

void Bridge::demanded(NodeId from, const wire::step::RpcRequest &ask) {
  const auto rank = wire::decode<Rank>(ask.key);
  Demand &demand = demands_[++last_id_] = {from, ask.id, rank, nullptr};
  if (node_.rank_table().has_exited(rank)) expire_soon(last_id_, demand);
  if (send_) send_(Modex{last_id_, rank});
}

void Bridge::handle(const Reply &reply) {
  if (const auto demand = demands_.extract(reply.id)) {
    transport_.send(demand.mapped().from,
                    wire::step::RpcResponse{demand.mapped().their_id, reply.error, reply.data});
  }
}

void Bridge::rank_exited(Rank rank) {
  for (auto &[id, demand] : demands_) {
    if (demand.rank == rank) expire_soon(id, demand);
  }
}

void Bridge::expire_soon(uint64_t id, Demand &demand) {
  const Error error{MUSTER_ERR_NOT_FOUND,
                    str_format("rank {} ended with no PMIx data", demand.rank)};
  demand.timer =
      transport_.after(send_ ? timeouts::kModexAfterExit : Duration::zero(), [this, id, error] {
        handle(Reply{id, error, {}});
      });
}

}  // namespace muster::dialect::pmix
