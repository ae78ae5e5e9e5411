#include "launch/task.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "launch/gpus.hpp"

namespace muster::launch {
namespace {

namespace local = wire::local;
using Action = local::Variable::Action;

constexpr const char *kExportedVariable = "MUSTER_EXPORTED";
constexpr Duration kAgentStartTime = std::chrono::seconds(120);

// Scripts use descriptors up to 9 as they please.
constexpr int kLowestPmiFd = 10;

void unset_prefix(Environment &environment, View prefix) {
  std::vector<std::string> names;
  for (char **entry = environment.entries(); entry != nullptr && *entry != nullptr; ++entry) {
    const View text = *entry;
    if (text.starts_with(prefix)) names.emplace_back(text.substr(0, text.find('=')));
  }
  for (const std::string &name : names) environment.unset(name);
}

// Left open on purpose, for the program to inherit.
std::string inheritable(const Fd &socket) {
  const int fd = ::fcntl(socket.get(), F_DUPFD, kLowestPmiFd);
  if (fd < 0) fail_system("pass on PMI_FD");
  return std::to_string(fd);
}

// Nothing if the variable is to be left as it is.
std::optional<std::string> value_for(const local::Variable &variable,
                                     const Environment &environment) {
  if (variable.action == Action::set) return variable.value;
  if (!environment.get(variable.name).value_or("").empty()) return std::nullopt;
  if (variable.action == Action::set_modulo_gpus) {
    const size_t number = parse_number<size_t>(variable.value).value_or(0);
    return std::to_string(number % std::max<size_t>(visible_gpus(environment), 1));
  }
  if (variable.action == Action::set_without_gpus && visible_gpus(environment) > 0) {
    return std::nullopt;
  }
  return variable.value;
}

}  // namespace

std::optional<std::string> Environment::get(View name) const {
  for (char **entry = entries(); entry != nullptr && *entry != nullptr; ++entry) {
    const View text = *entry;
    if (text.starts_with(name) && text.substr(name.size()).starts_with('=')) {
      return std::string(text.substr(name.size() + 1));
    }
  }
  return std::nullopt;
}

char **OwnEnvironment::entries() const { return environ; }

void OwnEnvironment::set(const std::string &name, const std::string &value) {
  if (::setenv(name.c_str(), value.c_str(), 1) != 0) fail_system("set " + name);
}

void OwnEnvironment::unset(const std::string &name) { ::unsetenv(name.c_str()); }

void enlist(const local::Contact &contact, Environment &environment, const local::Variables &more) {
  local::Reply reply;
  local::Connection connection(contact, local::Purpose::launch, reply, kAgentStartTime);
  if (reply.answer().empty()) reply = connection.receive();
  auto variables = wire::decode<local::Variables>(reply.answer());
  variables.insert(variables.end(), more.begin(), more.end());
  variables.push_back({Action::set, "PMI_FD", inheritable(connection.take_socket())});

  std::vector<std::string> exported;
  for (const local::Variable &variable : variables) {
    if (variable.action == Action::unset_prefix) {
      unset_prefix(environment, variable.name);
    } else if (const auto value = value_for(variable, environment)) {
      environment.set(variable.name, *value);
      const bool is_default = variable.action != Action::set;
      exported.push_back(is_default ? variable.name + "=" + to_hex(*value) : variable.name);
    }
  }
  environment.set(kExportedVariable, join(exported, ","));
}

void renew_pmi_fd(const local::Contact &contact, Environment &environment) {
  local::Reply reply;
  local::Connection connection(contact, local::Purpose::pmi, reply);
  environment.set("PMI_FD", inheritable(connection.take_socket()));
}

void forget_outer_step(Environment &environment) {
  const std::string exported = environment.get(kExportedVariable).value_or("");
  for (const View entry : split(exported, ",")) {
    // A default is listed with its value. If that has changed since, the new one is the user's own.
    const std::string name(entry.substr(0, entry.find('=')));
    if (entry == name || entry == name + "=" + to_hex(environment.get(name).value_or(""))) {
      environment.unset(name);
    }
  }
  environment.unset(kExportedVariable);
}

}  // namespace muster::launch
