"""Times stock Slurm and muster in turn, in one cluster, and prints the ratios.

Runs inside an allocation of 32 nodes; `./dev bench` arranges that. Arguments select rows by any
part of their name. Each figure is the median over the trials, and each trial runs both sides back
to back.
"""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

PROGRAMS = Path(os.environ["PROGRAMS"])
DROP_INS = Path(os.environ["PREFIX"]) / "lib/muster/compat"
WITH_DROP_INS = (f"LD_LIBRARY_PATH={DROP_INS}",)
WITH_LIBPMIX_5 = (f"LD_LIBRARY_PATH={PROGRAMS.parents[1]}/clients/openmpi5/lib",)
# Keeps Open MPI from probing for fabrics that the cluster lacks, which includes fixed sleeps.
WITHOUT_FABRICS = ("OMPI_MCA_pml=ob1", "OMPI_MCA_btl=^ofi", "OMPI_MCA_osc=^ucx")
TRIALS = int(os.environ.get("TRIALS", "9"))
ROUNDS = "11"
BYTES = "128"


def parse_figures(output: str) -> dict[str, float]:
    printed = (word.split("=") for word in output.split() if "=" in word)
    return {name: float(number) for name, number in printed}


@dataclass(frozen=True)
class Run:
    """One srun. `figure` names a number that the program prints; without one, srun is timed."""

    mpi: str
    shape: tuple[int, int]
    command: tuple[str, ...]
    figure: str = ""
    variables: tuple[str, ...] = ()

    def figures(self, repeats: int = 2) -> dict[str, float]:
        nodes, each = self.shape
        program = PROGRAMS / self.command[0]
        words = ["srun", f"--mpi={self.mpi}", f"-N{nodes}", f"-n{nodes * each}"]
        words += [f"--ntasks-per-node={each}", str(program), *self.command[1:]]
        if self.variables:
            words.insert(1, "--export=" + ",".join(["ALL", *self.variables]))
        limit = ["timeout", "300" if nodes > 32 else "90"]
        began = time.perf_counter()
        done = subprocess.run([*limit, *words], check=False, text=True, capture_output=True)
        took_us = (time.perf_counter() - began) * 1e6
        if done.returncode != 0 and self.mpi == "pmix" and repeats > 0:
            print(
                "stock pmix hung or failed, so that trial is repeated", file=sys.stderr, flush=True
            )
            return self.figures(repeats - 1)
        if done.returncode != 0:
            sys.exit(f"{done.stderr}\nfailed: {' '.join(words)}")
        return {"": took_us} | parse_figures(done.stdout)

    def milliseconds(self) -> float:
        return self.figures()[self.figure] / 1000


@dataclass(frozen=True)
class Row:
    name: str
    peer: Run
    muster: Run
    least_ratio: float
    trials: int = TRIALS


def wireup(mpi: str, library: str, shape: tuple[int, int], figure: str, *more: str) -> Run:
    return Run(mpi, shape, (f"wireup.{library}", ROUNDS, BYTES, *more), figure)


def against(
    mpi: str, library: str, shape: tuple[int, int], figure: str, *more: str
) -> tuple[Run, Run]:
    return wireup(mpi, library, shape, figure, *more), wireup(
        "muster", library, shape, figure, *more
    )


SMALL, LARGE = (4, 4), (32, 4)
FEW = TRIALS // 2 + 1
# Every stock plugin that each MPI runs under, the shape, and the ratio to reach.
STOCK_PLUGINS = [
    ("mpich", "pmi2", (8, 2), 1),
    ("mpich5", "pmi2", (8, 4), 1.1),
    ("openmpi", "pmix", (8, 4), 1.2),
    ("openmpi5", "pmix", (8, 4), 1.35),
    ("intel", "pmi2", (8, 4), 1),
    ("intel", "pmix", (8, 4), 1),
]
ROWS = [
    Row("libpmi2 round, 4 x 4", *against("pmi2", "pmi2", SMALL, "round_us"), 10),
    Row("libpmi2 round, 32 x 4", *against("pmi2", "pmi2", LARGE, "round_us"), 8),
    Row("libpmi2 empty fence, 32 x 4", *against("pmi2", "pmi2", LARGE, "fence_us"), 20),
    Row(
        "libpmi2 empty fence against floor.c",
        Run("none", (32, 1), ("floor", "4"), "fence_us"),
        wireup("muster", "pmi2", LARGE, "fence_us"),
        1 / 1.5,
    ),
    Row(
        "whole srun of true, 32 x 4",
        Run("pmi2", LARGE, ("/bin/true",)),
        Run("muster", LARGE, ("/bin/true",)),
        1,
        3 * TRIALS,
    ),
    Row(
        "native round, all get all, 32 x 4",
        wireup("pmi2", "pmi2", LARGE, "round_us", "all"),
        wireup("muster", "muster", LARGE, "round_us", "all"),
        40,
    ),
    Row("libpmix round, 32 x 4", *against("pmix", "pmix", LARGE, "round_us"), 4, FEW),
    Row(
        "libpmix round, six neighbours, 32 x 4",
        *against("pmix", "pmix", LARGE, "round_us", "six"),
        1,
        FEW,
    ),
    Row(
        "libpmix round, all get all, 32 x 4",
        *against("pmix", "pmix", LARGE, "round_us", "all"),
        1.5,
        FEW,
    ),
    Row(
        "libpmix round, all get all of one key, 32 x 4",
        *against("pmix", "pmix", LARGE, "round_us", "all", "one-key"),
        1,
        FEW,
    ),
    *(
        Row(
            f"libpmix 5 round{name}, 32 x 4",
            replace(peer, variables=WITH_LIBPMIX_5),
            replace(muster, variables=WITH_LIBPMIX_5),
            1,
            FEW,
        )
        for name, pattern in [("", "next"), (", all get all", "all")]
        for peer, muster in [against("pmix", "pmix", LARGE, "round_us", pattern)]
    ),
    Row("libpmix empty fence, 32 x 4", *against("pmix", "pmix", LARGE, "fence_us"), 8, FEW),
    Row(
        "libpmix whole srun, 32 x 4",
        Run("pmix", LARGE, ("wireup.pmix", "0", BYTES)),
        Run("muster", LARGE, ("wireup.pmix", "0", BYTES)),
        1 / 0.6,
        FEW,
    ),
    Row(
        "drop-in libpmi round, 32 x 4",
        wireup("none", "pmi1", LARGE, "round_us"),
        replace(wireup("muster", "pmi1", LARGE, "round_us"), variables=WITH_DROP_INS),
        70,
        FEW,
    ),
    Row(
        "drop-in libpmi2 round, all get all, 32 x 4",
        wireup("pmi2", "pmi2", LARGE, "round_us", "all"),
        replace(wireup("muster", "pmi2", LARGE, "round_us", "all"), variables=WITH_DROP_INS),
        30,
        FEW,
    ),
    *(
        Row(
            f"MPI srun, {mpi} against {stock}, {shape[0]} x {shape[1]}",
            Run(stock, shape, (f"mpi_init.{mpi}",)),
            Run("muster", shape, (f"mpi_init.{mpi}",)),
            ratio,
        )
        for mpi, stock, shape, ratio in STOCK_PLUGINS
    ),
    *(
        Row(
            f"MPI srun, {mpi} without fabrics, 8 x 4",
            Run(stock, shape, (f"mpi_init.{mpi}",), variables=WITHOUT_FABRICS),
            Run("muster", shape, (f"mpi_init.{mpi}",), variables=WITHOUT_FABRICS),
            ratio,
        )
        for mpi, stock, shape, ratio in STOCK_PLUGINS
        if mpi.startswith("openmpi")
    ),
]


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def medians(runs: list[Run], trials: int) -> list[float]:
    """Milliseconds for each run."""
    times: list[list[float]] = [[] for _ in runs]
    for trial in range(trials):
        # Whoever goes second meets the other's clean-up, so they take turns.
        for index in range(len(runs))[:: -1 if trial % 2 else 1]:
            times[index].append(runs[index].milliseconds())
    return [statistics.median(each) for each in times]


def compare(row: Row) -> None:
    theirs, ours = medians([row.peer, row.muster], row.trials)
    print(
        f"{row.name:<46}{theirs:>10.2f}{ours:>11.2f}{theirs / ours:>9.2f}x"
        f"{row.least_ratio:>8.2f}x  {verdict(theirs / ours >= row.least_ratio)}",
        flush=True,
    )


def report_pmix_init() -> None:
    server = PROGRAMS.parent / "made-up-step"
    costs = {}
    for ranks in (16, 1024, 4096, 16384):
        words = [str(server), str(ranks), str(PROGRAMS / "pmix_init")]
        trials = [parse_figures(subprocess.check_output(words, text=True)) for _ in range(TRIALS)]
        costs[ranks] = statistics.median(trial["cpu_ms"] for trial in trials)
        print(
            f"PMIx_Init in a made-up step of {ranks} ranks: {costs[ranks]:.1f} ms of CPU,"
            f" {trials[0]['peak_kb'] / 1024:.1f} MB"
        )
    print(f"at most 3 times the cost at 16 ranks  {verdict(costs[16384] <= 3 * costs[16])}")


def report_get() -> None:
    cost = Run("muster", (1, 1), ("get_cost",)).figures()["get_ns"]
    print(f"get of a 128-byte value: {cost:.0f} ns, with system calls forbidden")


def report_footprint() -> None:
    got = Run("muster", (2, 2), ("footprint", "100000")).figures()
    flat = got["late_kb"] <= got["early_kb"] + 64
    print(
        f"idle agent: {got['idle_kb']:.0f} kB resident, {got['wakeups']:.0f} wake-ups in a second"
        f"  {verdict(got['idle_kb'] < 6000 and got['wakeups'] == 0)}\n"
        f"agent over 100,000 fences: at most {got['early_kb']:.0f} kB in the second tenth,"
        f" {got['late_kb']:.0f} kB in the last  {verdict(flat)}"
    )


def report_growth() -> None:
    def figure(shape: tuple[int, int], *words: object) -> float:
        return Run("muster", shape, ("growth", *map(str, words))).figures()["figure"]

    few, many = (
        statistics.median(figure((1, 2), "tags", count) for _ in range(TRIALS))
        for count in (10_000, 100_000)
    )
    print(f"10 times the receives in reverse tag order: {many / few:.1f} times the CPU")
    print(f"20,000 timed-out fetches: the agent gains {figure((1, 20), 'fetches', 1000):.0f} kB")
    for shape in [(1, 1), (1, 4), (2, 2), (8, 1)]:
        peaks = [figure(shape, "fence", 100, value_kb) * 1.024 / 1e5 for value_kb in (1, 1000)]
        print(
            f"a fence of 100 MB, {shape[0]} x {shape[1]}: an agent's peak is {peaks[0]:.2f} times"
            f" that with values of 1 kB, and {peaks[1]:.2f} times with 1 MB"
        )


def wanted(name: str) -> bool:
    return not sys.argv[1:] or any(part in name for part in sys.argv[1:])


def main() -> None:
    # Spares Open MPI 5 a warning from every rank under stock pmix.
    os.environ.update(PMIX_MCA_psec="native")
    # The ranks outnumber the cores, which Open MPI cannot tell.
    os.environ.update(OMPI_MCA_mpi_yield_when_idle="1")
    print(
        f"{'nodes x ranks on each':<46}{'peer ms':>10}{'muster ms':>11}{'ratio':>10}{'target':>9}"
    )
    for row in ROWS:
        if not wanted(row.name):
            continue
        needed = (
            "mpi_init.openmpi5" if row.muster.variables == WITH_LIBPMIX_5 else row.muster.command[0]
        )
        if (PROGRAMS / needed).exists():
            compare(row)
        else:
            print(f"{row.name:<46}left out: `./dev test clients` installs that MPI")
    if wanted("PMIx_Init"):
        report_pmix_init()
    if wanted("get cost"):
        report_get()
    if wanted("agent footprint"):
        report_footprint()
    if wanted("growth"):
        report_growth()


if __name__ == "__main__":
    main()
