/* without_sock_diag COMMAND...: a stand-in for a kernel that lacks socket diagnostics. It runs the
 * command under a seccomp filter that refuses such netlink sockets. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)

int main(int count, char **arguments) {
  struct sock_filter rules[] = {LOAD(nr),
                                SKIP_UNLESS(SYS_socket, 5),
                                LOAD(args[0]),
                                SKIP_UNLESS(AF_NETLINK, 3),
                                LOAD(args[2]),
                                SKIP_UNLESS(NETLINK_SOCK_DIAG, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPROTONOSUPPORT),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (count > 1 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) {
    execvp(arguments[1], arguments + 1);
  }
  return 127;
}
