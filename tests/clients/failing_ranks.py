"""An ordinary PyTorch or JAX script in which one rank fails: failing_ranks.py CASE [RANK]."""

import contextlib
import os
import signal
import socket
import sys
import time

CASE = sys.argv[1]
IS_CULPRIT = os.environ["RANK"] == (sys.argv[2] if len(sys.argv) > 2 else "2")


def with_jax():
    import jax
    from jax.experimental import multihost_utils

    if IS_CULPRIT and CASE == "jax_raises_before_init":
        raise RuntimeError("on purpose")
    jax.distributed.initialize()
    multihost_utils.sync_global_devices("first")
    if CASE == "jax_saves":
        with contextlib.suppress(RuntimeError):
            raise RuntimeError("handled")
        time.sleep(5 * (jax.process_index() == 0))
        print("finished")
    elif not IS_CULPRIT:
        multihost_utils.sync_global_devices("second")
    elif CASE == "jax_raises":
        raise RuntimeError("on purpose")
    elif CASE == "jax_exits":
        sys.exit(3)
    else:
        os._exit(3)


def stay_independent():
    """The test's own connections stand in for those of another step, which has got the port."""
    if os.environ["RANK"] == "0":
        sys.exit(3)
    import torch  # noqa: F401

    for _ in range(10):
        with socket.socket() as stranger, contextlib.suppress(ConnectionRefusedError):
            stranger.settimeout(5)
            stranger.connect((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))
        time.sleep(0.6)
    print("finished")


def train_without_task_0():
    rank = int(os.environ["RANK"]) - 1
    if rank < 0:
        return
    import torch.distributed as dist

    time.sleep(8 * (rank == 0))
    dist.init_process_group("gloo", rank=rank, world_size=2)
    dist.barrier()
    dist.destroy_process_group()
    print("finished")


def train():
    """Sleeping stands in for blocking in NCCL, which does not notice a lost peer."""
    import torch
    import torch.distributed as dist

    if IS_CULPRIT and CASE == "raises_before_init":
        raise RuntimeError("on purpose")
    if IS_CULPRIT and CASE == "late":
        time.sleep(1000)
    if IS_CULPRIT and CASE == "outside_the_world":
        time.sleep(4)
        sys.exit(3)
    dist.init_process_group("gloo", world_size=2 if CASE == "outside_the_world" else -1)
    if IS_CULPRIT and CASE == "raises_at_once":
        raise RuntimeError("on purpose")
    dist.all_reduce(torch.ones(1))
    if CASE in ("outside_the_world", "saves", "trains", "fails_last"):
        saves = 3 * (dist.get_rank() == 0)
        time.sleep({"outside_the_world": 8, "saves": saves, "fails_last": 1}.get(CASE, 0))
        print("finished")
    elif CASE == "killed":
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL) if IS_CULPRIT else time.sleep(1000)
    elif CASE == "leaves_them_blocked" and not IS_CULPRIT:
        dist.distributed_c10d._get_default_store().wait(["from the culprit"])
    elif not IS_CULPRIT:
        dist.all_reduce(torch.ones(1))
    elif CASE == "slow_finally":
        try:
            raise RuntimeError("on purpose")
        finally:
            dist.destroy_process_group()
            time.sleep(4)
    # A Gloo thread that still holds a tensor when Python exits would abort the process.
    dist.destroy_process_group()
    if IS_CULPRIT and CASE == "fails_last":
        time.sleep(3)
        os.abort()


OTHERS = {"is_independent": stay_independent, "without_task_0": train_without_task_0}
with_jax() if CASE.startswith("jax") else OTHERS.get(CASE, train)()
