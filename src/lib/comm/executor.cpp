#include "lib/comm/executor.hpp"

namespace muster::comm {
namespace {

using wire::peer::Card;
using wire::peer::Opening;

std::vector<NodeId> nodes_of(const client::Group &group, const std::vector<Bytes> &cards) {
  std::vector<NodeId> nodes;
  for (uint32_t rank = 0; rank < cards.size(); ++rank) {
    const auto card = wire::decode<Card>(cards[rank]);
    if (card.versions.newest != wire::peer::kVersions.newest) {
      wire::common_version(wire::peer::kVersions, "this libmuster", card.versions,
                           name_of_rank(group, rank));
    }
    nodes.push_back(card.node);
  }
  return nodes;
}

}  // namespace

// The two halves of a step. Each advance() moves what it can, and says whether that was anything.

class Mesh::Sending : NonCopyable {
 public:
  Sending(Link *link, const Step::Send &send, const Operands &operands, const Accord *accord)
      : link_(link), data_(operands.at(send.from) + send.range.offset, send.range.size) {
    if (link == nullptr) data_ = {};
    if (link == nullptr || accord == nullptr) return;
    const bool disputed = !holds(*accord);
    if (disputed) {
      greatest_ = Opening{accord->greatest}.encode();
      data_ = greatest_.bytes();
    }
    least_ = Opening{accord->least, disputed ? 0 : static_cast<uint32_t>(data_.size()), disputed}
                 .encode();
    head_ = least_.bytes();
  }

  bool done() const { return head_.empty() && data_.empty(); }
  View unsent() const { return data_; }

  bool advance(Conduit *conduit) {
    if (done()) return false;
    const size_t size =
        conduit != nullptr ? link_->lend(data_, *conduit) : link_->write(head_, data_);
    const size_t of_head = std::min(size, head_.size());
    head_.remove_prefix(of_head);
    data_.remove_prefix(size - of_head);
    return size > 0;
  }

 private:
  Link *link_;
  Opening::Encoded least_;
  Opening::Encoded greatest_;
  View head_;
  View data_;
};

class Mesh::Receiving {
 public:
  Receiving(Link *link, const Step::Receive &receive, const Operands &operands, Accord *accord)
      : link_(link),
        use_(receive.use),
        reduction_(operands.reduction),
        mine_(operands.at(receive.mine) + receive.range.offset),
        out_(operands.out + receive.range.offset),
        left_(link == nullptr ? 0 : receive.range.size),
        awaited_(link == nullptr ? nullptr : accord) {}

  bool done() const { return awaited_ == nullptr && left_ == 0; }

  // A swap in place must not overwrite what has yet to be sent, and so waits for the sending.
  size_t room(View unsent) const {
    const auto ahead =
        reinterpret_cast<uintptr_t>(unsent.data()) - reinterpret_cast<uintptr_t>(out_);
    const size_t room = unsent.empty() || discards_ ? left_ : std::min(left_, ahead);
    return room < unit() ? 0 : room;
  }
  bool is_listening(View unsent) const { return awaited_ != nullptr || room(unsent) > 0; }

  bool advance(View unsent) {
    if (awaited_ != nullptr) return take_opening();
    const size_t most = room(unsent);
    if (most == 0) return false;
    const size_t size =
        use_ == Step::Use::copy && !discards_ ? link_->read({out_, most}) : use(most);
    left_ -= size;
    if (!discards_) {
      mine_ += size;
      out_ += size;
    }
    return size > 0;
  }

 private:
  size_t unit() const {
    return use_ == Step::Use::copy || discards_ ? 1 : reduction_.element_size();
  }

  bool take_opening() {
    constexpr size_t kSize = Opening::Encoded::kSize;
    const View head = link_->peek(kSize, kSize + (use_ == Step::Use::copy ? 0 : left_));
    if (head.empty()) return false;
    const Opening theirs = Opening::decode(Opening::Encoded(head));
    link_->consume(kSize);
    merge(*awaited_, theirs.intent);
    if (theirs.disputed) return true;
    discards_ = !holds(*awaited_);
    if (!discards_ && theirs.following != left_) {
      fail(MUSTER_ERR_PROTOCOL, "a rank sent {} bytes in place of {}", theirs.following, left_);
    }
    left_ = theirs.following;
    awaited_ = nullptr;
    return true;
  }

  size_t use(size_t most) {
    const View theirs = link_->peek(unit(), left_);
    if (theirs.empty()) return 0;
    const size_t size = std::min(theirs.size(), most) / unit() * unit();
    if (!discards_) {
      const bool mine_first = use_ == Step::Use::mine_op_theirs;
      reduction_.combine(out_, mine_first ? mine_ : theirs.data(),
                         mine_first ? theirs.data() : mine_, size);
    }
    link_->consume(size);
    return size;
  }

  Link *link_;
  Step::Use use_;
  const Reduction &reduction_;
  const char *mine_;
  char *out_;
  size_t left_;
  Accord *awaited_;
  // The data belongs to some other call than this rank's.
  bool discards_ = false;
};

Mesh::Mesh(client::Group &group)
    : group_(group),
      cards_(group.from_each(wire::Operation::allreduce,
                             [&] { return wire::encode(switchboard_.emplace(group).card()); })),
      planner_(nodes_of(group, cards_), group.rank()),
      opening_(planner_.allreduce(MUSTER_DOUBLING, 0, 1)),
      links_(group.size()) {}

void Mesh::begin(Kind kind) {
  kind_ = kind;
  ++calls_;
  waiter_.emplace(*group_.backend());
}

void Mesh::agree(Accord &accord, const Operands &operands, size_t size) {
  for (Step &step : opening_) {
    step.send.range.size = size;
    step.receive.range.size = size;
    take(step, operands, &accord, nullptr);
  }
}

void Mesh::run(const Plan &plan, const Operands &operands, Memory memory) {
  Conduit conduit(group_.local_size());
  for (const Step &step : plan) {
    take(step, operands, nullptr, memory == Memory::lent ? &conduit : nullptr);
  }
  if (memory == Memory::copied) return;
  Accord all_have_received{{Kind::barrier}, {Kind::barrier}};
  agree(all_have_received, operands, 0);
}

void Mesh::take(const Step &step, const Operands &operands, Accord *accord, Conduit *conduit) {
  const bool bare = accord == nullptr;
  const uint32_t to = bare && step.send.range.size == 0 ? kNobody : step.send.to;
  const uint32_t from = bare && step.receive.range.size == 0 ? kNobody : step.receive.from;
  connect(to, from);
  Link *out = to == kNobody ? nullptr : links_[to].get();
  Link *in = from == kNobody ? nullptr : links_[from].get();

  // What a swap sends is overwritten as it goes.
  const bool overwrites = operands.at(step.send.from) + step.send.range.offset ==
                          operands.out + step.receive.range.offset;
  if (in != nullptr && overwrites) conduit = nullptr;
  Sending sending(out, step.send, operands, accord);
  Receiving receiving(in, step.receive, operands, accord);
  const auto advance = [&] {
    const bool sent = sending.advance(conduit);
    const bool moved = receiving.advance(sending.unsent()) || sent;
    if (moved) waiter_->moved();
    return moved;
  };
  while (!sending.done() || !receiving.done()) {
    if (advance() || waiter_->spin()) continue;
    std::vector<pollfd> watched;
    if (!sending.done()) watched.push_back(out->doze(POLLOUT));
    if (receiving.is_listening(sending.unsent())) watched.push_back(in->doze(POLLIN));
    // A link shows its rank's end by itself, after whatever was still on its way.
    if (!advance()) waiter_->sleep(watched, Time::max(), [this] { return wait_info({}); });
    if (out != nullptr) out->wake();
    if (in != nullptr) in->wake();
  }
}

// Of two ranks, the lower dials.
void Mesh::connect(uint32_t one, uint32_t other) {
  const auto lacks = [&](uint32_t rank) { return rank != kNobody && !links_[rank]; };
  if (!lacks(one) && !lacks(other)) return;
  const std::set<uint32_t> ranks{one, other};
  for (const uint32_t rank : ranks) {
    if (lacks(rank) && rank > group_.rank()) {
      switchboard_->dial(rank, wire::decode<Card>(cards_[rank]));
    }
  }
  for (;;) {
    for (Switchboard::Outcome &outcome : switchboard_->advance()) {
      if (outcome.error) throw Exception(outcome.error);
      links_[outcome.rank] = std::move(outcome.link);
      waiter_->moved();
    }
    RankSet missing;
    for (const uint32_t rank : ranks) {
      if (lacks(rank)) missing.add(group_.world_rank(rank));
    }
    if (missing.empty()) return;
    std::vector<pollfd> watched;
    const Time due = switchboard_->watch(watched);
    waiter_->sleep(watched, due, [&] { return wait_info(missing); });
  }
}

Error Mesh::give_up(Error error) {
  links_.clear();
  switchboard_.reset();
  // The rank that hung up may only have been passing a failure on.
  return waiter_->inquire(wait_info(members()), std::move(error));
}

RankSet Mesh::members() const {
  std::vector<Rank> ranks(group_.size());
  for (uint32_t rank = 0; rank < ranks.size(); ++rank) ranks[rank] = group_.world_rank(rank);
  std::sort(ranks.begin(), ranks.end());
  return RankSet::of(ranks);
}

wire::WaitInfo Mesh::wait_info(RankSet needs) const {
  wire::WaitInfo wait_info{str_format("{} {}", name_of(kind_), calls_), members(),
                           std::move(needs)};
  if (group_.size() < group_.backend()->welcome().size) {
    wait_info.name += " of ranks " + wait_info.members.text(8);
  }
  return wait_info;
}

}  // namespace muster::comm
