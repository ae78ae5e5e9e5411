#include "proto/pmi/spawn_order.hpp"

#include "util/limits.hpp"

namespace muster::pmi {

// PMI-1 has one program in each command, and gives its count before its name. In PMI-2, `subcmd`
// starts each of several. A value follows its key.
void read_spawn(const Command &command, wire::spawn::Order &order) {
  if (!command.find("ncmds")) order.applications.emplace_back();
  View key;
  for (const auto &[numbered, value] : command.fields()) {
    const View name = numbered.substr(0, numbered.find_first_of("0123456789"));
    if (name == "preput_key_" || name == "ppkey" || name == "info_key_" || name == "infokey")
      key = value;
    if (name == "preput_val_" || name == "ppval")
      order.keys.push_back({std::string(key), std::string(value)});
    if (name == "subcmd") order.applications.emplace_back();
    if (order.applications.empty()) continue;

    wire::spawn::Application &application = order.applications.back();
    if (name == "execname" || name == "subcmd") {
      application.program = value;
      application.arguments.emplace(application.arguments.begin(), value);
    } else if (name == "nprocs" || name == "maxprocs") {
      application.count = parse_number<uint32_t>(value).value_or(0);
    } else if (name == "arg" || name == "argv") {
      application.arguments.emplace_back(value);
    } else if (name == "info_val_" || name == "infoval") {
      if (key == "wdir") application.directory = value;
      if (key == "host" || key == "hosts") application.hosts = value;
      if (key == "path") application.path = value;
      if (key == "env") application.variables.emplace_back(value);
    }
  }
  if (wire::encode(order).size() > limits::kSpawnRequest) {
    order = {};
    fail(MUSTER_ERR_LIMIT, "a spawn's arguments are over the limit of {} bytes",
         limits::kSpawnRequest);
  }
}

}  // namespace muster::pmi
