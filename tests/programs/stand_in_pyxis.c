/* A stand-in for pyxis and enroot, which no distribution packages. It has pyxis's name and options,
 * and does to a task what pyxis 0.24 does with enroot 4.1 and its two Slurm hooks:
 *
 * - In task_init, whichever task comes first starts the node's container, and all enter it.
 * - Variables that the hooks took from that one task, or made up, overwrite those of every task.
 *
 * The image is only opened. The container has the host's files, but its own /tmp, and nothing in
 * the folder that STAND_IN_HIDES names.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

SPANK_PLUGIN(pyxis, 1)

enum { kImage, kKept, kRemapRoot, kUnshare, kMounts, kOptions, kLongest = 4096 };

/* Each option's values, with a comma before and after each. */
static char given[kOptions][kLongest];

static struct {
  pthread_mutex_t lock;
  /* The process that holds the namespaces; -1 if it could not start. */
  pid_t holder;
  unsigned entered;
  char variables[16 * kLongest];
} * container;

static int on_option(int option, const char *value, int remote) {
  char *end = strchr(given[option], '\0');
  snprintf(end, kLongest - (end - given[option]), ",%s,", value == NULL ? "" : value);
  return 0;
}

int slurm_spank_init(spank_t spank, int count, char **arguments) {
  static char *names[] = {"container-image", "container-env", "container-remap-root",
                          "container-unshare", "container-mounts"};
  for (int option = 0; option < kOptions; option++) {
    spank_option_register(spank, &(struct spank_option){names[option], "VALUE", "[pyxis]",
                                                        option != kRemapRoot, option, on_option});
  }
  container =
      mmap(NULL, sizeof *container, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_t shared;
  pthread_mutexattr_init(&shared);
  pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  return pthread_mutex_init(&container->lock, &shared);
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

/* Valid until the next call; empty if the variable is not set. */
static const char *variable(spank_t spank, const char *name) {
  static char value[kLongest];
  return spank_getenv(spank, name, value, sizeof value) == ESPANK_SUCCESS ? value : "";
}

static bool run_hooks(spank_t spank, FILE *out) {
  char **entry = NULL;
  spank_get_item(spank, S_JOB_ENV, &entry);
  for (; *entry != NULL; entry++) {
    if (starts_with(*entry, "PMI_") && !starts_with(*entry, "PMI_FD="))
      fprintf(out, "%s\n", *entry);
    if (starts_with(*entry, "PMIX_") && *variable(spank, "SLURM_MPI_TYPE") == '\0') {
      slurm_error("pyxis: failed to mount the directory of Slurm's pmix plugin");
      return false;
    }
  }
  if (strstr(given[kImage], "pytorch") == NULL) return true;
  fprintf(out, "MASTER_ADDR=%s\n",
          slurm_hostlist_shift(slurm_hostlist_create(variable(spank, "SLURM_STEP_NODELIST"))));
  fprintf(out, "MASTER_PORT=61000\nWORLD_SIZE=%s\n", variable(spank, "SLURM_NTASKS"));
  return true;
}

static bool write_map(const char *path, unsigned id) {
  FILE *file = fopen(path, "we");
  return file != NULL && fprintf(file, "%u %u 1", *given[kRemapRoot] == '\0' ? id : 0, id) > 0 &&
         fclose(file) == 0;
}

static void hold_namespaces(const char *hidden) {
  const uid_t uid = getuid();
  const gid_t gid = getgid();
  prctl(PR_SET_DUMPABLE, 1);
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) == 0 &&
      dprintf(open("/proc/self/setgroups", O_WRONLY), "deny") > 0 &&
      write_map("/proc/self/uid_map", uid) && write_map("/proc/self/gid_map", gid) &&
      mount("tmpfs", "/tmp", "tmpfs", 0, NULL) == 0 &&
      (*hidden == '\0' || mount("tmpfs", hidden, "tmpfs", 0, NULL) == 0)) {
    raise(SIGSTOP);
  }
  _exit(0);
}

static pid_t start_container(spank_t spank) {
  char *image = strndup(given[kImage] + 1, strcspn(given[kImage] + 1, ","));
  const int file = open(image, O_RDONLY | O_CLOEXEC);
  free(image);
  FILE *variables = fmemopen(container->variables, sizeof container->variables, "w");
  const bool can_start = file >= 0 && run_hooks(spank, variables);
  fclose(variables);
  if (!can_start) return -1;
  const pid_t holder = fork();
  if (holder == 0) hold_namespaces(variable(spank, "STAND_IN_HIDES"));
  int status = 0;
  return waitpid(holder, &status, WUNTRACED) > 0 && WIFSTOPPED(status) ? holder : -1;
}

static void import_variables(spank_t spank) {
  char *lines = strdup(container->variables);
  for (char *rest = lines, *line; (line = strsep(&rest, "\n")) != NULL && *line != '\0';) {
    const char *name = strsep(&line, "=");
    char listed[kLongest];
    snprintf(listed, sizeof listed, ",%s,", name);
    spank_setenv(spank, name, line, strstr(given[kKept], listed) == NULL);
  }
  free(lines);
  if (strstr(given[kImage], "pytorch") == NULL) return;
  spank_setenv(spank, "RANK", variable(spank, "SLURM_PROCID"), 1);
  spank_setenv(spank, "LOCAL_RANK", variable(spank, "SLURM_LOCALID"), 1);
}

static bool enter_container(void) {
  char folder[kLongest];
  const int kinds =
      CLONE_NEWUSER | CLONE_NEWNS | (strstr(given[kUnshare], ",net,") != NULL ? CLONE_NEWNET : 0);
  return getcwd(folder, sizeof folder) != NULL &&
         setns(pidfd_open(container->holder, 0), kinds) == 0 && chdir(folder) == 0;
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments) {
  if (*given[kImage] == '\0') return 0;
  unsigned tasks = 0;
  spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks);
  pthread_mutex_lock(&container->lock);
  if (container->holder == 0) container->holder = start_container(spank);
  const bool has_entered = container->holder > 0 && enter_container();
  if (++container->entered == tasks && container->holder > 0) kill(container->holder, SIGKILL);
  pthread_mutex_unlock(&container->lock);
  if (has_entered) import_variables(spank);
  if (!has_entered) slurm_error("pyxis: couldn't start container");
  return has_entered ? 0 : -1;
}
