"""A round's time against the number of ranks, as JSON for plot.py. It needs 128 nodes."""

import json
import os

from compare import Run, medians

TRIALS = int(os.environ.get("TRIALS", "3"))
SHAPES = [(1, 4), (4, 4), (16, 4), (64, 4), (128, 8)]

if __name__ == "__main__":
    for library in ("pmi2", "pmix"):
        plugins = {f"--mpi={library}": library, "muster": "muster"}
        times: dict[str, dict[int, float]] = {name: {} for name in plugins}
        for nodes, each in SHAPES:
            command = (f"wireup.{library}", "3", "128")
            runs = [Run(mpi, (nodes, each), command, "round_us") for mpi in plugins.values()]
            for name, milliseconds in zip(plugins, medians(runs, TRIALS), strict=True):
                times[name][nodes * each] = milliseconds * 1000
        print(json.dumps({"client": f"lib{library}", "us": times}), flush=True)
