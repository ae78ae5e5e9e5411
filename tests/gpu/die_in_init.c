/* For LD_PRELOAD: kills a rank as it enters NCCL's init, when the others have its ids and are
 * committed to waiting for it. */
#include <signal.h>

int ncclCommInitRank(void) { return raise(SIGKILL); }
int ncclCommInitRankConfig(void) { return raise(SIGKILL); }
int ncclCommInitRankScalable(void) { return raise(SIGKILL); }
