#include "dialect/pmix/bridge.hpp"

#include "wire/seal.hpp"

namespace muster::dialect::pmix {
namespace {

using namespace wire::pmix;
using wire::step::Verb;

// The server answers at once for a rank that has committed, and never for one that has not.
constexpr Duration kAnswerAfterExit{500};

// The same on every node, and apart from the ids that split makes, whose top bit is clear.
GroupId group_id(const Collect &collect) {
  const Bytes identity =
      wire::encode(collect.operation) + wire::encode(collect.name) + wire::encode(collect.members);
  return wire::decode<GroupId>(wire::derive("the id of a PMIx group", identity)) | GroupId{1} << 63;
}

std::optional<Duration> duration_of(std::optional<uint32_t> seconds) {
  if (!seconds) return std::nullopt;
  return std::chrono::seconds(*seconds);
}

}  // namespace

Bridge::Bridge(core::Node &node, core::Outside &outside) : node_(node), outside_(outside) {
  node.on_ask([this](NodeId from, const wire::step::Ask &ask) { demanded(from, ask); });
}

void Bridge::server_started(Send send) {
  send_ = std::move(send);
  for (const auto &[id, demand] : demands_) send_(Modex{id, demand.rank});
}

void Bridge::receive(const ToAgent &message) {
  std::visit([this](const auto &alternative) { this->handle(alternative); }, message);
}

core::Bulletin::Done Bridge::replier(uint64_t id) {
  return [this, id](const Fault &fault, const SharedBytes &data) {
    send_(Reply{id, fault, fault ? View() : *data});
  };
}

// The node has the layout, since the server was started with it.
void Bridge::with_layout(uint64_t id, const std::function<void(const core::Layout &)> &action) {
  if (const Fault fault = attempt([&] { action(node_.layout()); })) send_(Reply{id, fault, {}});
}

void Bridge::handle(const Collect &collect) {
  with_layout(collect.id, [&](const core::Layout &layout) {
    const std::vector<Rank> local = node_.identity().entry.ranks.within(collect.members).list();
    if (local.empty() || collect.members.back() >= layout.size()) {
      fail(MUSTER_ERR_ARGUMENT, "ranks {} are not a group of this step", collect.members.text(16));
    }
    core::Collectives &collectives = node_.collectives();
    const GroupId group = group_id(collect);
    if (!collectives.is_defined(group)) {
      // Programs make up a new name for each group, but fence over the same ranks again and again.
      collectives.define(
          group, collect.members, layout.nodes_of(collect.members),
          collect.name.empty() ? core::Lifespan::until_released : core::Lifespan::one_round);
    }
    const wire::Call call{collect.operation};
    for (const Rank rank : std::span(local).subspan(1)) {
      collectives.enter(group, rank, call, {}, [](const core::Outcome &) {});
    }
    collectives.enter(group, local[0], call, collect.part,
                      [this, id = collect.id](const core::Outcome &outcome) {
                        send_(Reply{id, outcome.fault(), outcome.parts()});
                      });
  });
}

void Bridge::handle(const Modex &modex) {
  with_layout(modex.id, [&](const core::Layout &layout) {
    if (modex.rank >= layout.size()) fail(MUSTER_ERR_NOT_FOUND, "there is no rank {}", modex.rank);
    // The wait is booked to the rank that it is for, since the server does not say who asked.
    node_.bulletin().ask(modex.rank, Verb::pmix_modex, wire::encode(modex.rank), {},
                         replier(modex.id),
                         {layout.node_of(modex.rank), duration_of(modex.timeout_s)});
  });
}

void Bridge::handle(const Name &name) {
  // PMI's names are text, so a NUL keeps PMIx's typed values apart from them.
  const Bytes key = '\0' + Bytes(name.key);
  const Fault fault = attempt([&] {
    limits::check_value(name.value.size());
    node_.bulletin().ask(name.rank, name.verb, key, name.value, replier(name.id),
                         {kHub, duration_of(name.timeout_s)});
  });
  if (fault) send_(Reply{name.id, fault, {}});
}

void Bridge::handle(const wire::step::Abort &abort) {
  node_.attendance().abort(abort.rank, abort.exit_code, abort.message);
}

void Bridge::handle(const wire::step::Broken &broken) {
  fail(MUSTER_ERR_SYSTEM, "its PMIx server: {}", broken.why);
}

void Bridge::demanded(NodeId from, const wire::step::Ask &ask) {
  const auto rank = wire::decode<Rank>(ask.key);
  Demand &demand = demands_[++last_id_] = {from, ask.id, rank, nullptr};
  if (node_.attendance().has_exited(rank)) expire_soon(last_id_, demand);
  if (send_) send_(Modex{last_id_, rank});
}

void Bridge::handle(const Reply &reply) {
  if (const auto demand = demands_.extract(reply.id)) {
    outside_.send(demand.mapped().from,
                  wire::step::Answer{demand.mapped().their_id, reply.fault, reply.data});
  }
}

void Bridge::rank_exited(Rank rank) {
  for (auto &[id, demand] : demands_) {
    if (demand.rank == rank) expire_soon(id, demand);
  }
}

void Bridge::expire_soon(uint64_t id, Demand &demand) {
  const Fault fault{MUSTER_ERR_NOT_FOUND, sprint("rank {} ended with no PMIx data", demand.rank)};
  demand.alarm = outside_.after(send_ ? kAnswerAfterExit : Duration::zero(), [this, id, fault] {
    handle(Reply{id, fault, {}});
  });
}

}  // namespace muster::dialect::pmix
