#include "util/wait_status.hpp"

#include <sys/wait.h>

#include <cstring>

#include "util/text.hpp"

namespace muster {

int exit_code_of(int status) {
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::string describe_status(int status) {
  if (status == kRaised) return "raised an exception";
  const bool lacked_memory = (status & kOutOfMemory) != 0;
  if (!WIFSIGNALED(status)) {
    return str_format("{}exited with code {}",
                      lacked_memory ? "lost a process to the out-of-memory killer and " : "",
                      WEXITSTATUS(status));
  }
  if (lacked_memory && WTERMSIG(status) == SIGKILL) return "was killed by the out-of-memory killer";
  return str_format("was killed by signal {} ({})", WTERMSIG(status),
                    ::strsignal(WTERMSIG(status)));
}

}  // namespace muster
