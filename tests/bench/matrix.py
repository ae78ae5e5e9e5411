"""Every access pattern with every client library, none of which may be slower than on stock Slurm.

As compare.py. A round with 100 keys can take seconds, so those rows have one after the warm-up.
"""

import itertools
import os

from compare import WITH_DROP_INS, Row, Run, compare, wanted

TRIALS = int(os.environ.get("TRIALS", "3"))
# The name; the stock plugin, and the program under it; the program and variables under muster.
LIBRARIES = [
    ("libpmi2", "pmi2", "pmi2", "pmi2", ()),
    ("libpmix", "pmix", "pmix", "pmix", ()),
    ("drop-in libpmi", "none", "pmi1", "pmi1", WITH_DROP_INS),
    ("drop-in libpmi2", "pmi2", "pmi2", "pmi2", WITH_DROP_INS),
    ("libmuster", "pmi2", "pmi2", "muster", ()),
]
CASES = itertools.product(
    LIBRARIES, [(16, 1), (2, 32)], ["1", "100"], ["16", "1000"], ["next", "six", "all"]
)

if __name__ == "__main__":
    for (library, stock, theirs, ours, variables), shape, keys, size, reads in CASES:
        name = f"{library}, {shape[0]} x {shape[1]}, {keys} x {size} B, {reads}"
        arguments = ("7" if keys == "1" else "1", size, reads, keys)
        peer = Run(stock, shape, (f"wireup.{theirs}", *arguments), "round_us")
        muster = Run("muster", shape, (f"wireup.{ours}", *arguments), "round_us", variables)
        if wanted(name):
            compare(Row(name, peer, muster, 1, TRIALS))
