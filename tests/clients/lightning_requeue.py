"""Trains until Slurm's signal, on which Lightning must save a checkpoint and requeue the job."""

import os
import signal

import lightning
import torch
from muster.lightning import MusterEnvironment


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def training_step(self, y):
        return ((self.weight - y) ** 2).mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.25)

    def on_train_end(self):
        signal.raise_signal(signal.SIGUSR1)


cluster = MusterEnvironment()
trainer = lightning.Trainer(
    strategy="ddp",
    plugins=cluster,
    devices=cluster.devices,
    num_nodes=cluster.num_nodes,
    max_epochs=20,
    barebones=True,
)
model = Model()
trainer.fit(model, torch.utils.data.DataLoader([2.0, 4.0]))
line = f"rank {trainer.global_rank} of {trainer.world_size}: weight {model.weight.item():.2f}\n"
os.write(1, line.encode())
torch.distributed.destroy_process_group()
