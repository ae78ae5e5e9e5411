"""Adds up a number from each JAX process.

srun --mpi=muster -N2 --ntasks-per-node=2 python jax_sum.py
"""

import os

import jax
from jax.experimental.multihost_utils import process_allgather

jax.distributed.initialize(
    num_processes=int(os.environ["WORLD_SIZE"]),
    process_id=int(os.environ["RANK"]),
    local_device_ids=int(os.environ["MUSTER_DEVICE"]),
)
rank, size = jax.process_index(), jax.process_count()
total = process_allgather(jax.numpy.array(rank + 1)).sum()
print(f"rank {rank} of {size}: sum {total}")
