#include "proto/pmix/collective_requests.hpp"

#include "util/limits.hpp"

namespace muster::pmix {

using wire::Operation;

namespace {

constexpr View kGroupInfoKey = "pmix.grp.info";
// Earlier clients neither say whose that value is, nor read the other members'.
constexpr uint32_t kFirstWithGroupInfo = release_number(6, 1);

// A member's part of a group construct.
struct GroupPart {
  uint64_t context_id = 0;
  Encoding encoding = Encoding::compact;
  View info{};

  static auto fields(auto &m) { return std::tie(m.context_id, m.encoding, m.info); }
};

}  // namespace

RankSet CollectiveRequests::members_of(const std::vector<Proc> &procs) const {
  const core::Node::Identity &identity = client_.node().identity();
  const RankSet world = RankSet::below(identity.size);
  std::vector<RankSet::Run> runs;
  std::set<const RankSet *> whole_sets;
  for (const auto &[nspace, rank] : procs) {
    // Clients before release 4.2.4 leave it to the server to look up a group's name.
    const auto group = groups_.find(nspace);
    if (group == groups_.end() && nspace != client_.service().nspace()) {
      fail(MUSTER_ERR_UNSUPPORTED, "{} is another step, and muster does not connect steps",
           quote(nspace));
    }
    const RankSet &all = group == groups_.end() ? world : group->second;
    if (rank == kWildcardRank) {
      whole_sets.insert(&all);
    } else if (rank == kLocalPeersRank || rank == kLocalNodeRank) {
      whole_sets.insert(&identity.entry.ranks);
    } else if (const std::optional<Rank> member = all.at(rank)) {
      runs.push_back({*member, *member});
    } else {
      fail(MUSTER_ERR_ARGUMENT, "there is no rank {}", rank);
    }
  }
  for (const RankSet *set : whole_sets)
    runs.insert(runs.end(), set->runs().begin(), set->runs().end());
  RankSet members = RankSet::of_runs(std::move(runs));
  if (!members.contains(client_.rank())) {
    fail(MUSTER_ERR_ARGUMENT, "the caller is not among the members of its collective");
  }
  return members;
}

Collectives::Call CollectiveRequests::call_of(Tag tag, Operation operation, RankSet members,
                                              const Directives &directives) const {
  return {.program = client_.program,
          .rank = client_.rank(),
          .operation = operation,
          .name = {},
          .members = std::move(members),
          .timeout = directives.timeout(),
          .make_part = [] { return Bytes(); },
          .done = client_.while_connected(
              [this, tag](const Error &error, View) { client_.reply(tag, error); })};
}

// ---- Fences ----

void CollectiveRequests::fence(Tag tag, Unpacker &in, bool handles_failures) {
  RankSet members = members_of(in.procs());
  const Directives directives = in.directives();
  client_.trace("fence");
  const bool collects = directives.is_set("pmix.collect");
  Collectives::Call call = call_of(tag, Operation::pmix_fence, std::move(members), directives);
  // Even a fence that collects nothing must replace the values that other nodes have cached.
  call.make_part = [&store = client_.service().store(), rank = client_.rank(), collects] {
    return store.records_of(rank, collects ? Store::Which::unshared : Store::Which::replacements);
  };
  call.can_shrink = handles_failures && !collects;
  call.can_shrink ? start_among_living(tag, std::move(call))
                  : client_.service().collectives().start(std::move(call));
}

// Every node learns of the same losses, so in the end all of them try the same members.
void CollectiveRequests::start_among_living(Tag tag, Collectives::Call call) {
  call.members = call.members.without(lost_);
  call.done = nullptr;
  call.done = client_.while_connected([this, tag, again = call](const Error &error, View) {
    if (error.code != MUSTER_ERR_LOST || again.members.within(lost_).empty()) {
      return client_.reply(tag, error);
    }
    start_among_living(tag, again);
  });
  client_.service().collectives().start(std::move(call));
}

RankSet CollectiveRequests::add_lost(const RankSet &ranks) {
  RankSet news = ranks.without(lost_);
  lost_.add(news);
  client_.service().collectives().cancel_if(
      [&](const Collectives::Call &call) {
        return call.program == client_.program && call.can_shrink &&
               !call.members.within(news).empty();
      },
      {MUSTER_ERR_LOST, "a member has died"});
  return news;
}

void CollectiveRequests::barrier(Tag tag, Unpacker &in, Operation operation) {
  RankSet members = members_of(in.procs());
  client_.trace(name_of(operation));
  client_.service().collectives().start(
      call_of(tag, operation, std::move(members), in.directives()));
}

// ---- Groups ----

// The group's first member chooses its context id.
void CollectiveRequests::construct_group(Tag tag, Unpacker &in) {
  const std::string name(in.item().key());
  const RankSet members = members_of(in.procs());
  client_.trace("group construct", name);
  if (name.empty()) fail(MUSTER_ERR_ARGUMENT, "a group needs a name");
  if (groups_.size() >= limits::kGroups) {
    fail(MUSTER_ERR_LIMIT, "the client already has {} groups", limits::kGroups);
  }
  const Directives directives = in.directives();
  Collectives::Call call = call_of(tag, Operation::group_construct, members, directives);
  call.name = name;
  GroupPart part{.encoding = in.encoding()};
  if (client_.rank() == members.front()) part.context_id = client_.service().new_context_id();
  const Value *info = directives.find(kGroupInfoKey);
  if (info != nullptr && client_.greeting().release >= kFirstWithGroupInfo) part.info = info->bytes;
  if (client_.rank() == members.front() || !part.info.empty())
    call.make_part = [bytes = wire::encode(part)] { return bytes; };
  call.done = client_.while_connected([this, tag, name, members](const Error &error, View parts) {
    if (error) return client_.reply(tag, error);
    groups_[name] = members;
    client_.reply(tag, {}, describe_group(members, parts));
  });
  client_.service().collectives().start(std::move(call));
}

// This reply has changed with the client's release and not with its encoding.
Bytes CollectiveRequests::describe_group(const RankSet &members, View parts) const {
  const uint32_t release = client_.greeting().release;
  Packer out = client_.packer();
  if (release >= release_number(4, 2, 4)) {
    out.list(members.size());
    for (const Rank rank : members.list()) out.proc(client_.proc(rank));
  }
  if (release >= release_number(6)) out.item().number(Type::boolean, 1);
  const auto first = wire::decode<GroupPart>(wire::decode<wire::Part>(parts).bytes);
  out.item().number(Type::size, static_cast<int64_t>(first.context_id));
  if (release < kFirstWithGroupInfo) return out.take();

  Packer infos = client_.packer();
  int64_t count = 0;
  wire::for_each<wire::Part>(parts, [&](const wire::Part &encoded) {
    const auto part = encoded.bytes.empty() ? GroupPart() : wire::decode<GroupPart>(encoded.bytes);
    if (part.info.empty()) return;
    infos.item().info(kGroupInfoKey).value({part.encoding, part.info});
    ++count;
  });
  return out.item().number(Type::size, count).raw(infos.bytes()).take();
}

void CollectiveRequests::destruct_group(Tag tag, Unpacker &in) {
  const View name = in.item().key();
  if (client_.greeting().release >= release_number(4, 2, 4)) in.procs();
  const Directives directives = in.directives();
  client_.trace("group destruct", name);
  const auto group = groups_.find(name);
  if (group == groups_.end()) fail(MUSTER_ERR_NOT_FOUND, "there is no group {}", quote(name));
  Collectives::Call call = call_of(tag, Operation::group_destruct, group->second, directives);
  call.name = name;
  groups_.erase(group);
  client_.service().collectives().start(std::move(call));
}

}  // namespace muster::pmix
