"""Fits y = 3x with a Lightning Trainer.

srun --mpi=muster -N2 --ntasks-per-node=2 python lightning_fit.py
"""

import os

import lightning
import torch


class Line(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def training_step(self, y: torch.Tensor) -> torch.Tensor:
        return ((self.weight - y) ** 2).mean()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.25)


trainer = lightning.Trainer(
    strategy="ddp",
    devices=int(os.environ["LOCAL_WORLD_SIZE"]),
    num_nodes=int(os.environ["GROUP_WORLD_SIZE"]),
    max_epochs=20,
    barebones=True,
)
# Each rank gets one sample, which is off, but their mean is right.
size = trainer.world_size
samples = [3 + rank - (size - 1) / 2 for rank in range(size)]
model = Line()
trainer.fit(model, torch.utils.data.DataLoader(samples))
print(f"rank {trainer.global_rank} of {size}: weight {model.weight.item():.2f}")
torch.distributed.destroy_process_group()
