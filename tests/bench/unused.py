"""What a step that uses no MPI pays for MpiDefault=muster, against a cluster with no plugin.

srun and slurmstepd read plugstack.conf for each step, so the trials empty and restore that file.
"""

import os
import statistics
import subprocess
import time
from pathlib import Path

from compare import verdict

PLUGSTACK = Path(os.environ["LAB"]) / "plugstack.conf"
TRIALS = 9 * int(os.environ.get("TRIALS", "9"))


def milliseconds(plugstack: str, *flags: str) -> float:
    PLUGSTACK.write_text(plugstack)
    began = time.perf_counter()
    subprocess.run(["srun", *flags, "-N16", "--ntasks-per-node=4", "true"], check=True)
    return (time.perf_counter() - began) * 1000


if __name__ == "__main__":
    sides = [("", "--mpi=none"), (PLUGSTACK.read_text(),)]
    times: list[list[float]] = [[], []]
    for trial in range(TRIALS):
        for index in (trial % 2, 1 - trial % 2):
            times[index].append(milliseconds(*sides[index]))
    theirs, ours = map(statistics.median, times)
    print(
        f"srun true, 16 x 4: {theirs:.1f} ms with no plugin, {ours:.1f} ms with muster as the"
        f" default: {theirs / ours:.3f}x  {verdict(theirs / ours >= 0.97)}"
    )
