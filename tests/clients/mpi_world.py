"""The case `world` of tests/programs/mpi_cases.c, through mpi4py."""

from mpi4py import MPI

world = MPI.COMM_WORLD
neighbours = world.Split_type(MPI.COMM_TYPE_SHARED).allgather(world.rank)
nodes = sorted(set(world.allgather(tuple(neighbours))))
total = world.allreduce(world.rank)
if world.rank == 0:
    layout = " ".join("[" + " ".join(map(str, node)) + "]" for node in nodes)
    print(f"size {world.size}, nodes {layout}, sum {total}")
