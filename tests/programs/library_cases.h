/* What the cases for libpmi and libpmi2 share.
 *
 *   PROGRAM slurm|muster CASE
 *
 * The first argument says whose library must have been loaded. A case checks what it can itself,
 * and shows what should be the same with either library.
 */
#pragma once

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == 0)
#define SAME(a, b) CHECK(strcmp(a, b) == 0)
#define SHOW(call) show("%s = %d", #call, call)

enum { LONGEST_VALUE = 1024, THREADS = 4 };

struct test_case {
  const char *name;
  void (*run)(void);
};

static int rank, size;

static void check(int holds, const char *what, int line) {
  if (holds) return;
  fprintf(stderr, "rank %d, line %d: not true: %s\n", rank, line, what);
  exit(1);
}

/* The result is valid until the thread has called this eight more times. */
__attribute__((format(printf, 1, 2))) static char *text(const char *format, ...) {
  static __thread char texts[8][2 * LONGEST_VALUE];
  static __thread unsigned made;
  char *result = texts[made++ % COUNT(texts)];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(result, sizeof *texts, format, arguments);
  va_end(arguments);
  return result;
}

#define show(...) printf("%d: %s\n", rank, text(__VA_ARGS__))

static char *of_length(int length) { return text("%0*d", length, 7); }

static void in_threads(void *(*work)(void *)) {
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) OK(pthread_create(&threads[i], NULL, work, (void *)i));
  for (int i = 0; i < THREADS; i++) OK(pthread_join(threads[i], NULL));
}

/* From here on, any system call but _exit() kills the process. */
static void forbid_system_calls(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  };
  struct sock_fprog program = {COUNT(rules), rules};
  OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

/* Checks where `symbol` comes from, and returns the case that the arguments name. */
static const struct test_case *choose(int argc, char **argv, const char *symbol,
                                      const struct test_case *cases, int count) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  CHECK(argc == 3);
  Dl_info library;
  CHECK(dladdr(dlsym(RTLD_DEFAULT, symbol), &library));
  SAME(argv[1], strstr(library.dli_fname, "/muster/compat/") ? "muster" : "slurm");
  for (int i = 0; i < count; i++) {
    if (strcmp(cases[i].name, argv[2]) == 0) return &cases[i];
  }
  fprintf(stderr, "there is no case %s\n", argv[2]);
  exit(2);
}
