// One simulated host: the hub or a node, and a model of its daemon's I/O. A link is located and
// dialled on first use, and a large step's links to the hub start with datagrams.
#pragma once

#include <set>

#include "netselect/hub_coordinator.hpp"
#include "overlay/early_data.hpp"
#include "overlay/sealed.hpp"
#include "tests/scale/cluster.hpp"

namespace muster::scale {

// A record's length and its authenticator; then Ethernet's, IP's and TCP's headers on jumbo frames.
inline constexpr size_t kSealing = 21;
inline constexpr size_t kFraming = 90;
inline constexpr size_t kPacket = 8948;

// A datagram's nonce and tag, and how many datagrams a socket holds by default.
inline constexpr size_t kDatagramSealing = 40;
inline constexpr size_t kSocketQueue = 128;

inline constexpr NodeId kFullyBookedEvery = 256;

inline Address address_of(NodeId node) {
  return {str_format("10.1.{}.{}", node / 256, node % 256), 40000};
}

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
    on<step::Neighbours>([this](NodeId, const step::Neighbours &neighbours) {
      for (const step::NodeAddress &other : neighbours.addresses) {
        const bool is_new = known_.insert(other.node).second;
        if (is_new && unsent_.contains(other.node)) dial(other.node);
      }
    });
    on<netselect::Selection>([this](NodeId, const netselect::Selection &) {
      cluster_.release(id_ * cluster_.ranks_each_);
    });
  }

  // On a cluster with one network, where there is nothing to probe.
  void join() {
    const auto introduce = [this] {
      const core::Node::Identity &self = node->identity();
      const Address address = address_of(id_);
      send(kHub,
           step::Join{id_, self.node_count, self.size, self.entry, {address.host, 0}, self.step});
      if (id_ == 0) send(kHub, netselect::Candidates{{address.host}, {}, 0, {}});
      send(kHub, step::Listening{address});
    };
    if (!step::is_large(cluster_.node_count())) return introduce();
    early_link(kHub).data.batch(introduce);
    dial(kHub);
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
    if (!dialled_.insert(to).second) return;
    clock += model_.handshake;
    cluster_.at(clock + 3 * model_.latency, [this, to] {
      Host &peer = cluster_.host(to);
      peer.dialers_.push_back(this);
      if (peer.dialers_.size() == 1) peer.accept();
    });
  }

  bool has_unconnected_nodes() const override { return id_ == kHub && !early_links_.empty(); }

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
    if (is_sealed && !is_forwarded) clock += cipher_cost(parcel->size);
    for (const NodeId peer : to) {
      if (!links_.contains(peer) && early_links_.contains(peer)) {
        EarlyLink &link = early_link(peer);
        link.sequence.keep(share(parcel->bytes));
        if (message.is_urgent()) link.data.send_kept();
        continue;
      }
      const auto transmit = [=, this] {
        clock += model_.message + (is_sealed ? 0 : cipher_cost(parcel->size));
        this->transmit(peer, parcel->size, [from = id_, parcel, queued](Host &receiver) {
          receiver.work(receiver.cost_of(parcel->size), [&] { receiver.take(from, *parcel); });
        });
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
  // A link to or from the hub of a large step, until it has its connection.
  struct EarlyLink {
    EarlyLink(Host &host, NodeId peer)
        : data(
              sequence, host.id_, std::min(host.id_, peer),
              [&host, peer](const auto &datagram) { host.send_datagram(peer, datagram); },
              [&host](Duration delay, auto action) { return host.after(delay, action); }) {}

    overlay::Sequence sequence;
    overlay::EarlyData data;
  };

  double cipher_cost(size_t size) const { return model_.byte * static_cast<double>(size); }
  double cost_of(size_t size) const { return model_.message + cipher_cost(size); }

  // As in the event loop, which accepts one connection at a time, other work goes first.
  void accept() {
    if (clock > cluster_.now_ && id_ == kHub) return cluster_.at(clock, [this] { accept(); });
    work(model_.handshake, [this] {
      cluster_.at(clock + model_.latency, [dialer = dialers_.front(), id = id_] {
        dialer->work(0, [&] { dialer->linked(id); });
      });
    });
    dialers_.pop_front();
    if (!dialers_.empty()) cluster_.at(clock, [this] { accept(); });
  }

  void linked(NodeId peer) {
    if (links_.insert(peer).second && early_links_.contains(peer)) replay(peer);
    if (const auto waiting = unsent_.extract(peer)) {
      for (const auto &transmit : waiting.mapped()) transmit();
    }
  }

  EarlyLink &early_link(NodeId peer) {
    return early_links_.try_emplace(peer, *this, peer).first->second;
  }

  void send_datagram(NodeId to, const overlay::Datagram &datagram) {
    const Bytes bytes = wire::encode(datagram);
    clock += cost_of(bytes.size());
    transmit(to, bytes.size() + kDatagramSealing,
             [from = id_, bytes](Host &receiver) { receiver.take_datagram(from, bytes); });
  }

  void take_datagram(NodeId from, View bytes) {
    std::erase_if(datagrams_read_at_, [this](double time) { return time <= cluster_.now_; });
    if (datagrams_read_at_.size() >= kSocketQueue) return;
    work(cost_of(bytes.size()), [&] {
      datagrams_read_at_.push_back(clock);
      if (links_.contains(from)) return;
      early_link(from).data.receive(wire::decode<overlay::Datagram>(bytes),
                                    [&](View message) { receive(from, message); });
    });
  }

  // Each end starts the connection with all that it has kept, in one write.
  void replay(NodeId peer) {
    EarlyLink &link = early_link(peer);
    link.data.stop();
    overlay::Datagram kept{link.sequence.resume_point()};
    for (const SharedBytes &message : link.sequence.kept()) kept.messages.emplace_back(*message);
    const Bytes bytes = wire::encode(kept);
    clock += cost_of(bytes.size());
    transmit(peer, bytes.size() + kSealing, [from = id_, bytes](Host &receiver) {
      receiver.work(receiver.cost_of(bytes.size()), [&] { receiver.take_replay(from, bytes); });
    });
  }

  void take_replay(NodeId from, View bytes) {
    overlay::Sequence &sequence = early_link(from).sequence;
    linked(from);
    const auto kept = wire::decode<overlay::Datagram>(bytes);
    sequence.receive(step::Message(kept.resume).encode());
    for (const View message : kept.messages) {
      if (sequence.receive(message)) receive(from, message);
    }
    early_links_.erase(from);
    if (id_ == kHub) cluster_.last_connection_ = clock;
  }

  void transmit(NodeId to, size_t payload, const std::function<void(Host &)> &on_arrival) {
    const Booking booking(nullptr);
    const size_t size = payload + kFraming * (1 + payload / kPacket);
    const double on_wire = static_cast<double>(size) / model_.bytes_per_microsecond;
    usage.sent += size;
    const double start = std::max(clock, out_free_at_);
    out_free_at_ = start + on_wire;
    cluster_.at(start + model_.latency, [=, this] {
      Host &peer = cluster_.host(to);
      peer.usage.received += size;
      peer.in_free_at_ = std::max(peer.in_free_at_, cluster_.now_) + on_wire;
      cluster_.at(peer.in_free_at_, [&peer, on_arrival] { on_arrival(peer); });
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
  std::set<NodeId> dialled_;
  std::deque<Host *> dialers_;
  std::map<NodeId, EarlyLink> early_links_;
  std::vector<double> datagrams_read_at_;
  std::map<NodeId, std::vector<std::function<void()>>> unsent_;
};

}  // namespace muster::scale
