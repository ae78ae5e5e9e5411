"""training_cases.py CASE: checks the Python package as training scripts use it, and prints "ok"."""

import multiprocessing
import sys

import muster
import torch


def averages(world):
    for dtype, value in [
        (torch.float16, 40000),
        (torch.bfloat16, 2.0**127),
        (torch.float32, 2.0**127),
        (torch.uint8, 200),
        (torch.int64, 2**63 - 1),
    ]:
        values = torch.full((5,), value, dtype=dtype)
        assert torch.equal(world.allreduce(values.clone(), "average"), values), dtype


def refuses(call):
    try:
        call()
    except muster.ArgumentError as error:
        return "fork" in str(error)
    return False


def workers(world):
    world.put("key", "value")
    world.fence()
    word = bytearray(4)
    request = world.irecv(word, (world.rank - 1) % world.size)

    def work(*_):
        assert refuses(world.fence) and refuses(request.wait)
        world.close()
        with muster.init() as own:
            assert own.get("key") == b"value"

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0
    loader = torch.utils.data.DataLoader(
        range(4), num_workers=1, worker_init_fn=work, multiprocessing_context="fork"
    )
    assert sum(loader) == 6

    world.send("word", (world.rank + 1) % world.size)
    assert request.wait() == 4 and word == b"word"
    world.fence()


{"averages": averages, "workers": workers}[sys.argv[1]](muster.init())
print("ok")
