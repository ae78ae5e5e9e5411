#include "lib/comm/schedule.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "util/limits.hpp"
#include "util/tree.hpp"

namespace muster::comm {
namespace {

using limits::kKiB;
using Action = ScheduleStep::Action;

// The largest allreduces that use recursive doubling. doc/data.md has the measurements behind the
// thresholds in this file.
constexpr size_t kMaxDoublingOnNode = 16 * kKiB;
constexpr size_t kMaxDoubling = 64 * kKiB;
// With fewer bytes than this for each step, long rings are slower than the tree.
constexpr size_t kMinRingStep = 32 * kKiB;
// The rings work on one batch at a time, of this many bytes for each rank.
constexpr size_t kRingBytesPerRank = 1024 * kKiB;
constexpr size_t kTreePiece = 128 * kKiB;

size_t round_down(size_t size, size_t unit) { return size - size % unit; }

// One of `count` nearly equal parts, which are whole cache lines if they can be.
Range part_of(Range whole, uint32_t index, uint32_t count, size_t unit) {
  const size_t grain = 64 % unit == 0 ? 64 : unit;
  const auto edge = [&](size_t at) {
    return at == count ? whole.size : round_down(whole.size * at / count, grain);
  };
  return {whole.offset + edge(index), edge(index + 1) - edge(index)};
}

std::vector<uint32_t> prime_factors(uint32_t number) {
  std::vector<uint32_t> factors;
  for (uint32_t factor = 2; factor * factor <= number; ++factor) {
    for (; number % factor == 0; number /= factor) factors.push_back(factor);
  }
  if (number > 1) factors.push_back(number);
  return factors;
}

}  // namespace

ScheduleBuilder::ScheduleBuilder(std::span<const NodeId> nodes, uint32_t rank)
    : order_(nodes.size()), positions_(nodes.size()), rank_(rank) {
  std::iota(order_.begin(), order_.end(), 0);
  std::stable_sort(order_.begin(), order_.end(),
                   [&](uint32_t a, uint32_t b) { return nodes[a] < nodes[b]; });
  for (uint32_t place = 0; place < order_.size(); ++place) {
    positions_[order_[place]] = place;
    if (place == 0 || nodes[order_[place]] != nodes[order_[place - 1]]) starts_.push_back(place);
  }
  starts_.push_back(static_cast<uint32_t>(order_.size()));
  find_rings();
}

std::span<const uint32_t> ScheduleBuilder::ranks_on(uint32_t node) const {
  return std::span(order_).subspan(starts_[node], starts_[node + 1] - starts_[node]);
}

// The rank's node, and its local rank on that node.
std::pair<uint32_t, uint32_t> ScheduleBuilder::locate(uint32_t rank) const {
  const auto start = std::upper_bound(starts_.begin(), starts_.end(), positions_[rank]) - 1;
  return {start - starts_.begin(), positions_[rank] - *start};
}

// If all nodes have the same number of ranks, the ranks form a grid with one dimension for each
// prime factor, the factors within a node first. Each line of the grid is a ring. Otherwise all
// ranks form one ring, which leaves each node once.
void ScheduleBuilder::find_rings() {
  const auto ranks = static_cast<uint32_t>(order_.size());
  const uint32_t each = starts_[1];
  bool equal = true;
  for (uint32_t node = 0; node < node_count(); ++node) equal &= ranks_on(node).size() == each;
  std::vector<uint32_t> sizes{ranks};
  if (equal) {
    sizes = prime_factors(each);
    for (const uint32_t factor : prime_factors(node_count())) sizes.push_back(factor);
  }
  uint32_t stride = 1;
  for (const uint32_t size : sizes) {
    const uint32_t position = positions_[rank_] / stride % size;
    const uint32_t first = positions_[rank_] - position * stride;
    rings_.push_back({size, position, order_[first + (position + size - 1) % size * stride],
                      order_[first + (position + 1) % size * stride]});
    stride *= size;
  }
}

muster_algorithm_t ScheduleBuilder::choose(size_t size) const {
  if (size <= (node_count() == 1 ? kMaxDoublingOnNode : kMaxDoubling)) return MUSTER_DOUBLING;
  size_t steps = 0;
  for (const Ring &ring : rings_) steps += ring.size - 1;
  const bool is_short = steps <= 2 * static_cast<size_t>(std::bit_width(order_.size()));
  return is_short || size / steps >= kMinRingStep ? MUSTER_RING : MUSTER_TREE;
}

Schedule ScheduleBuilder::allreduce(muster_algorithm_t algorithm, size_t size, size_t unit) const {
  if (algorithm == MUSTER_DOUBLING) return doubling(size);
  return algorithm == MUSTER_RING ? rings(size, unit) : tree(Flow::both, size, unit, order_[0]);
}

Schedule ScheduleBuilder::reduce(size_t size, size_t unit, uint32_t root) const {
  return tree(Flow::up, size, unit, root);
}

Schedule ScheduleBuilder::broadcast(size_t size, uint32_t root) const {
  return tree(Flow::down, size, 1, root);
}

// ---- Recursive doubling ----
//
// The leaders are the first rank of each node, or all ranks if there is only one node. A power of
// two of the leaders exchange all their data with partners at doubling distances. Every other rank
// sends its data to a proxy beforehand, and gets the result from the proxy afterwards.

Schedule ScheduleBuilder::doubling(size_t size) const {
  const auto [node, local] = locate(rank_);
  const bool single_node = node_count() == 1;
  const std::span<const uint32_t> neighbours = ranks_on(node);
  const auto leaders = single_node ? static_cast<uint32_t>(order_.size()) : node_count();
  const auto leader = [&](uint32_t index) { return order_[single_node ? index : starts_[index]]; };
  const uint32_t me = single_node ? local : node;
  const uint32_t exchanging = std::bit_floor(leaders);

  uint32_t proxy = kNoRank;
  std::vector<uint32_t> proxied;
  for (uint32_t bit = 1; !single_node && bit < neighbours.size() && proxy == kNoRank; bit *= 2) {
    if ((local & bit) != 0) {
      proxy = neighbours[local - bit];
    } else if (local + bit < neighbours.size()) {
      proxied.push_back(neighbours[local + bit]);
    }
  }
  if (proxy == kNoRank && me >= exchanging) proxy = leader(me - exchanging);
  if (proxy == kNoRank && me + exchanging < leaders) proxied.push_back(leader(me + exchanging));

  const Range all{0, size};
  Schedule schedule;
  const auto latest = [&] { return schedule.empty() ? Buffer::in : Buffer::out; };
  for (const uint32_t rank : proxied) {
    schedule.push_back({.receive = {rank, all, Action::mine_op_theirs, latest()}});
  }
  if (proxy != kNoRank) {
    schedule.push_back({.send = {proxy, all, latest()}});
    schedule.push_back({.receive = {proxy, all}});
  }
  for (uint32_t bit = 1; proxy == kNoRank && bit < exchanging; bit *= 2) {
    const uint32_t partner = leader(me ^ bit);
    const Action action = (me & bit) == 0 ? Action::mine_op_theirs : Action::theirs_op_mine;
    schedule.push_back({{partner, all, latest()}, {partner, all, action, latest()}});
  }
  std::reverse(proxied.begin(), proxied.end());
  for (const uint32_t rank : proxied) schedule.push_back({.send = {rank, all}});
  return schedule;
}

// ---- The tree: a binary tree of nodes, and within each node a binary tree of its ranks. ----

ScheduleBuilder::TreeLinks ScheduleBuilder::tree_links(uint32_t root) const {
  // Positions in both trees count from the root's.
  const std::pair<uint32_t, uint32_t> top = locate(root);
  const auto rank_at = [&](uint32_t node_position, uint32_t position) {
    const std::span<const uint32_t> ranks = ranks_on((top.first + node_position) % node_count());
    return ranks[(position + (node_position == 0 ? top.second : 0)) % ranks.size()];
  };
  const auto [node, local] = locate(rank_);
  const Tree nodes{node_count(), 2};
  const Tree locals{static_cast<uint32_t>(ranks_on(node).size()), 2};
  const uint32_t outer = (node + nodes.size - top.first) % nodes.size;
  const uint32_t inner = (local + locals.size - (outer == 0 ? top.second : 0)) % locals.size;

  TreeLinks links;
  links.depth = std::bit_width(outer + 1) + std::bit_width(inner + 1) - 2;
  for (auto [child, end] = locals.children(inner); child < end; ++child) {
    links.children.push_back(rank_at(outer, child));
  }
  if (const auto parent = locals.parent(inner)) {
    links.parent = rank_at(outer, *parent);
    return links;
  }
  for (auto [child, end] = nodes.children(outer); child < end; ++child) {
    links.children.push_back(rank_at(child, 0));
  }
  if (const auto parent = nodes.parent(outer)) links.parent = rank_at(*parent, 0);
  return links;
}

// In each stage a rank exchanges one piece with its parent and one with each child. A piece goes up
// one level in each stage and then down again, so all levels and both directions are busy at once.
Schedule ScheduleBuilder::tree(Flow flow, size_t size, size_t unit, uint32_t root) const {
  const TreeLinks links = this->tree_links(root);
  const size_t most = round_down(kTreePiece, unit);
  const auto pieces = static_cast<ptrdiff_t>((size + most - 1) / most);
  const auto piece = [&](ptrdiff_t index, Flow direction) -> Range {
    if (index < 0 || index >= pieces || (flow != direction && flow != Flow::both)) return {};
    const size_t offset = static_cast<size_t>(index) * most;
    return {offset, std::min(most, size - offset)};
  };
  const auto depth = static_cast<ptrdiff_t>(links.depth);
  const Buffer sent_up = links.children.empty() ? Buffer::in : Buffer::out;
  const Buffer sent_down = flow == Flow::down && depth == 0 ? Buffer::in : Buffer::out;

  Schedule schedule;
  for (ptrdiff_t stage = -depth - 1; stage < pieces + depth; ++stage) {
    if (links.parent != kNoRank) {
      schedule.push_back({{links.parent, piece(stage + depth, Flow::up), sent_up},
                          {links.parent, piece(stage - depth + 1, Flow::down)}});
    }
    Buffer mine = Buffer::in;
    for (const uint32_t child : links.children) {
      schedule.push_back(
          {{child, piece(stage - depth, Flow::down), sent_down},
           {child, piece(stage + depth + 1, Flow::up), Action::mine_op_theirs, mine}});
      mine = Buffer::out;
    }
  }
  return schedule;
}

// ---- Rings ----
//
// A reduce-scatter on one ring leaves each rank with its own part reduced, which is its input to
// the next ring. Allgathers then run on the rings in reverse order. Rings of two ranks give
// Rabenseifner's algorithm.

Schedule ScheduleBuilder::rings(size_t size, size_t unit) const {
  const size_t batch = round_down(kRingBytesPerRank * order_.size(), unit);
  Schedule schedule;
  for (size_t at = 0; at < size; at += batch) {
    add_rings(schedule, 0, {at, std::min(batch, size - at)}, unit);
  }
  return schedule;
}

void ScheduleBuilder::add_rings(Schedule &schedule, size_t level, Range range, size_t unit) const {
  if (level == rings_.size()) return;
  const Ring &ring = rings_[level];
  const auto behind = [&](uint32_t count) {
    return part_of(range, (ring.position + ring.size - count) % ring.size, ring.size, unit);
  };
  const Buffer mine = level == 0 ? Buffer::in : Buffer::out;
  for (uint32_t step = 1; step < ring.size; ++step) {
    schedule.push_back({{ring.next, behind(step), step == 1 ? mine : Buffer::out},
                        {ring.previous, behind(step + 1), Action::theirs_op_mine, mine}});
  }
  add_rings(schedule, level + 1, behind(0), unit);
  for (uint32_t step = 1; step < ring.size; ++step) {
    schedule.push_back({{ring.next, behind(step - 1)}, {ring.previous, behind(step)}});
  }
}

Schedule ScheduleBuilder::allgather(size_t block) const {
  const size_t count = order_.size();
  const auto behind = [&](size_t by) { return order_[(positions_[rank_] + count - by) % count]; };
  Schedule schedule;
  for (size_t step = 1; step < count; ++step) {
    schedule.push_back({{behind(count - 1), {behind(step - 1) * block, block}},
                        {behind(1), {behind(step) * block, block}}});
  }
  return schedule;
}

}  // namespace muster::comm
