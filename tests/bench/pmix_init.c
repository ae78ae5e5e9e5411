/* Prints the CPU time of PMIx_Init, and the process's peak memory after it. */
#include <pmix.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

static double cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(void) {
  pmix_proc_t me;
  pmix_value_t *size = NULL;
  struct rusage usage;
  const double before = cpu_ms();
  if (PMIx_Init(&me, NULL, 0) != PMIX_SUCCESS) return 1;
  const double took = cpu_ms() - before;
  getrusage(RUSAGE_SELF, &usage);
  me.rank = PMIX_RANK_WILDCARD;
  if (PMIx_Get(&me, PMIX_JOB_SIZE, NULL, 0, &size) != PMIX_SUCCESS) return 1;
  printf("ranks=%u cpu_ms=%.2f peak_kb=%ld\n", size->data.uint32, took, usage.ru_maxrss);
  return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
