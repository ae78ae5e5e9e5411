/* The least that an MPI program does. Time the whole srun. */
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
/* MPICH 4.0.2 would then often hang in MPI_Finalize: see doc/examples/settle.h. */
#if !defined MPICH_NUMVERSION || MPICH_NUMVERSION >= 40100000
  int one = 1;
  MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#endif
  return MPI_Finalize();
}
