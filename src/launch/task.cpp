#include "launch/task.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

namespace muster::launch {
namespace {

namespace local = wire::local;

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
  using Action = local::Variable::Action;
  local::Reply reply;
  local::Connection connection(contact, local::Purpose::launch, reply, kAgentStartTime);
  auto variables = wire::decode<local::Variables>(reply.answer());
  variables.insert(variables.end(), more.begin(), more.end());
  variables.push_back({Action::set, "PMI_FD", inheritable(connection.take_socket())});

  std::vector<std::string> exported;
  for (const auto &[action, name, value] : variables) {
    if (action == Action::unset_prefix) {
      unset_prefix(environment, name);
    } else if (action == Action::set || !environment.get(name)) {
      environment.set(name, value);
      exported.push_back(name);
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
  for (const View name : split(exported, ",")) environment.unset(std::string(name));
  environment.unset(kExportedVariable);
}

}  // namespace muster::launch
