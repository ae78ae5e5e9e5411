"""Training that resumes from its last checkpoint, for `muster retry`."""

import os

import torch
import torch.distributed as dist
import torch.distributed.nn

STEPS = 30
CHECKPOINT = "checkpoint.pt"

dist.init_process_group("gloo")
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
first = 0
if os.path.exists(CHECKPOINT):
    first, weights, state = torch.load(CHECKPOINT)
    model.load_state_dict(weights)
    optimizer.load_state_dict(state)

for step in range(first, STEPS):
    # A batch depends only on the step and the rank, so a resumed run sees the same data.
    torch.manual_seed(step * dist.get_world_size() + dist.get_rank())
    inputs = torch.randn(16, 8)
    optimizer.zero_grad()
    (model(inputs) - inputs.sum(1, keepdim=True)).square().mean().backward()
    optimizer.step()
    if dist.get_rank() == 0 and step % 5 == 4:
        torch.save((step + 1, model.state_dict(), optimizer.state_dict()), CHECKPOINT + ".new")
        os.replace(CHECKPOINT + ".new", CHECKPOINT)

if dist.get_rank() == 0:
    print(f"from step {first}: weights", model.module.weight.tolist())
# As in torch_ddp.py, nothing may hold the group when it is destroyed.
del model
dist.destroy_process_group()
