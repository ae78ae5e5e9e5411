"""One run of a sweep: it trains with a learning rate of its own, and reads every shard."""

import io
import os
import tarfile

import accelerate
import torch
import webdataset

task = int(os.environ["SLURM_PROCID"])

shards = [f"shard-{task}-{number}.tar" for number in range(4)]
for name in shards:
    with tarfile.open(name, "w") as shard:
        shard.addfile(tarfile.TarInfo("sample.txt"), io.BytesIO())
dataset = webdataset.WebDataset(shards, shardshuffle=False, nodesplitter=webdataset.split_by_node)
samples = sum(1 for _ in dataset)

accelerator = accelerate.Accelerator(cpu=True)
layer = torch.nn.Linear(1, 1, bias=False)
torch.nn.init.zeros_(layer.weight)
model, optimizer = accelerator.prepare(layer, torch.optim.SGD(layer.parameters(), 0.1 * (task + 1)))
for _ in range(3):
    optimizer.zero_grad()
    accelerator.backward(torch.nn.functional.mse_loss(model(torch.ones(1)), torch.ones(1)))
    optimizer.step()

weight = layer.weight.item()
print(f"rank {task} of {accelerator.num_processes}: weight {weight:.3f}, {samples} samples")
