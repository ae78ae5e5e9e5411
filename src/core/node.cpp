#include "core/node.hpp"

#include <numeric>

#include "util/log.hpp"
#include "util/slurm_lists.hpp"

namespace muster::core {

Error second_program_error() {
  return {MUSTER_ERR_UNSUPPORTED,
          "another program of that rank has initialized MPI and not finalized it, and a rank can "
          "be only one process at a time"};
}

uint32_t Node::Identity::universe_size() const {
  const std::vector<uint32_t> cpus = expand_counts(allocation.cpus);
  return std::max(size, std::accumulate(cpus.begin(), cpus.end(), 0U));
}

Node::Node(Identity identity, const Settings &settings, step::Transport &transport)
    : identity_(std::move(identity)),
      tree_{identity_.node_count, settings.fanout},
      transport_(transport),
      reporter_(settings, transport, identity_.entry.ranks.size(), identity_.node_count),
      rank_table_(identity_.entry.ranks, transport, reporter_),
      allgather_(identity_.id, settings.fanout, identity_.entry.ranks, transport, reporter_,
                 [this](GroupId group, View parts) { store_.commit(group, parts); }),
      publish_cache_(identity_.id, tree_, transport, rpc_, reporter_) {
  transport.on<health::PollRequest>(
      [this](NodeId, const health::PollRequest &request) { reply_to_poll(request); });
  duplicate_world(kWorld);
}

void Node::duplicate_world(GroupId group) {
  std::vector<NodeId> nodes(identity_.node_count);
  std::iota(nodes.begin(), nodes.end(), 0);
  allgather_.define(group, RankSet::below(identity_.size), nodes);
}

void Node::reply_to_poll(const health::PollRequest &request) {
  rank_table_.hooks().observe();
  health::PollReply poll_reply{.serial = request.serial, .progress = allgather_.progress()};
  for (const Rank rank : identity_.entry.ranks.list()) {
    if (rank_table_.has_exited(rank)) continue;
    const health::ProcState proc_state = hooks_.proc_state(rank);
    if (proc_state == health::ProcState::stopped) poll_reply.stopped.add(rank);
    if (proc_state == health::ProcState::blocked) poll_reply.blocked.add(rank);
  }
  reporter_.report_now();
  transport_.send(kHub, poll_reply);
}

void Node::exited(Rank rank, std::optional<int> status) {
  if (rank_table_.has_exited(rank)) return;
  rank_table_.exited(rank, status);
  release_subgroups(rank);
  allgather_.withdraw(rank);
  // A failure is reported at once, so that the hub learns of it before the failures that it causes.
  if (rank_table_.all_exited() || status.value_or(0) != 0) reporter_.report_now();
}

void Node::abort(Rank rank, std::optional<int> exit_code, View message,
                 const FindProcess &find_process, std::function<void()> reply) {
  const pid_t task = host_->task_process(rank);
  const pid_t program = identity_.size == 1 ? find_process(task) : 0;
  if (program == 0 || program == task) {
    return rank_table_.abort(rank, exit_code, message, std::move(reply));
  }
  const std::string code = exit_code ? str_format(" with code {}", *exit_code) : "";
  const std::string text = printable(trim(message));
  transport_.send(
      kHub, step::Notice{str_format("a program of rank {} on {} aborted{}{}{}", rank,
                                    identity_.entry.host, code, text.empty() ? "" : ": ", text)});
  host_->end_aborted(program);
  reply();
}

void Node::spawn(Rank rank, pid_t process, wire::spawn::Order order, const Spawner::Done &done) {
  const std::string caller = str_format("rank {} on {}", rank, printable(identity_.entry.host));
  const auto finish = [this, caller, done](const Error &error, wire::spawn::WorldId world) {
    if (error)
      transport_.send(kHub, step::Notice{str_format("{} cannot spawn: {}", caller, error.message)});
    done(error, world);
  };
  const Error error = catch_error([&] {
    std::erase_if(order.applications,
                  [](const auto &application) { return application.count == 0; });
    if (order.applications.empty()) fail(MUSTER_ERR_ARGUMENT, "it asks for no process");
    for (wire::spawn::Application &application : order.applications)
      host_->locate(process, application);
    spawner_.spawn(rank,
                   {str_format("{} of step {}", caller, identity_.step), identity_.entry.host,
                    identity_.allocation, std::move(order)},
                   finish);
  });
  if (error) finish(error, 0);
}

// In a step of one task no rank can wait for the program, so its process is not looked for.
std::shared_ptr<health::RankTable::Program> Node::open_program(Rank rank, health::Library library,
                                                               const FindProcess &find_process,
                                                               uint32_t handle) {
  const pid_t process = identity_.size == 1 ? 0 : find_process(host_->task_process(rank));
  return rank_table_.open(rank, library, process, handle);
}

void Node::report_refusal(std::optional<Rank> rank, View what, View reason) {
  constexpr size_t kMostReasons = 32;
  const std::string who = rank ? str_format("rank {}", *rank) : "a client";
  log_event("{} is refused {}: {}", who, what, reason);
  if (refusals_.size() == kMostReasons || !refusals_.emplace(reason).second) return;
  const std::string text =
      str_format("{} on {} is refused {}: {}", who, identity_.entry.host, what, reason);
  transport_.send(kHub, step::Notice{text, std::string(reason)});
}

void Node::put(GroupId group, Rank rank, const table::Record &record,
               std::optional<uint64_t> stamp) {
  allgather_.check_member(group, rank);
  if (!record.key.space.empty()) limits::check_key(record.key.space);
  if (!record.key.name.empty()) limits::check_key(record.key.name);
  limits::check_value(record.value.size());
  store_.put(group, rank, record, stamp ? *stamp : stamp_of(transport_.now()));
}

void Node::fence(GroupId group, Rank rank, exchange::Allgather::Done done) {
  if (!store_.has_puts(group, rank)) {
    return allgather_.enter(group, rank, {wire::Operation::fence}, {}, std::move(done));
  }
  allgather_.check_room(group, rank);
  kvs::Store::Packed puts = store_.take(group, rank);
  allgather_.enter(group, rank, {wire::Operation::fence}, std::move(puts.part),
                   [this, group, rank, stamps = std::move(puts.stamps),
                    done = std::move(done)](const exchange::RoundResult &outcome) {
                     if (outcome.error().code == MUSTER_ERR_MISMATCH)
                       store_.give_back(group, rank, outcome.own_part, stamps);
                     done(outcome);
                   });
}

void Node::split(GroupId group, Rank rank, exchange::SplitArguments arguments,
                 std::function<void(const Error &, const exchange::Subgroup &)> done) {
  if (subgroups_[rank].size() >= limits::kGroups) {
    fail(MUSTER_ERR_LIMIT, "rank {} already holds {} subgroups, which is the limit", rank,
         limits::kGroups);
  }
  arguments.node = identity_.id;
  arguments.serial = ++last_serial_;
  allgather_.enter(group, rank, {wire::Operation::split}, wire::encode(arguments),
                   [this, rank, color = arguments.color,
                    done = std::move(done)](const exchange::RoundResult &outcome) {
                     if (outcome.error() || color < 0) return done(outcome.error(), {});
                     const exchange::Subgroup subgroup =
                         exchange::subgroup_of(color, outcome.parts());
                     allgather_.define(subgroup.id, RankSet::of(subgroup.members), subgroup.nodes);
                     subgroups_[rank].insert(subgroup.id);
                     done({}, subgroup);
                   });
}

wire::local::ProgramEpoch Node::epoch(Rank rank) {
  return std::max(epochs_[rank], {allgather_.completed(kWorld), 0});
}

void Node::end_program(Rank rank) { ++(epochs_[rank] = epoch(rank)).programs; }

void Node::release(GroupId group, Rank rank) {
  if (subgroups_[rank].erase(group) == 0) return;
  store_.take(group, rank);
  if (allgather_.release(group, rank)) store_.forget(group);
}

void Node::release_subgroups(Rank rank) {
  while (!subgroups_[rank].empty()) release(*subgroups_[rank].begin(), rank);
}

void Node::with_layout(Rank rank, std::function<void(const Error &, const step::Layout *)> done) {
  if (!layout_ && identity_.node_count == 1) {
    layout_.emplace(wire::Roster{identity_.entry}, identity_.size);
  }
  if (layout_) return done({}, &*layout_);
  publish_cache_.fetch(
      rank, health::prefixed(health::KeySpace::roster), std::nullopt,
      [this, done = std::move(done)](const Error &error, const SharedBytes &roster) {
        if (error) return done(error, nullptr);
        if (!layout_) {
          layout_.emplace(wire::decode<wire::Roster>(*roster), identity_.size);
        }
        done({}, &*layout_);
      });
}

}  // namespace muster::core
