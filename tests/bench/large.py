"""As compare.py, at 128 nodes x 8 ranks. `./dev bench large` arranges the allocation."""

import os

from compare import Row, Run, compare, wanted, wireup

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
        12,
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

if __name__ == "__main__":
    for row in ROWS:
        if wanted(row.name):
            compare(row)
