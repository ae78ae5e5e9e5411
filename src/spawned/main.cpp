// muster-spawned: each task of a spawned step. It becomes the program that its rank is to run, so
// the arguments pass through no shell, and not through srun's command line.
#include <unistd.h>

#include <cstdlib>

#include "util/fd.hpp"
#include "wire/local.hpp"
#include "wire/spawn.hpp"

int main() {
  using namespace muster;
  const Error error = catch_error([] {
    const char *text = std::getenv(wire::spawn::kOriginVariable);
    const char *rank = std::getenv(wire::local::kRankVariable);
    if (text == nullptr || rank == nullptr)
      fail(MUSTER_ERR_ARGUMENT, "muster-spawned is started by a spawn, not by hand");
    const wire::spawn::Order order = wire::spawn::Origin::parse(text).value().order;
    wire::spawn::Application application =
        order.applications.at(order.application_of(parse_number<Rank>(rank).value()));
    for (const char *name : {wire::spawn::kOriginVariable, "SLURM_HOSTFILE", "SLURM_DISTRIBUTION"})
      ::unsetenv(name);
    for (std::string &variable : application.variables) ::putenv(variable.data());
    if (::chdir(application.directory.c_str()) != 0)
      fail_system("enter " + quote(application.directory));
    ::setenv("PWD", application.directory.c_str(), 1);
    std::vector<char *> arguments = pointers_to(application.arguments);
    // Python finds its installation by its first argument.
    arguments[0] = application.program.data();
    ::execvp(arguments[0], arguments.data());
    fail_system("run " + quote(application.program));
  });
  print_message(error.message);
  return 127;
}
