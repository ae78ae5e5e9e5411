"""Fits y = 3x with PyTorch's DistributedDataParallel.

srun --mpi=muster -N2 --ntasks-per-node=2 python torch_ddp.py
"""

import os

import torch
import torch.distributed as dist
import torch.distributed.nn
from torch.nn.parallel import DistributedDataParallel


def fit(rank: int, size: int, device: torch.device) -> None:
    layer = torch.nn.Linear(1, 1, bias=False, device=device)
    model = DistributedDataParallel(layer)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.25)
    # Each rank's sample is off, but their mean is right.
    x = torch.ones(1, device=device)
    y = 3 * x + rank - (size - 1) / 2
    for _ in range(20):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()

    # Every rank must make every group.
    groups = [dist.new_group(list(range(first, size, 2))) for first in range(min(size, 2))]
    total = torch.tensor([rank], device=device)
    dist.all_reduce(total, group=groups[rank % 2])
    print(f"rank {rank} of {size}: weight {layer.weight.item():.2f}, group sum {total.item()}")


on_gpu = torch.cuda.is_available()
dist.init_process_group("nccl" if on_gpu else "gloo")
device = torch.device(f"cuda:{os.environ['MUSTER_DEVICE']}" if on_gpu else "cpu")
fit(dist.get_rank(), dist.get_world_size(), device)
# Gloo's threads can abort a process that exits while they run. They end here only if nothing else
# holds their group: no model, nor torch.distributed.nn, which does if it is imported after init.
dist.destroy_process_group()
