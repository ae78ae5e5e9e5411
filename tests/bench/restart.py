"""The time from a rank's death until its successor runs: muster retry against torchrun's restart.

restart.py CLIENTS runs in an allocation of two nodes. Both sides run the same script, which joins a
Gloo group. A process counts as running from its first line, before it imports torch.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from compare import verdict

TRIALS = int(os.environ.get("TRIALS", "5"))
RANKS = 4
SCRIPT = """
import os, pathlib, time
if os.path.exists("died"):
    pathlib.Path("running." + os.environ["RANK"]).write_text(str(time.time()))
    raise SystemExit
import torch.distributed as dist
dist.init_process_group("gloo")
dist.barrier()
time.sleep(1)
if dist.get_rank() == 1:
    pathlib.Path("died").write_text(str(time.time()))
    os.kill(os.getpid(), 9)
time.sleep(60)
"""


def seconds_to_restart(command: list[str]) -> float:
    Path("died").unlink(missing_ok=True)
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    running = max(float(Path(f"running.{rank}").read_text()) for rank in range(RANKS))
    time.sleep(0.5)
    return running - float(Path("died").read_text())


def compare(python: str, nodes: int) -> None:
    each = RANKS // nodes
    torchrun = ["srun", "--mpi=none", f"-N{nodes}", python, "-m", "torch.distributed.run"]
    torchrun += [f"--nnodes={nodes}", f"--nproc-per-node={each}", "--max-restarts=1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=n1", "train.py"]
    retry = ["muster", "retry", "--", "srun", "--mpi=muster", f"-N{nodes}"]
    retry += [f"--ntasks-per-node={each}", python, "train.py"]
    trials = [(seconds_to_restart(torchrun), seconds_to_restart(retry)) for _ in range(TRIALS)]
    theirs, ours = map(statistics.median, zip(*trials, strict=True))
    print(
        f"restart, {nodes} x {each}: torchrun {theirs:.2f} s, muster retry {ours:.2f} s:"
        f" {ours / theirs:.2f} of it  {verdict(ours <= theirs / 3)}",
        flush=True,
    )


if __name__ == "__main__":
    Path("train.py").write_text(SCRIPT)
    for nodes in (1, 2):
        compare(f"{sys.argv[1]}/torch/bin/python", nodes)
