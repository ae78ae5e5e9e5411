#include "core/node.hpp"

#include <numeric>

namespace muster::core {

using namespace wire::step;

Node::Node(Identity identity, const Settings &settings, Outside &outside)
    : identity_(std::move(identity)),
      outside_(outside),
      reporter_(settings, outside, identity_.entry.ranks.size(),
                [this] { return current_waits(); }),
      attendance_(identity_.entry.ranks, outside, reporter_),
      collectives_(identity_.id, settings.fanout, identity_.entry.ranks, outside, reporter_,
                   [this](GroupId group, View parts) { store_.commit(group, parts); }),
      bulletin_(identity_.id, Tree{identity_.node_count, settings.fanout}, outside, reporter_),
      torch_(identity_.id, Tree{identity_.node_count, settings.fanout}, outside) {
  define_twin_of_world(kWorld);
}

void Node::define_twin_of_world(GroupId group, View name) {
  if (!name.empty()) round_names_[group] = name;
  std::vector<NodeId> nodes(identity_.node_count);
  std::iota(nodes.begin(), nodes.end(), 0);
  collectives_.define(group, RankSet::below(identity_.size), nodes);
}

Reporter::Waits Node::current_waits() const {
  Reporter::Waits waits;
  collectives_.list_waits(waits);
  for (Wait &wait : waits) {
    const auto name = round_names_.find(wait.id.group);
    if (name != round_names_.end()) wait.name = name->second;
  }
  bulletin_.list_waits(waits);
  vigils_.list_waits(waits);
  return waits;
}

void Node::answer(const Roll &roll) {
  Present present{.serial = roll.serial, .progress = collectives_.progress()};
  for (const Rank rank : identity_.entry.ranks.list()) {
    if (!inspect_ || attendance_.has_exited(rank)) continue;
    const Posture posture = inspect_(rank);
    if (posture == Posture::stopped) present.stopped.add(rank);
    if (posture == Posture::blocked) present.blocked.add(rank);
  }
  reporter_.report_now();
  outside_.send(kHub, present);
}

void Node::exited(Rank rank, const Ending &ending) {
  if (attendance_.has_exited(rank)) return;
  attendance_.exited(rank, ending);
  release_subgroups(rank);
  collectives_.withdraw(rank);
  // A failure is told at once, so that the hub hears of causes before their effects.
  if (attendance_.all_exited() || ending.status.value_or(0) != 0) reporter_.report_now();
}

void Node::put(GroupId group, Rank rank, const store::Record &record,
               std::optional<uint64_t> stamp) {
  collectives_.check_member(group, rank);
  if (!record.key.space.empty()) limits::check_key(record.key.space);
  if (!record.key.name.empty()) limits::check_key(record.key.name);
  limits::check_value(record.value.size());
  store_.put(group, rank, record, stamp ? *stamp : stamp_of(outside_.now()));
}

void Node::fence(GroupId group, Rank rank, Collectives::Done done) {
  if (!store_.has_puts(group, rank)) {
    return collectives_.enter(group, rank, {wire::Operation::fence}, {}, std::move(done));
  }
  collectives_.check_room(group, rank);
  Store::Puts puts = store_.take(group, rank);
  const Bytes part = Store::pack(puts);
  collectives_.enter(
      group, rank, {wire::Operation::fence}, part,
      [this, group, rank, puts = std::move(puts), done = std::move(done)](const Outcome &outcome) {
        if (outcome.fault().code == MUSTER_ERR_MISMATCH) store_.give_back(group, rank, puts);
        done(outcome);
      });
}

void Node::split(GroupId group, Rank rank, Choice choice,
                 std::function<void(const Fault &, const Subgroup &)> done) {
  if (subgroups_[rank].size() >= limits::kGroups) {
    fail(MUSTER_ERR_LIMIT, "rank {} already holds {} subgroups, which is the limit", rank,
         limits::kGroups);
  }
  choice.node = identity_.id;
  choice.serial = ++last_serial_;
  collectives_.enter(
      group, rank, {wire::Operation::split}, wire::encode(choice),
      [this, rank, color = choice.color, done = std::move(done)](const Outcome &outcome) {
        if (outcome.fault() || color < 0) return done(outcome.fault(), {});
        const Subgroup subgroup = subgroup_of(color, outcome.parts());
        collectives_.define(subgroup.id, RankSet::of(subgroup.members), subgroup.nodes);
        subgroups_[rank].insert(subgroup.id);
        done({}, subgroup);
      });
}

wire::local::Turn Node::turn(Rank rank) {
  return std::max(turns_[rank], {collectives_.completed(kWorld), 0});
}

void Node::end_turn(Rank rank) { ++(turns_[rank] = turn(rank)).programs; }

void Node::release(GroupId group, Rank rank) {
  if (subgroups_[rank].erase(group) == 0) return;
  store_.take(group, rank);
  if (collectives_.release(group, rank)) store_.forget(group);
}

void Node::release_subgroups(Rank rank) {
  while (!subgroups_[rank].empty()) release(*subgroups_[rank].begin(), rank);
}

void Node::with_layout(Rank rank, std::function<void(const Fault &, const Layout *)> done) {
  if (!layout_ && identity_.node_count == 1) {
    layout_.emplace(wire::Roster{identity_.entry}, identity_.size);
  }
  if (layout_) return done({}, &*layout_);
  bulletin_.fetch(rank, shelved(Shelf::roster), std::nullopt,
                  [this, done = std::move(done)](const Fault &fault, const SharedBytes &roster) {
                    if (fault) return done(fault, nullptr);
                    if (!layout_) {
                      layout_.emplace(wire::decode<wire::Roster>(*roster), identity_.size);
                    }
                    done({}, &*layout_);
                  });
}

void Node::node_gone(NodeId node) {
  bulletin_.node_gone(node);
  torch_.node_gone(node);
}

void Node::receive(NodeId from, const Message &message) {
  std::visit(Overloaded{
                 [&](const Gather &gather) { collectives_.receive(gather); },
                 [&](const Result &result) { collectives_.receive(result); },
                 [&](const Slice &slice) { collectives_.receive(slice); },
                 [&](const Want &want) { bulletin_.receive(from, want); },
                 [&](const Found &found) { bulletin_.receive(found); },
                 [&](const Answer &answer) { bulletin_.receive(answer); },
                 [&](const wire::torch::Follow &follow) { torch_.receive(from, follow); },
                 [&](const wire::torch::News &news) { torch_.receive(from, news); },
                 [&](const wire::torch::Reply &reply) { torch_.receive(reply); },
                 [&](const Doomed &doomed) {
                   doomed.id.key.empty() ? collectives_.doom(doomed) : bulletin_.doom(doomed);
                   vigils_.doom(doomed);
                 },
                 [&](const Roll &roll) { answer(roll); },
                 [&](const Ask &ask) {
                   if (on_ask_) return on_ask_(from, ask);
                   outside_.send(
                       from, Answer{ask.id, {MUSTER_ERR_UNSUPPORTED, "that node has no PMIx"}, {}});
                 },
                 [&](const auto &) {
                   fail(MUSTER_ERR_PROTOCOL, "message type {} is not for an agent",
                        wire::type_of(message));
                 },
             },
             message);
}

}  // namespace muster::core
