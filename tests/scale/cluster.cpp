#include "tests/scale/cluster.hpp"

#include <set>

#include "netselect/hub_coordinator.hpp"
#include "overlay/sealed.hpp"

namespace muster::scale {
namespace {

// A record's length and its authenticator; then Ethernet's, IP's and TCP's headers on jumbo frames.
constexpr size_t kSealing = 21;
constexpr size_t kFraming = 90;
constexpr size_t kPacket = 8948;

constexpr NodeId kFullyBookedEvery = 256;

Address address_of(NodeId node) {
  return {str_format("10.1.{}.{}", node / 256, node % 256), 40000};
}

}  // namespace

// No machine has room for every node's copy of a large result. So segments skip the codec, and stay
// shared, but for those nodes whose memory is measured.
struct Cluster::Parcel {
  explicit Parcel(const step::Message &message) {
    is_upward = message.as<exchange::UpwardSegment>() != nullptr;
    if (const exchange::Segment *whole =
            is_upward ? message.as<exchange::UpwardSegment>() : message.as<exchange::Segment>()) {
      segment = *whole;
      size = step::Message(exchange::Segment{}).encode().size() + segment->runs->size();
    } else {
      bytes = message.encode();
      size = bytes.size();
    }
    is_sealed = overlay::suits_sealing(size);
    size += kSealing + (is_sealed ? overlay::kSealedHead : 0);
  }

  bool has_the_body_of(const Parcel &other) const {
    return segment ? other.segment && (other.segment->runs == segment->runs ||
                                       *other.segment->runs == *segment->runs)
                   : bytes == other.bytes;
  }

  std::optional<exchange::Segment> segment;
  bool is_upward = false;
  bool is_sealed = false;
  Bytes bytes;
  size_t size = 0;
};

class Cluster::Host : public step::Transport {
 public:
  Host(Cluster &cluster, NodeId id) : cluster_(cluster), model_(cluster.model_), id_(id) {
    if (id == kHub) return;
    on<step::Located>([this](NodeId, const step::Located &located) {
      for (const step::NodeAddress &other : located.others) known_.insert(other.node);
      if (!links_.contains(located.node)) dial(located.node);
    });
    on<netselect::Selection>([this](NodeId, const netselect::Selection &) {
      send(kHub, step::Listening{address_of(id_)});
      cluster_.release(id_ * cluster_.ranks_each_);
    });
  }

  // Once the host is free, and has spent `cost`.
  void work(double cost, const std::function<void()> &action) {
    auto &cores = cluster_.cores_free_at_;
    const auto core = std::min_element(cores.begin(), cores.end());
    clock = std::max({clock, cluster_.now_, core == cores.end() ? 0 : *core}) + cost;
    const Booking booking(&usage.memory);
    const Time start = Clock::now();
    action();
    usage.real_time += Clock::now() - start;
    if (core != cores.end()) *core = clock;
  }

  // A connection takes a round trip, and so do the hellos.
  void dial(NodeId to) {
    clock += model_.handshake;
    cluster_.at(clock + 3 * model_.latency, [this, to] {
      Host &peer = cluster_.host(to);
      peer.work(model_.handshake, [&] {
        cluster_.at(peer.clock + model_.latency, [this, to] { work(0, [&] { linked(to); }); });
      });
    });
  }

  void multicast(std::span<const NodeId> to, const step::Message &message) override {
    if (to.empty()) return;
    const Booking booking(nullptr);
    const auto parcel = std::make_shared<const Parcel>(message);
    std::shared_ptr<void> queued(
        nullptr, [this, size = parcel->size](void *) { usage.memory.refund(size); });
    usage.memory.charge(parcel->size);
    // As in overlay::NodeLinks: a sealed message is encrypted once, and not again when forwarded.
    const bool is_sealed = parcel->is_sealed && id_ != kHub && to.front() != kHub;
    const bool is_forwarded =
        received_ != nullptr && received_from_ != kHub && parcel->has_the_body_of(*received_);
    if (is_sealed && !is_forwarded) clock += cipher_cost(*parcel);
    for (const NodeId peer : to) {
      const auto transmit = [=, this] {
        clock += model_.message + (is_sealed ? 0 : cipher_cost(*parcel));
        this->transmit(peer, parcel, queued);
      };
      if (id_ == kHub || links_.contains(peer)) {
        transmit();
        continue;
      }
      unsent_[peer].emplace_back(transmit);
      if (unsent_[peer].size() > 1) continue;
      peer == kHub || known_.contains(peer) ? dial(peer) : send(kHub, step::Locate{peer});
    }
  }

  Time now() const override {
    return Time(std::chrono::nanoseconds(static_cast<int64_t>(clock * 1000)));
  }

  Timer after(Duration delay, std::function<void()> action) override {
    struct TimerEntry : Cancellable {
      std::shared_ptr<std::function<void()>> action;
    };
    auto timer = std::make_unique<TimerEntry>();
    timer->action = std::make_shared<std::function<void()>>(std::move(action));
    cluster_.at(clock + 1000.0 * static_cast<double>(delay.count()),
                [this, held = std::weak_ptr(timer->action)] {
                  if (!held.expired()) work(model_.message, *held.lock());
                });
    return timer;
  }

  Usage usage;
  double clock = 0;
  std::optional<core::Node> node;
  std::optional<core::Hub> hub;
  std::optional<netselect::Coordinator> coordinator;

 private:
  double cipher_cost(const Parcel &parcel) const {
    return model_.byte * static_cast<double>(parcel.size);
  }

  void linked(NodeId peer) {
    links_.insert(peer);
    if (const auto waiting = unsent_.extract(peer)) {
      for (const auto &transmit : waiting.mapped()) transmit();
    }
  }

  void transmit(NodeId to, const std::shared_ptr<const Parcel> &parcel,
                const std::shared_ptr<void> &queued) {
    const size_t size = parcel->size + kFraming * (1 + parcel->size / kPacket);
    const double on_wire = static_cast<double>(size) / model_.bytes_per_microsecond;
    usage.sent += size;
    const double start = std::max(clock, out_free_at_);
    out_free_at_ = start + on_wire;
    cluster_.at(start + model_.latency, [=, this, queued = queued] {
      Host &peer = cluster_.host(to);
      peer.usage.received += size;
      peer.in_free_at_ = std::max(peer.in_free_at_, cluster_.now_) + on_wire;
      cluster_.at(peer.in_free_at_, [&peer, parcel, from = id_] {
        peer.work(peer.model_.message + peer.cipher_cost(*parcel),
                  [&] { peer.take(from, *parcel); });
      });
    });
  }

  void take(NodeId from, const Parcel &parcel) {
    if (id_ != kHub && !links_.contains(from)) linked(from);
    usage.memory.charge(parcel.size);
    std::tie(received_, received_from_) = std::tuple(&parcel, from);
    if (!parcel.segment) {
      receive(from, parcel.bytes);
    } else if (parcel.is_upward) {
      deliver(from, exchange::UpwardSegment{*parcel.segment});
    } else if (id_ % kFullyBookedEvery == 0) {
      receive(from, step::Message(*parcel.segment).encode());
    } else {
      deliver(from, *parcel.segment);
    }
    received_ = nullptr;
    usage.memory.refund(parcel.size);
  }

  Cluster &cluster_;
  const Model &model_;
  const NodeId id_;
  const Parcel *received_ = nullptr;
  NodeId received_from_ = 0;
  double out_free_at_ = 0;
  double in_free_at_ = 0;
  std::set<NodeId> links_;
  std::set<NodeId> known_;
  std::map<NodeId, std::vector<std::function<void()>>> unsent_;
};

Cluster::Cluster(uint32_t nodes, uint32_t ranks_each, const Settings &settings, const Model &model)
    : model_(model), ranks_each_(ranks_each), cores_free_at_(static_cast<size_t>(model.cores)) {
  const uint32_t size = nodes * ranks_each;
  for (NodeId id = 0; id < nodes; ++id) {
    Host &added = *hosts_.emplace_back(std::make_unique<Host>(*this, id));
    const Booking booking(&added.usage.memory);
    const auto ranks = RankSet::of_runs({{id * ranks_each, (id + 1) * ranks_each - 1}});
    added.node.emplace(
        core::Node::Identity{"1.0", id, nodes, size, {str_format("n{}", id), ranks, 0, size}},
        settings, added);
  }
  Host &added = *hosts_.emplace_back(std::make_unique<Host>(*this, kHub));
  step::Launcher &launcher = *this;
  added.hub.emplace(added, launcher, settings);
  added.coordinator.emplace(added, added.hub->nodes(), launcher);
}

// One host's memory can be in another's hands, so no account goes before all of that has.
Cluster::~Cluster() {
  for (const auto &each : hosts_) {
    each->node.reset();
    each->coordinator.reset();
    each->hub.reset();
  }
  events_ = {};
}

const Cluster::Usage &Cluster::usage(NodeId id) const { return host(id).usage; }

void Cluster::at(double time, std::function<void()> action) {
  const Booking booking(nullptr);
  events_.push({time, ++last_order_, std::move(action)});
}

void Cluster::step() {
  if (events_.empty()) fail(MUSTER_ERR_TIMEOUT, "the simulated step hangs");
  const Event event = std::move(const_cast<Event &>(events_.top()));
  events_.pop();
  now_ = event.time;
  event.action();
}

void Cluster::rest() {
  while (!events_.empty()) step();
  for (const auto &each : hosts_) now_ = std::max(now_, each->clock);
  for (const auto &each : hosts_) {
    Usage &usage = each->usage;
    usage = {.memory = {usage.memory.live, usage.memory.live}};
  }
}

double Cluster::run(size_t releases) {
  const double start = now_;
  for (unreleased_ = releases; unreleased_ > 0;) step();
  return last_release_ - start;
}

void Cluster::release(Rank rank) {
  last_release_ = std::max(last_release_, host(rank / ranks_each_).clock += model_.rank);
  --unreleased_;
}

void Cluster::end_step(int /*exit_code*/) {
  last_release_ = host(kHub).clock;
  unreleased_ = 0;
}

// All at once, on a cluster with one network, where there is nothing to probe.
double Cluster::join() {
  for (NodeId id = 0; id < node_count(); ++id) {
    Host &joiner = host(id);
    joiner.work(0, [&] {
      const core::Node::Identity &self = joiner.node->identity();
      const std::string address = address_of(id).host;
      joiner.send(kHub,
                  step::Join{id, self.node_count, self.size, self.entry, {address, 0}, self.step});
      if (id == 0) joiner.send(kHub, netselect::Candidates{{address}, {}, 0, {}});
    });
  }
  return run(node_count());
}

double Cluster::on_every_rank(const std::function<void(core::Node &, Rank)> &call) {
  rest();
  const Rank size = node_count() * ranks_each_;
  for (Rank rank = 0; rank < size; ++rank) {
    at(now_, [&, rank] {
      Host &home = host(rank / ranks_each_);
      home.work(model_.rank, [&] { call(*home.node, rank); });
    });
  }
  return run(size);
}

}  // namespace muster::scale
