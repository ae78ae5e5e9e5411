"""Averages an array over all ranks, with the Python package.

srun --mpi=muster -N2 --ntasks-per-node=2 python python_mean.py
"""

import array
import socket

import muster

world = muster.init()

world.put(f"host{world.rank}", socket.gethostname())
world.fence()
first = world.get("host0").decode()

mean = world.allreduce(array.array("d", [world.rank]), "average")
print(f"rank {world.rank} of {world.size}: mean {mean[0]}, and rank 0 is on {first}")
