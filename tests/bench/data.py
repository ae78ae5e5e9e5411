"""Times muster's allreduce against Open MPI's and Gloo's, and a channel against bare TCP.

Runs inside an allocation, as compare.py does, and selects rows in the same way. Each figure is the
median over the trials, and each trial runs every contender once. A peer is run in two ways,
and is given its better. The row `sweep`, which runs only if named, prints JSON for plot.py.
"""

import json
import os
import statistics
import sys
import tempfile
from collections import defaultdict

from compare import Run, verdict, wanted

TRIALS = int(os.environ.get("TRIALS", "5"))
KIB, MIB = 1 << 10, 1 << 20
SHAPES = [(2, 1), (1, 2), (4, 2)]
TARGETS = [(8, "8 B", 1.5), (64 * KIB, "64 KiB", 1.7), (MIB, "1 MiB", 1.7), (64 * MIB, "64 MiB", 2)]
SWEEP = [8, 64, 512, *(4**power * KIB for power in range(1, 9))]
YIELD = "OMPI_MCA_mpi_yield_when_idle"

# A name, the --mpi plugin, the program and its settings. The lab's nodes claim more cores than the
# machine has, so Open MPI cannot tell by itself when it should yield.
CONTENDERS = [
    ("muster", "muster", "allreduce.muster", {}),
    ("Open MPI", "pmix", "allreduce.openmpi", {YIELD: "1"}),
    ("Open MPI", "pmix", "allreduce.openmpi", {YIELD: "0"}),
    ("Gloo", "none", "allreduce.gloo", {}),
    ("Gloo", "none", "allreduce.gloo", {"GLOO_BCUBE": "1"}),
]


def run_once(run: Run, settings: dict[str, str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=".") as store:
        os.environ.update(settings, GLOO_STORE=os.path.abspath(store))
        figures = run.figures()
    for name in settings:
        del os.environ[name]
    return figures


def measure(shape: tuple[int, int], sizes: list[int]) -> dict[str, dict[int, float]]:
    """Each library's microseconds for each size."""
    crowded = shape[0] * shape[1] > len(os.sched_getaffinity(0))
    # Ranks that spin without yielding take a whole time slice for each message.
    ways = [way for way in CONTENDERS if not (crowded and way[3].get(YIELD) == "0")]
    trials = defaultdict(list)
    for trial in range(TRIALS):
        for index in range(len(ways)):
            turn = (index + trial) % len(ways)
            _, mpi, program, settings = ways[turn]
            trials[turn].append(run_once(Run(mpi, shape, (program, *map(str, sizes))), settings))
    best: dict[str, dict[int, float]] = defaultdict(dict)
    for turn, (name, *_) in enumerate(ways):
        for size in sizes:
            median = statistics.median(figures[str(size)] for figures in trials[turn])
            best[name][size] = min(median, best[name].get(size, median))
    return best


def print_row(name: str, peers: str, theirs: float, ours: float, least: float) -> None:
    ratio = theirs / ours
    print(
        f"{name:<30}{peers}{ours:>11.2f}{ratio:>9.2f}x{least:>8.2f}x  {verdict(ratio >= least)}",
        flush=True,
    )


def compare_allreduce(shape: tuple[int, int]) -> None:
    rows = [
        (name, size, least)
        for size, text, least in TARGETS
        if wanted(name := f"allreduce, {shape[0]} x {shape[1]}, {text}")
    ]
    if not rows:
        return
    times = measure(shape, [size for _, size, _ in rows])
    for name, size, least in rows:
        mpi, gloo, ours = (times[library][size] for library in ("Open MPI", "Gloo", "muster"))
        print_row(name, f"{mpi:>12.2f}{gloo:>12.2f}", min(mpi, gloo), ours, least)


def compare_channel() -> None:
    run = Run("muster", (2, 1), ("stream", str(64 * MIB)))
    trials = [run.figures() for _ in range(TRIALS)]
    bare, ours = (statistics.median(one[way] for one in trials) for way in ("bare", "channel"))
    print_row("channel, 2 x 1, 64 MiB", f"{f'bare TCP {bare:.2f}':>24}", bare, ours, 0.9)


def main() -> None:
    for shape in SHAPES:
        name = f"{shape[0]} x {shape[1]}"
        if {"sweep", f"sweep, {name}"} & set(sys.argv[1:]):
            print(json.dumps({"shape": name, "us": measure(shape, SWEEP)}), flush=True)
    if any(word.startswith("sweep") for word in sys.argv[1:]):
        return
    print(
        f"{'microseconds':<30}{'Open MPI':>12}{'Gloo':>12}{'muster':>11}{'ratio':>10}{'target':>9}"
    )
    for shape in SHAPES:
        compare_allreduce(shape)
    if wanted("channel, 2 x 1, 64 MiB"):
        compare_channel()


if __name__ == "__main__":
    main()
