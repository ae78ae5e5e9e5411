"""soak.py STEPS SEED: runs steps in the lab, most with a process killed at a random moment.

Runs as root on the lab's head, and prints TAP.
"""

import collections
import contextlib
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

AS_USER = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
TIME_LIMIT = 60
PROGRAMS = os.environ["PROGRAMS"]
# Each checks every value that it reads.
CLIENTS = ["wireup.muster", "wireup.pmi2", "wireup.pmix"]
VICTIMS = ["none", "rank", "rank", "rank", "agent", "hub", "srun"]
# A program goes on without the hub, so it must end by itself.
ROUNDS = {"none": "20", "hub": "1000"}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def children_named(parent, name):
    return [int(pid) for pid in output_of("pgrep", "-P", str(parent), "-x", name).split()]


def choose_victim(kind, srun, rank):
    if kind == "agent":
        stepd = int(Path(f"/proc/{rank}/stat").read_text().rsplit(")")[1].split()[1])
        return children_named(stepd, "muster-agent")[0]
    if kind == "hub":
        return children_named(srun, "muster-hub")[0]
    return srun if kind == "srun" else rank


def run_step(seed):
    """Returns what was done, and what went wrong, if anything."""
    luck = random.Random(seed)
    client, kind = luck.choice(CLIENTS), luck.choice(VICTIMS)
    nodes, each = luck.randint(1, 4), luck.randint(1, 3)
    rank = luck.randrange(nodes * each)
    command = [*AS_USER, "srun", "--quiet", "--unbuffered", "--mpi=muster", f"-N{nodes}"]
    command += [f"--ntasks-per-node={each}", f"--muster=fanout={luck.randint(1, 3)}"]
    command += ["sh", "-c", f'[ $MUSTER_RANK != {rank} ] || echo $$; exec "$0" "$1" 64 all']
    command += [f"{PROGRAMS}/{client}", ROUNDS.get(kind, "10000000")]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as srun:
        pid = next(int(line) for line in srun.stdout if line.strip().isdigit())
        if kind != "none":
            victim = choose_victim(kind, srun.pid, pid)
            time.sleep(luck.expovariate(20))
            with contextlib.suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
        try:
            _, errors = srun.communicate(timeout=TIME_LIMIT)
        except subprocess.TimeoutExpired:
            srun.kill()
            return kind, f"seed {seed}: {command} hangs after a killed {kind}"
    said = [line for line in errors.splitlines() if line.startswith("muster: ")]
    if kind == "none":
        right = srun.returncode == 0 and not said
    elif kind == "rank":
        named = len(said) == 1 and f"rank {rank} on n" in said[0] and "signal 9" in said[0]
        right = srun.returncode == 137 and (named or nodes * each == 1)
    elif kind == "hub":
        right = all("hub" in line for line in said) and (srun.returncode == 0 or len(said) > 0)
    else:
        right = srun.returncode != 0 and len(said) <= 1
    if right and "value check" not in errors:
        return kind, None
    return kind, f"seed {seed}: {command}, killed {kind}: {srun.returncode} {errors!r}"


def leftovers():
    """Processes, jobs and files, once Slurm has had time to clear up."""
    roots = [f"/proc/{path.read_text().strip()}/root" for path in Path("/run/lab").glob("n?.pid")]
    folders = [f"{root}/{folder}/" for root in roots for folder in ("tmp", "dev/shm")]
    for _ in range(TIME_LIMIT):
        left = output_of("pgrep", "-a", "-r", "D,R,S,T", "^(muster-|wireup)")
        left += output_of("squeue", "--noheader")
        left += output_of("find", *folders, "/run/lab/work", "-user", "nobody")
        if not left:
            break
        time.sleep(1)
    return left.splitlines()


def main():
    steps, first_seed = int(sys.argv[1]), int(sys.argv[2])
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(run_step, range(first_seed, first_seed + steps)))
    killed = dict(collections.Counter(kind for kind, _ in results))
    checks = {
        f"{steps} steps end rightly; killed: {killed}": [fault for _, fault in results if fault],
        "no process, job or file is left": leftovers(),
        "no node is drained": output_of("sinfo", "--noheader", "--list-reasons").splitlines(),
    }
    print(f"1..{len(checks)}")
    for number, (name, faults) in enumerate(checks.items(), 1):
        print("not ok" if faults else "ok", number, name)
        for fault in faults:
            print("#", fault)
    return any(checks.values())


if __name__ == "__main__":
    sys.exit(main())
