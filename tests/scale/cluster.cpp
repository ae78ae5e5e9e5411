#include "tests/scale/cluster.hpp"

#include "tests/scale/host.hpp"

namespace muster::scale {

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

// All at once.
double Cluster::join() {
  for (NodeId id = 0; id < node_count(); ++id) host(id).work(0, [&] { host(id).join(); });
  return run(node_count());
}

double Cluster::on_every_rank(const std::function<void(core::Node &, Rank)> &call) {
  for (const auto &each : hosts_) {
    Usage &usage = each->usage;
    usage = {.memory = {usage.memory.live, usage.memory.live}};
  }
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
