#include "tests/unit/fake_step.hpp"

namespace muster::test {
namespace {

uint32_t size_of(const wire::Roster &roster) {
  size_t size = 0;
  for (const wire::NodeEntry &entry : roster) size += entry.ranks.size();
  return static_cast<uint32_t>(size);
}

std::string name_of(NodeId id) { return id == kHub ? "hub" : std::to_string(id); }

}  // namespace

Placement plane(uint32_t size, uint32_t nodes, uint32_t width) {
  Placement placement(size);
  for (Rank rank = 0; rank < size; ++rank) placement[rank] = rank / width % nodes;
  return placement;
}

Placement any_placement(Random &random) {
  const uint32_t nodes = random.between(1, 9);
  const uint32_t each = random.between(1, 4);
  if (random.one_in(2)) return plane(nodes * each, nodes, random.between(1, each));
  Placement placement;
  for (NodeId node = 0; node < nodes; ++node) {
    placement.insert(placement.end(), random.between(1, 4), node);
  }
  if (random.one_in(2)) random.shuffle(placement);
  return placement;
}

wire::Roster roster_of(const Placement &placement) {
  wire::Roster roster(*std::max_element(placement.begin(), placement.end()) + 1);
  for (Rank rank = 0; rank < placement.size(); ++rank) {
    wire::NodeEntry &entry = roster[placement[rank]];
    entry.host = str_format("n{}", placement[rank]);
    entry.ranks.add(rank);
    entry.component_size = static_cast<uint32_t>(placement.size());
  }
  return roster;
}

class FakeStep::TimerEntry : public Cancellable {
 public:
  TimerEntry(Timers &timers, Time due, std::function<void()> action)
      : timers_(timers), action_(std::move(action)) {
    timers.emplace(due, this);
  }
  ~TimerEntry() override { cancel(); }

  void fire() {
    cancel();
    std::exchange(action_, nullptr)();
  }

 private:
  void cancel() {
    std::erase_if(timers_, [this](const auto &entry) { return entry.second == this; });
  }

  Timers &timers_;
  std::function<void()> action_;
};

class FakeStep::Port : public step::Transport {
 public:
  Port(FakeStep &step, NodeId self) : step_(step), self_(self) {}

  void multicast(std::span<const NodeId> to, const step::Message &message) override {
    for (const NodeId id : to) step_.post(self_, id, message);
  }
  bool has_unconnected_nodes() const override { return step_.has_unconnected_nodes; }
  Time now() const override {
    return step_.now_ + std::chrono::hours(self_ == kHub ? 3 : self_ % 7);
  }
  Timer after(Duration delay, std::function<void()> action) override {
    return std::make_unique<TimerEntry>(step_.timers_, step_.now_ + delay, std::move(action));
  }

 private:
  FakeStep &step_;
  NodeId self_;
};

FakeStep::FakeStep(const wire::Roster &roster, const Settings &settings, Random &random)
    : random_(random), layout_(roster, size_of(roster)) {
  const auto port = [this](NodeId id) -> Port & {
    return *(ports_[id] = std::make_unique<Port>(*this, id));
  };
  hub_.emplace(port(kHub), *this, settings);
  torch_store_.emplace(hub_transport(), hub_->nodes());
  const auto count = static_cast<uint32_t>(roster.size());
  for (NodeId id = 0; id < count; ++id) {
    const core::Node::Identity identity{"7.0", id, count, size(), roster[id]};
    nodes_.push_back(std::make_unique<core::Node>(identity, settings, port(id)));
    nodes_.back()->start();
    const Address address{"::1", static_cast<uint16_t>(6000 + id)};
    post(id, kHub, step::Join{id, count, size(), roster[id], address, "7.0"});
  }
}

FakeStep::~FakeStep() = default;

step::Transport &FakeStep::hub_transport() { return *ports_.at(kHub); }

std::vector<Rank> FakeStep::shuffled_ranks() {
  std::vector<Rank> ranks = RankSet::below(size()).list();
  random_.shuffle(ranks);
  return ranks;
}

void FakeStep::post(NodeId from, NodeId to, const step::Message &message) {
  sent.push_back({from, to, message.encode()});
  if (is_gone(to)) {
    queues_[{to, from}].emplace_back();
    return;
  }
  links_[{from, to}].keep(share(Bytes(sent.back().bytes)));
  links_.try_emplace({to, from});
  queues_[{from, to}].emplace_back(sent.back().bytes);
}

bool FakeStep::deliver_one() {
  std::vector<decltype(queues_)::iterator> open;
  for (auto queue = queues_.begin(); queue != queues_.end(); ++queue) {
    const Link &link = queue->first;
    if (trees_are_stalled && link.first != kHub && link.second != kHub) continue;
    if (!cut_off.contains(link.first) && !cut_off.contains(link.second)) open.push_back(queue);
  }
  if (open.empty()) return false;
  const auto queue = open[random_.below(open.size())];
  const auto [from, to] = Link(queue->first);
  const std::optional<Bytes> bytes = std::move(queue->second.front());
  queue->second.pop_front();
  if (queue->second.empty()) queues_.erase(queue);

  if (is_gone(to)) return true;
  if (!bytes) {
    to == kHub ? hub().link_closed(from) : ports_.at(to)->node_gone(from);
    return true;
  }
  overlay::Sequence &sequence = links_.at({to, from});
  if (!sequence.receive(*bytes)) return true;
  if (const auto acknowledge = sequence.take_acknowledgement(); acknowledge && !is_gone(from)) {
    queues_[{to, from}].emplace_back(step::Message(*acknowledge).encode());
  }
  if (drops_wait_failures && step::decode_as<health::WaitFailed>(*bytes)) return true;
  ports_.at(to)->receive(from, *bytes);
  return true;
}

// What was not lost can still arrive on the old connection, after the ends have counted.
void FakeStep::break_a_link() {
  if (links_.empty()) return;
  const auto [one, other] = std::next(links_.begin(), random_.below(links_.size()))->first;
  if (is_gone(one) || is_gone(other)) return;
  for (const Link &link : {Link(one, other), Link(other, one)}) {
    auto &queue = queues_[link];
    queue.resize(random_.below(queue.size() + 1));
    const overlay::Sequence &sequence = links_.at(link);
    queue.emplace_back(step::Message(sequence.resume_point()).encode());
    for (const SharedBytes &message : sequence.kept()) queue.emplace_back(*message);
  }
}

void FakeStep::lose_hub(NodeId id) { ports_.at(id)->node_gone(kHub); }

void FakeStep::deliver_some() {
  for (uint32_t left = random_.below(4); left > 0; --left) deliver_one();
}

void FakeStep::settle() {
  for (int delivered = 0; deliver_one(); ++delivered) EXPECT(delivered < 100000);
}

void FakeStep::advance(Duration time) {
  const Time end = now_ + time;
  while (!timers_.empty() && timers_.begin()->first <= end) {
    now_ = timers_.begin()->first;
    timers_.begin()->second->fire();
  }
  now_ = end;
}

void FakeStep::pass(Duration time) {
  const Time end = now_ + time;
  for (settle(); !timers_.empty() && timers_.begin()->first <= end; settle()) {
    advance(std::chrono::ceil<Duration>(timers_.begin()->first - now_));
  }
  now_ = end;
}

void FakeStep::leave(NodeId id) {
  post(id, kHub, step::Leave{});
  close_links(id);
}

// Its Join is never lost: no task runs before the hub has that.
void FakeStep::kill(NodeId id) {
  for (auto &[link, queue] : queues_) {
    const bool has_join =
        link.second == kHub && links_.at({kHub, link.first}).resume_point().received == 0;
    if (link.first == id && !has_join) queue.resize(random_.below(queue.size() + 1));
  }
  close_links(id);
}

void FakeStep::close_links(NodeId id) {
  nodes_.at(id).reset();
  for (const auto &[link, sequence] : links_) {
    if (link.first == id) queues_[link].emplace_back();
  }
}

std::vector<std::string> FakeStep::carried(size_t type) const {
  std::vector<std::string> links;
  for (const Sent &message : sent) {
    if (wire::decode<uint8_t>(message.bytes) != type) continue;
    links.push_back(name_of(message.from) + ">" + name_of(message.to));
  }
  std::sort(links.begin(), links.end());
  return links;
}

}  // namespace muster::test
