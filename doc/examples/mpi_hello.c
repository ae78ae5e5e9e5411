/* An ordinary MPI program, which knows nothing of muster.
 *
 *   mpicc mpi_hello.c -o mpi_hello
 *   srun --mpi=muster -N2 -n4 ./mpi_hello
 */
#include <mpi.h>
#include <stdio.h>

#include "settle.h"

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  MPI_Comm node;
  int local_rank = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &local_rank);
  MPI_Comm_free(&node);

  int totals[] = {local_rank == 0, rank};
  MPI_Allreduce(MPI_IN_PLACE, totals, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0)
    printf("%d ranks on %d nodes; their numbers sum to %d\n", size, totals[0], totals[1]);
  settle_before_finalize(MPI_COMM_WORLD);
  return MPI_Finalize();
}
