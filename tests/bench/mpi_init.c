/* All that a launcher can speed up in an MPI program. Time the whole srun. */
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  return MPI_Finalize();
}
