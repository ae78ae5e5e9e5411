#include "wire/spawn.hpp"

namespace muster::wire::spawn {

uint64_t Order::size() const {
  uint64_t total = 0;
  for (const Application &application : applications) total += application.count;
  return total;
}

uint32_t Order::application_of(Rank rank) const {
  uint32_t number = 0;
  while (rank >= applications.at(number).count) rank -= applications[number++].count;
  return number;
}

// MPICH passes its port as a key, and Open MPI as a variable.
bool Order::is_from_mpi() const {
  const std::vector<std::string> &variables = applications.at(0).variables;
  return std::any_of(keys.begin(), keys.end(),
                     [](const KeyValue &one) { return one.key == "PARENT_ROOT_PORT_NAME"; }) ||
         std::any_of(variables.begin(), variables.end(),
                     [](View one) { return one.starts_with("OMPI_PARENT_PORT="); });
}

// Open MPI 5 makes its job ids from a name of this form.
std::string Origin::world_name() const { return str_format("{}@{}", first_step, world); }

std::optional<Origin> Origin::parse(const std::optional<std::string> &text) {
  if (!text) return std::nullopt;
  return decode<Origin>(from_hex(*text).value_or(""));
}

}  // namespace muster::wire::spawn
