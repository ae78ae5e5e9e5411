"""As compare.py, at 128 nodes x 8 ranks. `./dev bench large` arranges the allocation."""

import os
import statistics
import subprocess
import time

from compare import Row, Run, compare, medians, verdict, wanted, wireup

SHAPE = (128, 8)
TRIALS = int(os.environ.get("TRIALS", "3"))


def few_rounds(mpi: str) -> Run:
    """Under stock pmix a round takes seconds."""
    return Run(mpi, SHAPE, ("wireup.pmix", "3", "128"), "round_us")


ROWS = [
    Row(
        "libpmi2 round, 128 x 8",
        wireup("pmi2", "pmi2", SHAPE, "round_us"),
        wireup("muster", "pmi2", SHAPE, "round_us"),
        7,
        TRIALS,
    ),
    Row(
        "native empty fence against floor.c, 128 x 8",
        Run("none", (SHAPE[0], 1), ("floor", str(SHAPE[1])), "fence_us"),
        wireup("muster", "muster", SHAPE, "fence_us"),
        1 / 1.5,
        TRIALS,
    ),
    Row("libpmix round, 128 x 8", few_rounds("pmix"), few_rounds("muster"), 8, TRIALS),
]


def time_stacks() -> float:
    began = time.perf_counter()
    output = subprocess.run(
        ["muster", "stacks"], check=False, text=True, capture_output=True
    ).stdout
    took = time.perf_counter() - began
    return took * 1000 if "1024 ranks (0-1023)" in output else 0


def report_stacks() -> None:
    (srun_true,) = medians([Run("muster", SHAPE, ("/bin/true",))], TRIALS)
    words = ["srun", "--quiet", "--mpi=muster", "-N128", "--ntasks-per-node=8", "sleep", "300"]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as srun:
        while srun.poll() is None and not time_stacks():
            time.sleep(1)
        stacks = statistics.median(time_stacks() for _ in range(TRIALS))
        srun.terminate()
    print(
        f"muster stacks, 128 x 8: {stacks:.0f} ms, {stacks / srun_true:.2f} times `srun true`"
        f"  {verdict(0 < stacks < 3 * srun_true)}"
    )


if __name__ == "__main__":
    for row in ROWS:
        if wanted(row.name):
            compare(row)
    if wanted("stacks"):
        report_stacks()
