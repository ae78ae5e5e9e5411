"""torch_checks.py DEVICE INIT_METHOD: each rank times PyTorch's set-up, checks DDP and muster's
calls on tensors, and prints "ok". On "cuda:0" it uses NCCL, and on "cpu" it uses Gloo.
"""

import array
import os
import sys
import time

import muster
import torch
import torch.distributed as dist
import torch.distributed.nn  # See doc/examples/torch_ddp.py.
from torch.nn.parallel import DistributedDataParallel

device = torch.device(sys.argv[1])
on_gpu = device.type == "cuda"
runtime = torch.cuda if on_gpu else torch.cpu


def say(line):
    """Prints with one write, so that the ranks' lines do not interleave."""
    os.write(1, f"{line}\n".encode())


def time_set_up(world, init_method):
    """As in nccl_cases.cu: once CUDA has started, from a barrier to the first allreduce's end."""
    runtime.set_device(device)
    one = torch.ones(1, dtype=torch.int32, device=device)
    runtime.synchronize()
    world.barrier()
    start = time.perf_counter()
    dist.init_process_group("nccl" if on_gpu else "gloo", init_method)
    dist.all_reduce(one)
    assert one.item() == world.size
    [seconds] = world.allreduce(array.array("d", [time.perf_counter() - start]), "max")
    if world.rank == 0:
        say(f"time: {1e3 * seconds:8.1f}  PyTorch {torch.__version__}, {init_method}")


def check_ddp(world):
    """The gradient of `weight * x` is x, and DDP must leave the mean of all ranks' x."""
    layer = torch.nn.Linear(1, 1, bias=False, device=device)
    torch.nn.init.constant_(layer.weight, 5 + world.rank)
    model = DistributedDataParallel(layer)
    assert layer.weight.item() == 5
    for step in range(3):
        model.zero_grad()
        model(torch.full((1,), float(step + world.rank), device=device)).sum().backward()
        assert abs(layer.weight.grad.item() - (step + (world.size - 1) / 2)) < 1e-5


def check_side_stream(world):
    """Only round 2 tests pending work: round 1 loads the kernels, which syncs the stream."""
    side = runtime.Stream()
    matrix = torch.ones((8192, 8192) if on_gpu else (2, 2), device=device)
    tensor = torch.zeros(1000, dtype=torch.bfloat16, device=device)
    runtime.synchronize()
    for value in 1, 2:
        with runtime.stream(side):
            for _ in range(10):
                torch.mm(matrix, matrix)
            tensor.fill_(value)
        assert value == 1 or not on_gpu or not side.query(), "the stream does not stay busy"
        world.allreduce(tensor)
        runtime.synchronize()
        assert tensor.tolist() == [value * world.size] * len(tensor)


if __name__ == "__main__":
    world = muster.init()
    time_set_up(world, sys.argv[2])
    check_ddp(world)
    check_side_stream(world)
    dist.destroy_process_group()
    say("ok")
