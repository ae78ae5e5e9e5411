"""Runs a training script, whose rank 1 meets a fault at its eighth batch: interrupted.py SCRIPT.

In the first attempt it is killed. In the second it waits for the test to take its node away.
"""

import itertools
import os
import runpy
import signal
import sys
import time

import torch

ATTEMPT = os.environ["MUSTER_RESTART_COUNT"]
batches = itertools.count(1)
randn = torch.randn


def next_batch(*shape):
    if next(batches) == 8 and os.environ["RANK"] == "1":
        if ATTEMPT == "0":
            os.kill(os.getpid(), signal.SIGKILL)
        elif ATTEMPT == "1":
            open("stuck", "w").close()
            time.sleep(1000)
    return randn(*shape)


torch.randn = next_batch
runpy.run_path(sys.argv[1])
