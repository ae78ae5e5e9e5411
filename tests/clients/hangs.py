"""A PyTorch or JAX script whose last rank goes astray: hangs.py CASE."""

import os
import sys
import threading
import time

CASE = sys.argv[1]
IS_LAST = int(os.environ["RANK"]) == int(os.environ["WORLD_SIZE"]) - 1


def next_batch():
    if IS_LAST and CASE.endswith("loader"):
        time.sleep(1000)
    if IS_LAST and CASE == "raises":
        threading.Thread(target=time.sleep, args=(1000,)).start()
        raise RuntimeError("on purpose")
    if IS_LAST:
        time.sleep(0.5 if CASE == "healthy" else 0.01)


def with_jax():
    import jax
    from jax.experimental import multihost_utils

    jax.distributed.initialize()
    multihost_utils.sync_global_devices("first")
    next_batch()
    multihost_utils.sync_global_devices("second")


def main():
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    open(f"up.{dist.get_rank()}", "w").close()
    while True:
        next_batch()
        sums = torch.tensor([os.path.exists("go"), dist.get_rank() + 1])
        if IS_LAST and CASE == "other":
            dist.recv(sums, src=0)
        dist.all_reduce(sums)
        assert sums[1] == sum(range(dist.get_world_size() + 1))
        if sums[0]:
            break
    dist.destroy_process_group()
    print("finished")


with_jax() if CASE.startswith("jax") else main()
