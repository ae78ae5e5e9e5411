#include "exchange/split.hpp"

#include "step/layout.hpp"

namespace muster::exchange {

Subgroup subgroup_of(int32_t color, View parts) {
  Subgroup group;
  std::vector<std::tuple<int32_t, uint32_t, Rank>> order;
  wire::for_each<wire::Part>(parts, [&](const wire::Part &part) {
    const auto arguments = wire::decode<SplitArguments>(part.bytes);
    if (arguments.color != color) return;
    if (order.empty()) group.id = GroupId{part.rank} << 32 | arguments.serial;
    order.emplace_back(arguments.key, arguments.position, part.rank);
    group.nodes.push_back(arguments.node);
  });
  std::sort(order.begin(), order.end());
  for (const auto &[key, position, rank] : order) group.members.push_back(rank);
  step::sort_unique(group.nodes);
  return group;
}

}  // namespace muster::exchange
