"""What stock Slurm and muster each do when one of 8 ranks fails. Runs in the lab, as a user.

The time is from the rank's end to srun's; a step that lasts TIME_LIMIT seconds more is hung.
"""

import os
import statistics
import subprocess
import time
from pathlib import Path

TIME_LIMIT = 12
TRIALS = 5
PROGRAMS = os.environ["PROGRAMS"]
NOTE = Path("death-note").absolute()

EARLY = f'[ $SLURM_PROCID = 7 ] || exec "$@"; sleep 1; touch {NOTE}; exit $0'
FAULTS = [
    ("Exits with 3 before joining", "libpmi2", "pmi2", ["3", "wireup.pmi2", "0", "8"]),
    ("Exits with 0 before joining", "libpmi2", "pmi2", ["0", "wireup.pmi2", "0", "8"]),
    ("Exits with 3 before joining", "libpmix", "pmix", ["3", "wireup.pmix", "0", "8"]),
    ("Exits with 0 before joining", "libpmix", "pmix", ["0", "wireup.pmix", "0", "8"]),
    ("Killed while the others wait in MPI", "MPICH", "pmi2", [None, "mpi_cases.mpich", "die"]),
    ("Killed while the others wait in MPI", "Open MPI", "pmix", [None, "mpi_cases.openmpi", "die"]),
]


def trial(flag, exit_code, program, *arguments):
    """Returns the seconds and srun's exit code, or None for a hang."""
    NOTE.unlink(missing_ok=True)
    wrapper = [] if exit_code is None else ["sh", "-c", EARLY, exit_code]
    command = ["srun", f"--mpi={flag}", "-N4", "--ntasks-per-node=2", *wrapper]
    with subprocess.Popen(
        [*command, f"{PROGRAMS}/{program}", *arguments],
        env={**os.environ, "DEATH_NOTE": str(NOTE)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as srun:
        while srun.poll() is None:
            time.sleep(0.005)
            if NOTE.exists() and time.time() - NOTE.stat().st_mtime > TIME_LIMIT:
                srun.terminate()
                return None
        return time.time() - NOTE.stat().st_mtime, srun.returncode


def outcome(flag, how):
    results = []
    for _ in range(TRIALS):
        results.append(trial(flag, *how))
        if results[-1] is None:
            return f"still waiting after {TIME_LIMIT} s"
    times = [seconds for seconds, _ in results]
    codes = ", ".join(sorted({str(code) for _, code in results}))
    return f"exit {codes} after {statistics.median(times):.2f} s (at most {max(times):.2f})"


if __name__ == "__main__":
    print("| One rank | Client | Stock Slurm | muster |\n|---|---|---|---|")
    for fault, client, stock, how in FAULTS:
        cells = [fault, client, f"{stock}: {outcome(stock, how)}", outcome("muster", how)]
        print("|", " | ".join(cells), "|", flush=True)
