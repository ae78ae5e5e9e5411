// The C++ wrapper: each rank greets the next through the store, and each node counts its ranks.
//
//   c++ -std=c++20 neighbours.cpp -o neighbours $(pkg-config --cflags --libs muster)
//   muster run -n 4 --nodes 2 ./neighbours
#include <array>
#include <iostream>
#include <muster/muster.hpp>

int main() try {
  const auto world = muster::Group::world();
  const int next = (world.rank() + 1) % world.size();
  world.put("to-" + std::to_string(next), "hello from " + std::to_string(world.rank()));
  world.fence();
  const std::string greeting = world.get("to-" + std::to_string(world.rank())).value();

  const auto node = world.split(world.node()).value();
  std::array count{1};
  node.allreduce(count);
  if (world.rank() == 0) std::cout << greeting << "; " << count[0] << " ranks on this node\n";
} catch (const std::exception &error) {
  std::cerr << "neighbours: " << error.what() << '\n';
  return 1;
}
