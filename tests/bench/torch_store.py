"""torch_store.py CLIENTS: times the store traffic of creating a process group, at 16 nodes x 2.

In a round every rank sets a key, then waits for and gets every rank's, through a PrefixStore as
Gloo does. A round lasts from the first rank's start to the last one's end; the lab's nodes share a
clock. The three stores take turns in one step, and each figure is the median over the rounds.

Messages are the packets, in both directions, on the link of the busiest node. They are counted over
rounds that have no barrier between them. srun's host, which has the hub, counts as a node.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

NODES, EACH = 16, 2
ROUNDS = int(os.environ.get("TRIALS", "9"))
COUNTED_ROUNDS = 5
VALUE = bytes(180)
OWN, STAND_IN, URL = "torch's own server", "torch-store=on", "muster://"


def packets(interface: str) -> int:
    for line in Path("/proc/self/net/dev").read_text().splitlines():
        name, _, counts = line.partition(":")
        if name.strip() == interface:
            return int(counts.split()[1]) + int(counts.split()[9])
    raise LookupError(interface)


def task() -> None:
    import array

    import muster.torch
    import torch.distributed as dist

    def tcp_store(prefix, is_server=False):
        address = os.environ[prefix + "MASTER_ADDR"], int(os.environ[prefix + "MASTER_PORT"])
        return dist.TCPStore(*address, world.size, is_server, timedelta(seconds=600))

    def one_round(name, label):
        store = dist.PrefixStore(f"default_pg/{name}/{label}", stores[name])
        store.set(names[world.rank], VALUE)
        for key in names:
            store.wait([key])
            assert store.get(key) == VALUE

    def most(*numbers):
        return world.allreduce(array.array("d", numbers), "max")

    def packets_so_far():
        """Of this node, and on rank 0 of srun's host, read while the network is still."""
        world.barrier()
        time.sleep(0.3)
        count, at_hub = packets("eth0"), 0
        if world.rank == 0:
            print("count", flush=True)
            at_hub = int(input())
        time.sleep(0.1)
        return count, at_hub

    world = muster.init()
    names = [f"rank_{rank}" for rank in range(world.size)]
    stores = {
        OWN: tcp_store("PET_", world.rank == 0),
        STAND_IN: tcp_store(""),
        URL: muster.torch.Store(),
    }
    times = {name: [] for name in stores}
    for number in range(ROUNDS + 1):
        for name in stores:
            world.barrier()
            began = time.monotonic()
            one_round(name, number)
            ended = time.monotonic()
            # So that what follows does not slow those who are still at it.
            time.sleep(0.15)
            earliest, latest = most(-began, ended)
            times[name].append((latest + earliest) * 1000)

    figures = {}
    for name in stores:
        before = packets_so_far()
        for number in range(COUNTED_ROUNDS):
            one_round(name, f"counted{number}")
        counts = [now - then for now, then in zip(packets_so_far(), before)]
        figures[name] = statistics.median(times[name][1:]), max(most(*counts)) / COUNTED_ROUNDS
    if world.rank == 0:
        print(json.dumps(figures), flush=True)
    world.barrier()


def main(clients: Path) -> None:
    from compare import verdict

    words = ["srun", "--muster=torch-store=on,warn=none", "--input=0", f"-N{NODES}"]
    words += [f"--ntasks-per-node={EACH}", clients / "torch/bin/python", __file__]
    settings = os.environ | {"PYTHONPATH": str(clients / "package"), "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, env=settings, **pipes) as step:
        for line in step.stdout:
            if line == "count\n":
                print(packets("br0"), file=step.stdin, flush=True)
            else:
                figures = json.loads(line)
    if step.returncode != 0:
        sys.exit("failed: the step of torch_store.py")
    title = f"torch store, {NODES} x {EACH}"
    print(f"{title:<40}{'torch':>11}{'muster':>11}{'ratio':>10}{'target':>9}")
    for name, unit, least in [(STAND_IN, "ms", 1), (STAND_IN, "messages", 8), (URL, "ms", 5)]:
        peer, ours = (figures[one][unit != "ms"] for one in (OWN, name))
        row = f"{f'{name}, {unit}':<40}{peer:>11.1f}{ours:>11.1f}{peer / ours:>9.2f}x"
        print(f"{row}{least:>8g}x  {verdict(peer / ours >= least)}")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) > 1 else task()
