#include "lib/comm/executor.hpp"

namespace muster::comm {
namespace {

using wire::peer::CallHeader;
using wire::peer::Endpoint;

std::vector<NodeId> nodes_of(const client::Group &group, const std::vector<Bytes> &endpoints) {
  std::vector<NodeId> nodes;
  for (uint32_t rank = 0; rank < endpoints.size(); ++rank) {
    const auto endpoint = wire::decode<Endpoint>(endpoints[rank]);
    if (endpoint.versions.newest != wire::peer::kVersions.newest) {
      wire::common_version(wire::peer::kVersions, "this libmuster", endpoint.versions,
                           name_of_rank(group, rank));
    }
    nodes.push_back(endpoint.node);
  }
  return nodes;
}

}  // namespace

// SendOperation and RecvOperation are the two halves of a step. Each advance() transfers what it
// can without blocking, and returns whether it made progress.

class Executor::SendOperation : NonCopyable {
 public:
  SendOperation(Link *link, const ScheduleStep::Send &send, const Operands &operands,
                const CallCheck *check)
      : link_(link), data_(operands.at(send.from) + send.range.offset, send.range.size) {
    if (link == nullptr) data_ = {};
    if (link == nullptr || check == nullptr) return;
    const bool has_mismatch = !is_valid(*check);
    if (has_mismatch) {
      greatest_ = CallHeader{check->greatest()}.encode();
      data_ = greatest_.bytes();
    }
    least_ = CallHeader{check->least(), has_mismatch ? 0 : static_cast<uint32_t>(data_.size()),
                        has_mismatch}
                 .encode();
    head_ = least_.bytes();
  }

  bool done() const { return head_.empty() && data_.empty(); }
  View unsent() const { return data_; }

  bool advance() {
    if (done()) return false;
    const size_t size = link_->write(head_, data_);
    const size_t of_head = std::min(size, head_.size());
    head_.remove_prefix(of_head);
    data_.remove_prefix(size - of_head);
    return size > 0;
  }

 private:
  Link *link_;
  CallHeader::Encoded least_;
  CallHeader::Encoded greatest_;
  View head_;
  View data_;
};

class Executor::RecvOperation {
 public:
  RecvOperation(Link *link, const ScheduleStep::Receive &receive, const Operands &operands,
                CallCheck *check)
      : link_(link),
        action_(receive.action),
        reduction_(operands.reduction),
        mine_(operands.at(receive.mine) + receive.range.offset),
        out_(operands.out + receive.range.offset),
        remaining_(link == nullptr ? 0 : receive.range.size),
        pending_check_(link == nullptr ? nullptr : check) {}

  bool done() const { return pending_check_ == nullptr && remaining_ == 0; }

  // How many bytes may be received now. An in-place exchange must not overwrite bytes that have not
  // been sent yet.
  size_t room(View unsent) const {
    const auto ahead =
        reinterpret_cast<uintptr_t>(unsent.data()) - reinterpret_cast<uintptr_t>(out_);
    const size_t room = unsent.empty() || discards_ ? remaining_ : std::min(remaining_, ahead);
    return room < unit() ? 0 : room;
  }
  bool wants_input(View unsent) const { return pending_check_ != nullptr || room(unsent) > 0; }

  bool advance(View unsent) {
    if (pending_check_ != nullptr) return read_header();
    const size_t most = room(unsent);
    if (most == 0) return false;
    const size_t size = action_ == ScheduleStep::Action::copy && !discards_
                            ? link_->read({out_, most})
                            : combine_or_discard(most);
    remaining_ -= size;
    if (!discards_) {
      mine_ += size;
      out_ += size;
    }
    return size > 0;
  }

 private:
  size_t unit() const {
    return action_ == ScheduleStep::Action::copy || discards_ ? 1 : reduction_.element_size();
  }

  bool read_header() {
    constexpr size_t kSize = CallHeader::Encoded::kSize;
    const View head =
        link_->peek(kSize, kSize + (action_ == ScheduleStep::Action::copy ? 0 : remaining_));
    if (head.empty()) return false;
    const CallHeader theirs = CallHeader::decode(CallHeader::Encoded(head));
    link_->consume(kSize);
    pending_check_->add(theirs.made);
    if (theirs.has_mismatch) return true;
    discards_ = !is_valid(*pending_check_);
    if (!discards_ && theirs.data_size != remaining_) {
      fail(MUSTER_ERR_PROTOCOL, "a rank sent {} bytes in place of {}", theirs.data_size,
           remaining_);
    }
    remaining_ = theirs.data_size;
    pending_check_ = nullptr;
    return true;
  }

  size_t combine_or_discard(size_t most) {
    const View theirs = link_->peek(unit(), remaining_);
    if (theirs.empty()) return 0;
    const size_t size = std::min(theirs.size(), most) / unit() * unit();
    if (!discards_) {
      const bool mine_first = action_ == ScheduleStep::Action::mine_op_theirs;
      reduction_.combine(out_, mine_first ? mine_ : theirs.data(),
                         mine_first ? theirs.data() : mine_, size);
    }
    link_->consume(size);
    return size;
  }

  Link *link_;
  ScheduleStep::Action action_;
  const Reduction &reduction_;
  const char *mine_;
  char *out_;
  size_t remaining_;
  CallCheck *pending_check_;
  // Set if the ranks' calls differ: the incoming data is then read and dropped.
  bool discards_ = false;
};

Executor::Executor(client::Group &group)
    : group_(group),
      endpoints_(group.gather_all_results(
          wire::Operation::allreduce,
          [&] { return wire::encode(connector_.emplace(group).endpoint()); })),
      schedules_(nodes_of(group, endpoints_), group.rank()),
      check_schedule_(schedules_.allreduce(MUSTER_DOUBLING, 0, 1)),
      links_(group.size()) {}

void Executor::begin(CallKind kind) {
  kind_ = kind;
  ++calls_;
  waiter_.emplace(*group_.backend());
}

void Executor::check_call(CallCheck &check, const Operands &operands, size_t size) {
  for (ScheduleStep &step : check_schedule_) {
    step.send.range.size = size;
    step.receive.range.size = size;
    run_step(step, operands, &check);
  }
}

void Executor::run(const Schedule &schedule, const Operands &operands) {
  for (const ScheduleStep &step : schedule) run_step(step, operands, nullptr);
}

void Executor::run_step(const ScheduleStep &step, const Operands &operands, CallCheck *check) {
  const bool has_no_header = check == nullptr;
  const uint32_t to = has_no_header && step.send.range.size == 0 ? kNoRank : step.send.to;
  const uint32_t from = has_no_header && step.receive.range.size == 0 ? kNoRank : step.receive.from;
  connect(to, from);
  Link *out = to == kNoRank ? nullptr : links_[to].get();
  Link *in = from == kNoRank ? nullptr : links_[from].get();

  SendOperation sending(out, step.send, operands, check);
  RecvOperation receiving(in, step.receive, operands, check);
  const auto advance = [&] {
    const bool sent = sending.advance();
    const bool moved = receiving.advance(sending.unsent()) || sent;
    if (moved) waiter_->moved();
    return moved;
  };
  while (!sending.done() || !receiving.done()) {
    if (advance() || waiter_->spin()) continue;
    std::vector<pollfd> watched;
    if (!sending.done()) watched.push_back(out->prepare_sleep(POLLOUT));
    if (receiving.wants_input(sending.unsent())) watched.push_back(in->prepare_sleep(POLLIN));
    // The wait lists no rank as needed: a link reports its peer's exit itself, after the data that
    // was still in flight.
    if (!advance()) waiter_->sleep(watched, Time::max(), [this] { return wait_info({}); });
    if (out != nullptr) out->finish_sleep();
    if (in != nullptr) in->finish_sleep();
  }
}

// Makes the links to both ranks, if they are missing. Of two ranks, the lower one connects.
void Executor::connect(uint32_t one, uint32_t other) {
  const auto lacks = [&](uint32_t rank) { return rank != kNoRank && !links_[rank]; };
  if (!lacks(one) && !lacks(other)) return;
  const std::set<uint32_t> ranks{one, other};
  for (const uint32_t rank : ranks) {
    if (lacks(rank) && rank > group_.rank()) {
      connector_->connect_to(rank, wire::decode<Endpoint>(endpoints_[rank]));
    }
  }
  for (;;) {
    for (Connector::Result &result : connector_->advance()) {
      if (result.error) throw Exception(result.error);
      links_[result.rank] = std::move(result.link);
      waiter_->moved();
    }
    RankSet missing;
    for (const uint32_t rank : ranks) {
      if (lacks(rank)) missing.add(group_.world_rank(rank));
    }
    if (missing.empty()) return;
    std::vector<pollfd> watched;
    const Time due = connector_->add_poll_fds(watched);
    waiter_->sleep(watched, due, [&] { return wait_info(missing); });
  }
}

Error Executor::close_after_error(Error error) {
  links_.clear();
  connector_.reset();
  // The rank that closed the link may only have been propagating a failure, so ask for the cause.
  return waiter_->await_verdict(wait_info(members()), std::move(error));
}

RankSet Executor::members() const {
  std::vector<Rank> ranks(group_.size());
  for (uint32_t rank = 0; rank < ranks.size(); ++rank) ranks[rank] = group_.world_rank(rank);
  std::sort(ranks.begin(), ranks.end());
  return RankSet::of(ranks);
}

wire::WaitInfo Executor::wait_info(RankSet needs) const {
  wire::WaitInfo wait_info{str_format("{} {}", name_of(kind_), calls_), members(),
                           std::move(needs)};
  if (group_.size() < group_.backend()->welcome().size) {
    wait_info.name += " of ranks " + wait_info.members.text(8);
  }
  return wait_info;
}

}  // namespace muster::comm
