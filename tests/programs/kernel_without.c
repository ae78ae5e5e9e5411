/* kernel_without sock_diag|exit_codes|breakpoints COMMAND...: a stand-in for a kernel that lacks
 * socket diagnostics, that is older than 6.15 and so forgets a reaped process's exit code, or that
 * has perf_event_paranoid=3. It runs the command under a seccomp filter that refuses the call. For
 * the second, uname(2) also gives an old release. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define RETURN(result) BPF_STMT(BPF_RET | BPF_K, result)
#define PIDFD_GET_INFO 0xc040ff0b

static struct sock_filter sock_diag[] = {LOAD(nr),
                                         SKIP_UNLESS(SYS_socket, 5),
                                         LOAD(args[0]),
                                         SKIP_UNLESS(AF_NETLINK, 3),
                                         LOAD(args[2]),
                                         SKIP_UNLESS(NETLINK_SOCK_DIAG, 1),
                                         RETURN(SECCOMP_RET_ERRNO | EPROTONOSUPPORT),
                                         RETURN(SECCOMP_RET_ALLOW)};

static struct sock_filter exit_codes[] = {LOAD(nr),
                                          SKIP_UNLESS(SYS_ioctl, 3),
                                          LOAD(args[1]),
                                          SKIP_UNLESS(PIDFD_GET_INFO, 1),
                                          RETURN(SECCOMP_RET_ERRNO | ENOTTY),
                                          RETURN(SECCOMP_RET_ALLOW)};

static struct sock_filter breakpoints[] = {LOAD(nr), SKIP_UNLESS(SYS_perf_event_open, 1),
                                           RETURN(SECCOMP_RET_ERRNO | EACCES),
                                           RETURN(SECCOMP_RET_ALLOW)};

#define PROGRAM(steps) ((struct sock_fprog){sizeof(steps) / sizeof *(steps), steps})

int main(int count, char **arguments) {
  if (count < 3) return 127;
  const struct sock_fprog filter = strcmp(arguments[1], "sock_diag") == 0    ? PROGRAM(sock_diag)
                                   : strcmp(arguments[1], "exit_codes") == 0 ? PROGRAM(exit_codes)
                                                                             : PROGRAM(breakpoints);
  if (filter.filter == exit_codes) personality(UNAME26);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) {
    execvp(arguments[2], arguments + 2);
  }
  return 127;
}
