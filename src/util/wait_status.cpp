#include "util/wait_status.hpp"

#include <sys/wait.h>

#include <cstring>

#include "util/text.hpp"

namespace muster {

int exit_code_of(int status) {
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::string describe_status(int status) {
  if (!WIFSIGNALED(status)) return str_format("exited with code {}", WEXITSTATUS(status));
  return str_format("was killed by signal {} ({})", WTERMSIG(status),
                    ::strsignal(WTERMSIG(status)));
}

}  // namespace muster
