/* An OpenSHMEM program: each PE adds its number to a counter on PE 0. */
#include <shmem.h>
#include <stdio.h>

int main(void) {
  static int sum;
  shmem_init();
  shmem_int_atomic_add(&sum, shmem_my_pe(), 0);
  shmem_barrier_all();
  if (shmem_my_pe() == 0) printf("%d PEs, sum %d\n", shmem_n_pes(), sum);
  fflush(stdout);
  shmem_finalize();
  return 0;
}
