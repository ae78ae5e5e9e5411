"""mpi4py's pool of spawned workers."""

from mpi4py.futures import MPIPoolExecutor

if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        print(pool.num_workers, "workers:", sum(pool.map(abs, range(-10, 0))))
