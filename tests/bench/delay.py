"""Rounds on 32 nodes that are 1 ms apart, beside what the simulator predicts for them."""

import os
import subprocess

from compare import PROGRAMS, Run, medians

NODES = 32
TRIALS = int(os.environ.get("TRIALS", "3"))
# The lab's costs, from doc/scale.md.
MODEL = [f"nodes={NODES}", "each=1", "latency=1000", "cores=2", "rank=25", "byte=0.003"]


def simulated(fanout: int, keys: int) -> float:
    words = [
        str(PROGRAMS.parent / "scale"),
        *MODEL,
        f"fanout={fanout}",
        f"keys={keys}",
        "bytes=1000",
    ]
    rows = (row.split("|") for row in subprocess.check_output(words, text=True).splitlines())
    name = "Fence with puts" if keys else "Empty fence"
    return next(float(row[2]) for row in rows if row[1].strip() == name)


def print_row(fanout: int, keys: int) -> None:
    command = ("wireup.pmi2", "11", "1000", "next", str(max(keys, 1)))
    figure = "round_us" if keys else "fence_us"
    stock = Run("pmi2", (NODES, 1), command, figure)
    muster = Run("muster", (NODES, 1), command, figure)
    os.environ["MUSTER_OPTIONS"] = f"fanout={fanout}"
    theirs, ours = medians([stock, muster], TRIALS)
    model = simulated(fanout, keys)
    print(f"| {keys * NODES} | {fanout} | {theirs:.1f} | {ours:.1f} | {model:.1f} |", flush=True)


if __name__ == "__main__":
    print("| Data, kB | `fanout` | `--mpi=pmi2`, ms | muster, ms | Simulated, ms |")
    print("|--:|--:|--:|--:|--:|")
    for fanout in (2, 4, 16, 32):
        print_row(fanout, 0)
    for keys in (1, 3, 5, 16, 64):
        print_row(16, keys)
