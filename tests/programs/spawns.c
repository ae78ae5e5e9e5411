/* An MPI program that spawns itself: spawns CASE [ARGUMENT...]. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "require.h"

static char *self;
static char *scenario;

static void fail_step(void) { MPI_Abort(MPI_COMM_WORLD, 1); }

static int is(const char *name) { return strcmp(scenario, name) == 0; }

static int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static int attribute(int key) {
  int *value = NULL;
  int is_set = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, (void *)&value, &is_set);
  return is_set ? *value : -1;
}

static MPI_Comm spawn(MPI_Comm from, int count, MPI_Info info, char **arguments) {
  MPI_Comm children = MPI_COMM_NULL;
  MPI_Comm_spawn(self, arguments, count, info, 0, from, &children, MPI_ERRCODES_IGNORE);
  return children;
}

/* Returns how many processes both sides have. */
static int count_all(MPI_Comm others, int is_child) {
  MPI_Comm merged;
  int count = 1;
  MPI_Intercomm_merge(others, is_child, &merged);
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, merged);
  MPI_Comm_free(&merged);
  return count;
}

static void await_go(void) {
  fclose(fopen("up.child", "w"));
  while (access("go", F_OK) != 0) usleep(20000);
}

static void describe(char **arguments) {
  char host[64] = "";
  char folder[4096] = "";
  gethostname(host, sizeof host);
  REQUIRE(getcwd(folder, sizeof folder) != NULL);
  printf("app %d on %s in %s with %s: [%s] [%s]\n", attribute(MPI_APPNUM), host,
         strrchr(folder, '/') + 1, getenv("INHERITED"), arguments[0], arguments[1]);
}

static void as_child(MPI_Comm parent, char **arguments) {
  char port[MPI_MAX_PORT_NAME] = "";
  if (is("multiple")) describe(arguments);
  if (is("crash") && rank_in(MPI_COMM_WORLD) == 0) raise(SIGSEGV);
  if (is("hold") || is("parent-dies")) await_go();
  if (is("nested") && rank_in(MPI_COMM_WORLD) == 0) {
    MPI_Comm children = spawn(MPI_COMM_SELF, 1, MPI_INFO_NULL, (char *[]){"plain", NULL});
    printf("grandchild: %d processes\n", count_all(children, 0));
    MPI_Comm_disconnect(&children);
  }
  count_all(parent, 1);
  if (is("reconnect")) MPI_Bcast(port, sizeof port, MPI_CHAR, 0, parent);
  MPI_Comm_disconnect(&parent);
  if (is("reconnect")) {
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &parent);
    count_all(parent, 1);
    MPI_Comm_disconnect(&parent);
  }
  if (is("outlives")) {
    sleep(2);
    puts("the child has finished");
  }
}

static MPI_Comm spawn_two_programs(void) {
  MPI_Info infos[2];
  MPI_Comm children;
  MPI_Info_create(&infos[0]);
  MPI_Info_set(infos[0], "host", "n1");
  MPI_Info_create(&infos[1]);
  MPI_Info_set(infos[1], "wdir", "other");
  char *first[] = {"multiple", "a b;$HOME", "'\"*\\", NULL};
  char *second[] = {"multiple", "--help", "x=y", NULL};
  MPI_Comm_spawn_multiple(2, (char *[]){self, self}, (char **[]){first, second}, (int[]){1, 2},
                          infos, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
  return children;
}

/* The arguments are a program, a count and perhaps a host. */
static void try_to_spawn(char **arguments) {
  MPI_Comm children;
  MPI_Info info;
  MPI_Info_create(&info);
  if (arguments[2] != NULL) MPI_Info_set(info, "host", arguments[2]);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  const int error = MPI_Comm_spawn(arguments[0], MPI_ARGV_NULL, (int)strtol(arguments[1], NULL, 10),
                                   info, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
  puts(error == MPI_SUCCESS ? "spawned" : "refused");
}

static void as_parent(void) {
  const int is_first = rank_in(MPI_COMM_WORLD) == 0;
  const int count = is("crash") || is("outlives") ? 1 : 3;
  char port[MPI_MAX_PORT_NAME] = "";
  const double start = MPI_Wtime();
  MPI_Comm children = is("multiple")
                          ? spawn_two_programs()
                          : spawn(MPI_COMM_WORLD, count, MPI_INFO_NULL, (char *[]){scenario, NULL});
  if (is("parent-dies")) raise(SIGKILL);
  int total = count_all(children, 0);
  if (is("reconnect") && is_first) MPI_Open_port(MPI_INFO_NULL, port);
  if (is("reconnect"))
    MPI_Bcast(port, sizeof port, MPI_CHAR, is_first ? MPI_ROOT : MPI_PROC_NULL, children);
  MPI_Comm_disconnect(&children);
  if (is("reconnect")) {
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children);
    total = count_all(children, 0);
    MPI_Comm_disconnect(&children);
  }
  if (is("timed")) printf("spawn_us=%.0f\n", 1e6 * (MPI_Wtime() - start));
  if (is_first && !is("timed")) printf("%d processes\n", total);
}

int main(int count, char **arguments) {
  MPI_Comm parent;
  self = arguments[0];
  scenario = arguments[1];
  MPI_Init(&count, &arguments);
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) {
    as_child(parent, arguments + 2);
  } else if (is("try")) {
    try_to_spawn(arguments + 2);
  } else if (is("universe")) {
    printf("%d\n", attribute(MPI_UNIVERSE_SIZE));
  } else {
    as_parent();
  }
  return MPI_Finalize();
}
