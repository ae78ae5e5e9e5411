/* Debian 12's MPICH 4.0.2 often hangs in MPI_Finalize over TCP, under any launcher: a rank waits
 * for UCX to confirm its last messages, from a peer that has already stopped answering. It does not
 * if every pair of ranks has talked both ways, and all are out of their last MPI call before any
 * finalizes. No other MPI needs this.
 */
#ifndef MUSTER_EXAMPLES_SETTLE_H
#define MUSTER_EXAMPLES_SETTLE_H

#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

static void settle_before_finalize(MPI_Comm everyone) {
  (void)everyone;
#if defined MPICH_NUMVERSION && MPICH_NUMVERSION < 40100000
  int size = 0;
  MPI_Comm_size(everyone, &size);
  int *words = calloc(2 * (size_t)size, sizeof *words);
  MPI_Alltoall(words, 1, MPI_INT, words + size, 1, MPI_INT, everyone);
  free(words);
  usleep(500000);
#endif
}

#endif
