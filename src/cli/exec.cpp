#include "cli/exec.hpp"

#include <unistd.h>

#include <cstdlib>

#include "cli/commands.hpp"
#include "cli/world.hpp"
#include "launch/task_setup.hpp"
#include "util/error.hpp"
#include "util/fd.hpp"

namespace muster::cli {
namespace {

int report(const std::string &program, int error) {
  print_message(str_format("cannot run {}: {}", quote(program), system_message(error)));
  return error == ENOENT ? 127 : 126;
}

}  // namespace

int check_program(const std::string &program) {
  if (program.find('/') != std::string::npos) {
    return ::access(program.c_str(), X_OK) == 0 ? 0 : report(program, errno);
  }
  const char *variable = std::getenv("PATH");
  // If PATH is unset or has an empty entry, skip the check and leave the search to execvp().
  const std::string path = str_format(":{}:", variable == nullptr ? "" : variable);
  if (path.find("::") != std::string::npos) return 0;
  for (const View folder : split(path, ":")) {
    if (::access(str_format("{}/{}", folder, program).c_str(), F_OK) == 0) return 0;
  }
  return report(program, ENOENT);
}

int exec_with_pmi(const std::vector<std::string> &command) {
  launch::OwnEnvironment environment;
  launch::renew_pmi_fd(need_agent(), environment);
  exec(command);
}

void exec(const std::vector<std::string> &command) {
  ::execvp(command[0].c_str(), pointers_to(command).data());
  ::_exit(report(command[0], errno));
}

}  // namespace muster::cli
