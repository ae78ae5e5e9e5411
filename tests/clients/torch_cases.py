"""torch_cases.py CASE...: each rank checks muster together with PyTorch, and prints "ok"."""

import os
import random
import signal
import sys
import threading
from datetime import timedelta

import torch
import torch.distributed as dist

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
LONG, SHORT = timedelta(seconds=60), timedelta(milliseconds=20)


def script():
    """Yields (rank, method, arguments...). Few keys are used, so each method meets every state."""
    rng = random.Random(6)
    for _ in range(600):
        key, other = rng.choices(["a", "b/c", "b/d", "b/é", ""], k=2)
        counter, queue = rng.choice(["n", "b/n"]), rng.choice(["q", "a"])
        value, more = rng.choices([b"", b"x", b"\0\xff", b"y" * 5000], k=2)
        calls = [
            *[("get", key)] * 4,
            *[("delete_key", key)] * 2,
            ("set", key, value),
            ("set", counter, " 12 monkeys"),
            ("get", counter),
            ("delete_key", counter),
            ("add", counter, rng.randint(-(2**40), 2**40)),
            ("append", key, value),
            ("compare_set", key, value, more),
            ("check", [key, other]),
            ("multi_get", [key, other]),
            ("multi_set", [key, other], [value, more]),
            ("num_keys",),
            ("list_keys",),
            ("queue_push", queue, value),
            ("queue_pop", queue, False),
            ("queue_len", queue),
        ]
        yield rng.randrange(SIZE), *rng.choice(calls)


def outcome(store, name, *arguments):
    try:
        result = getattr(store, name)(*arguments)
    except dist.DistError as error:
        return type(error)
    return sorted(result) if name == "list_keys" else result


def transcript(store, world):
    results = []
    for rank, name, *arguments in script():
        if rank == RANK:
            wanted = {"get": arguments, "multi_get": arguments and arguments[0]}.get(name)
            if not wanted or store.check(wanted):
                results.append((name, arguments, outcome(store, name, *arguments)))
            if name in ("set", "multi_set", "append", "queue_push"):
                # Writes have no reply, so the reply to a later request shows that they are done.
                store.num_keys()
        world.barrier()

    results.append(outcome(store, "wait", ["absent"], SHORT))
    results.append(outcome(store, "wait", ["n", "absent"], SHORT))
    results.append(outcome(store, "barrier", f"alone{RANK}", 2, SHORT))
    results.append(outcome(store, "barrier", "all", SIZE))
    if RANK == 0:
        late = store.clone()
        threading.Timer(0.05, late.multi_set, (["late1", "late2"], ["1", "2" * 2**22])).start()
        threading.Timer(0.1, late.queue_push, ("late", "item")).start()
    results.append(store.multi_get(["late1", "late2"]))
    if RANK == 1:
        results.append(store.queue_pop("late"))
    world.barrier()
    return results


def differential():
    import muster.torch

    def tcp_store(prefix, is_server=False):
        address = os.environ[prefix + "MASTER_ADDR"], int(os.environ[prefix + "MASTER_PORT"])
        return dist.TCPStore(*address, SIZE, is_server, LONG)

    world = muster.init()
    wanted = transcript(tcp_store("PET_", RANK == 0), world)
    # The ranks that use muster's client. Each new set of stores must also start out empty.
    for own in [], [0, 1], [1]:
        store = muster.torch.Store(LONG) if RANK in own else tcp_store("")
        results = transcript(store, world)
        for got, right in zip(results, wanted, strict=True):
            assert got == right, f"{own}: {got!r:.300} is not {right!r:.300}"
        if RANK in own:
            store.close()
        del store


def expect_sums(method):
    dist.init_process_group("gloo", init_method=method, timeout=LONG)
    for group in None, dist.new_group():
        total = torch.tensor([dist.get_rank() + 1])
        dist.all_reduce(total, group=group)
        assert total.item() == SIZE * (SIZE + 1) // 2
    # These calls reach the store through PyTorch's C++ wrapper.
    store = dist.distributed_c10d._get_default_store()
    store.multi_set([f"k{RANK}"], ["a"])
    store.append(f"k{RANK}", "b")
    assert store.compare_set(f"k{RANK}", "ab", "c") == store.clone().get(f"k{RANK}") == b"c"
    assert store.multi_get([f"k{RANK}"]) == [b"c"] and store.num_keys() > 0
    assert store.delete_key(f"k{RANK}") and not store.check([f"k{RANK}"])
    dist.barrier()
    dist.destroy_process_group()


def env_twice():
    expect_sums("env://")
    expect_sums("env://")


def url_twice():
    assert "muster.torch" not in sys.modules
    expect_sums("muster://")
    expect_sums("muster://")


def spawned():
    """Each task forks two workers, which count as that one task in the store."""
    for worker in range(2):
        if os.fork() == 0:
            dist.init_process_group("gloo", rank=2 * RANK + worker, world_size=2 * SIZE)
            total = torch.ones(1)
            dist.all_reduce(total)
            dist.barrier()
            os._exit(0 if total.item() == 2 * SIZE else 1)
    assert [os.wait()[1] for _ in range(2)] == [0, 0]


def tensors():
    import muster

    world = muster.init()
    for dtype in torch.bfloat16, torch.float16, torch.float32, torch.int64:
        whole = torch.ones(3, 4, dtype=dtype)
        world.allreduce(whole[1])
        assert whole.sum(dim=1).tolist() == [4, 4 * SIZE, 4]
    assert world.broadcast(torch.tensor([RANK == 1]), root=1).item()
    for unsupported in whole.T, whole.to("meta"), whole.to_sparse():
        try:
            world.allreduce(unsupported)
        except muster.ArgumentError:
            continue
        raise AssertionError(unsupported)


def die():
    dist.init_process_group("gloo")
    dist.barrier()
    if RANK == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    signal.pause()


if __name__ == "__main__":
    for case in sys.argv[1:]:
        globals()[case]()
    os.write(1, b"ok\n")
