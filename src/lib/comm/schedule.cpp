#include "lib/comm/schedule.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "util/limits.hpp"
#include "util/tree.hpp"

namespace muster::comm {
namespace {

using limits::kKiB;
using Use = Step::Use;

// doc/data.md has the measurements behind these.
constexpr size_t kMostDoubledOnNode = 16 * kKiB;
constexpr size_t kMostDoubled = 64 * kKiB;
// With less than this for each of their steps, long rings lose to the tree.
constexpr size_t kLeastRingStep = 32 * kKiB;
// What passes through the rings at a time, for each rank.
constexpr size_t kRingShare = 1024 * kKiB;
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

Planner::Planner(std::span<const NodeId> nodes, uint32_t rank)
    : order_(nodes.size()), places_(nodes.size()), rank_(rank) {
  std::iota(order_.begin(), order_.end(), 0);
  std::stable_sort(order_.begin(), order_.end(),
                   [&](uint32_t a, uint32_t b) { return nodes[a] < nodes[b]; });
  for (uint32_t place = 0; place < order_.size(); ++place) {
    places_[order_[place]] = place;
    if (place == 0 || nodes[order_[place]] != nodes[order_[place - 1]]) starts_.push_back(place);
  }
  starts_.push_back(static_cast<uint32_t>(order_.size()));
  find_rings();
}

std::span<const uint32_t> Planner::ranks_on(uint32_t node) const {
  return std::span(order_).subspan(starts_[node], starts_[node + 1] - starts_[node]);
}

// The rank's node, and its number there.
std::pair<uint32_t, uint32_t> Planner::seat_of(uint32_t rank) const {
  const auto start = std::upper_bound(starts_.begin(), starts_.end(), places_[rank]) - 1;
  return {start - starts_.begin(), places_[rank] - *start};
}

// Equal nodes make a grid with a dimension for each prime factor, those within a node first. Each
// line of it is a ring. Unequal nodes make one ring, which leaves each node once.
void Planner::find_rings() {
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
    const uint32_t position = places_[rank_] / stride % size;
    const uint32_t first = places_[rank_] - position * stride;
    rings_.push_back({size, position, order_[first + (position + size - 1) % size * stride],
                      order_[first + (position + 1) % size * stride]});
    stride *= size;
  }
}

muster_algorithm_t Planner::choose(size_t size) const {
  if (size <= (node_count() == 1 ? kMostDoubledOnNode : kMostDoubled)) return MUSTER_DOUBLING;
  size_t steps = 0;
  for (const Ring &ring : rings_) steps += ring.size - 1;
  const bool is_short = steps <= 2 * static_cast<size_t>(std::bit_width(order_.size()));
  return is_short || size / steps >= kLeastRingStep ? MUSTER_RING : MUSTER_TREE;
}

Plan Planner::allreduce(muster_algorithm_t algorithm, size_t size, size_t unit) const {
  if (algorithm == MUSTER_DOUBLING) return doubling(size);
  return algorithm == MUSTER_RING ? rings(size, unit) : tree(Flow::both, size, unit, order_[0]);
}

Plan Planner::reduce(size_t size, size_t unit, uint32_t root) const {
  return tree(Flow::up, size, unit, root);
}

Plan Planner::broadcast(size_t size, uint32_t root) const {
  return tree(Flow::down, size, 1, root);
}

// ---- Recursive doubling. The players are the nodes' first ranks, or all ranks of a lone node.
// A power of two of them swap all that they have with partners ever further away. Every other rank
// hands its data to a sponsor before, and gets the result from it after. ----

Plan Planner::doubling(size_t size) const {
  const auto [node, local] = seat_of(rank_);
  const bool lone = node_count() == 1;
  const std::span<const uint32_t> neighbours = ranks_on(node);
  const auto players = lone ? static_cast<uint32_t>(order_.size()) : node_count();
  const auto player = [&](uint32_t index) { return order_[lone ? index : starts_[index]]; };
  const uint32_t me = lone ? local : node;
  const uint32_t swappers = std::bit_floor(players);

  uint32_t sponsor = kNobody;
  std::vector<uint32_t> sponsored;
  for (uint32_t bit = 1; !lone && bit < neighbours.size() && sponsor == kNobody; bit *= 2) {
    if ((local & bit) != 0) {
      sponsor = neighbours[local - bit];
    } else if (local + bit < neighbours.size()) {
      sponsored.push_back(neighbours[local + bit]);
    }
  }
  if (sponsor == kNobody && me >= swappers) sponsor = player(me - swappers);
  if (sponsor == kNobody && me + swappers < players) sponsored.push_back(player(me + swappers));

  const Range all{0, size};
  Plan plan;
  const auto latest = [&] { return plan.empty() ? Buffer::in : Buffer::out; };
  for (const uint32_t rank : sponsored) {
    plan.push_back({.receive = {rank, all, Use::mine_op_theirs, latest()}});
  }
  if (sponsor != kNobody) {
    plan.push_back({.send = {sponsor, all, latest()}});
    plan.push_back({.receive = {sponsor, all}});
  }
  for (uint32_t bit = 1; sponsor == kNobody && bit < swappers; bit *= 2) {
    const uint32_t partner = player(me ^ bit);
    const Use use = (me & bit) == 0 ? Use::mine_op_theirs : Use::theirs_op_mine;
    plan.push_back({{partner, all, latest()}, {partner, all, use, latest()}});
  }
  std::reverse(sponsored.begin(), sponsored.end());
  for (const uint32_t rank : sponsored) plan.push_back({.send = {rank, all}});
  return plan;
}

// ---- The tree: a binary tree of nodes, and within each node a binary tree of its ranks. ----

Planner::Family Planner::family(uint32_t root) const {
  // Positions in both trees count from the root's.
  const std::pair<uint32_t, uint32_t> top = seat_of(root);
  const auto rank_at = [&](uint32_t node_position, uint32_t position) {
    const std::span<const uint32_t> ranks = ranks_on((top.first + node_position) % node_count());
    return ranks[(position + (node_position == 0 ? top.second : 0)) % ranks.size()];
  };
  const auto [node, local] = seat_of(rank_);
  const Tree nodes{node_count(), 2};
  const Tree locals{static_cast<uint32_t>(ranks_on(node).size()), 2};
  const uint32_t outer = (node + nodes.size - top.first) % nodes.size;
  const uint32_t inner = (local + locals.size - (outer == 0 ? top.second : 0)) % locals.size;

  Family family;
  family.depth = std::bit_width(outer + 1) + std::bit_width(inner + 1) - 2;
  for (auto [child, end] = locals.children(inner); child < end; ++child) {
    family.children.push_back(rank_at(outer, child));
  }
  if (const auto parent = locals.parent(inner)) {
    family.parent = rank_at(outer, *parent);
    return family;
  }
  for (auto [child, end] = nodes.children(outer); child < end; ++child) {
    family.children.push_back(rank_at(child, 0));
  }
  if (const auto parent = nodes.parent(outer)) family.parent = rank_at(*parent, 0);
  return family;
}

// At each tick a rank trades a piece with its parent and one with each child. A piece climbs one
// level a tick and then descends, so all levels and both directions are busy at once.
Plan Planner::tree(Flow flow, size_t size, size_t unit, uint32_t root) const {
  const Family family = this->family(root);
  const size_t most = round_down(kTreePiece, unit);
  const auto pieces = static_cast<ptrdiff_t>((size + most - 1) / most);
  const auto piece = [&](ptrdiff_t index, Flow direction) -> Range {
    if (index < 0 || index >= pieces || (flow != direction && flow != Flow::both)) return {};
    const size_t offset = static_cast<size_t>(index) * most;
    return {offset, std::min(most, size - offset)};
  };
  const auto depth = static_cast<ptrdiff_t>(family.depth);
  const Buffer rising = family.children.empty() ? Buffer::in : Buffer::out;
  const Buffer falling = flow == Flow::down && depth == 0 ? Buffer::in : Buffer::out;

  Plan plan;
  for (ptrdiff_t tick = -depth - 1; tick < pieces + depth; ++tick) {
    if (family.parent != kNobody) {
      plan.push_back({{family.parent, piece(tick + depth, Flow::up), rising},
                      {family.parent, piece(tick - depth + 1, Flow::down)}});
    }
    Buffer mine = Buffer::in;
    for (const uint32_t child : family.children) {
      plan.push_back({{child, piece(tick - depth, Flow::down), falling},
                      {child, piece(tick + depth + 1, Flow::up), Use::mine_op_theirs, mine}});
      mine = Buffer::out;
    }
  }
  return plan;
}

// ---- Rings. Going round one leaves each rank with its own part fully reduced, which it takes to
// the next ring; then the parts go round again. Rings of two make Rabenseifner's algorithm. ----

Plan Planner::rings(size_t size, size_t unit) const {
  const size_t batch = round_down(kRingShare * order_.size(), unit);
  Plan plan;
  for (size_t at = 0; at < size; at += batch) {
    add_rings(plan, 0, {at, std::min(batch, size - at)}, unit);
  }
  return plan;
}

void Planner::add_rings(Plan &plan, size_t level, Range range, size_t unit) const {
  if (level == rings_.size()) return;
  const Ring &ring = rings_[level];
  const auto behind = [&](uint32_t count) {
    return part_of(range, (ring.position + ring.size - count) % ring.size, ring.size, unit);
  };
  const Buffer mine = level == 0 ? Buffer::in : Buffer::out;
  for (uint32_t step = 1; step < ring.size; ++step) {
    plan.push_back({{ring.next, behind(step), step == 1 ? mine : Buffer::out},
                    {ring.previous, behind(step + 1), Use::theirs_op_mine, mine}});
  }
  add_rings(plan, level + 1, behind(0), unit);
  for (uint32_t step = 1; step < ring.size; ++step) {
    plan.push_back({{ring.next, behind(step - 1)}, {ring.previous, behind(step)}});
  }
}

Plan Planner::allgather(size_t block) const {
  const size_t count = order_.size();
  const auto behind = [&](size_t by) { return order_[(places_[rank_] + count - by) % count]; };
  Plan plan;
  for (size_t step = 1; step < count; ++step) {
    plan.push_back({{behind(count - 1), {behind(step - 1) * block, block}},
                    {behind(1), {behind(step) * block, block}}});
  }
  return plan;
}

}  // namespace muster::comm
