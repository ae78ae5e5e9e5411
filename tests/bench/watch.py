"""What watch=on costs a healthy job: the CPU time of the agent and its helpers, over the ranks'.

watch.py CLIENTS runs in an allocation of one node. A difference of 1% in wall time would be lost in
the noise, so this counts the work itself, over three looks at the default `warn`.
"""

import subprocess
import sys
import time
from pathlib import Path

from compare import PROGRAMS, verdict

SECONDS = 60
TRAINING = """
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
open(f"up.{dist.get_rank()}", "w").close()
weights, is_over = torch.ones(256, 256), torch.zeros(1)
while not is_over:
    weights @ weights
    dist.all_reduce(is_over.fill_(os.path.exists("go")))
"""


def cpu_ticks(name: str) -> int:
    """Of the processes with that name, and of their children that have ended."""
    pids = subprocess.check_output(["pgrep", "--exact", name], text=True).split()
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(ticks) for stat in stats for ticks in stat[11:15])


def report(label: str, *command: str) -> None:
    names = ("muster-agent", Path(command[0]).name)
    files = [Path(f"up.{rank}") for rank in range(4)]
    with subprocess.Popen(["srun", "--muster=watch=on", "-n4", "-o/dev/null", *command]) as srun:
        while srun.poll() is None and not all(file.exists() for file in files):
            time.sleep(0.1)
        before = [cpu_ticks(name) for name in names]
        time.sleep(SECONDS)
        agent, ranks = (cpu_ticks(name) - then for name, then in zip(names, before, strict=True))
        Path("go").touch()
    for file in [*files, Path("go")]:
        file.unlink()
    print(
        f"watch=on, {label}: {agent / ranks:.2%} of the ranks' CPU  {verdict(agent < ranks / 100)}"
    )


if __name__ == "__main__":
    report("Open MPI", str(PROGRAMS / "hangs.openmpi"), "busy")
    report("PyTorch", f"{sys.argv[1]}/torch/bin/python", "-c", TRAINING)
