/* REQUIRE(condition), for test programs that run as the ranks of a step. */
#ifndef MUSTER_TESTS_REQUIRE_H
#define MUSTER_TESTS_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

/* The program defines this to end the whole step, so that no rank waits for the one that failed. */
static void fail_step(void);

static void require_at(int holds, const char *condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: not true: %s\n", line, condition);
  fail_step();
  exit(1);
}

#define REQUIRE(condition) require_at(!!(condition), #condition, __LINE__)

#endif
