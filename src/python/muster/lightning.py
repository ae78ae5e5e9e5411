"""A cluster environment for Lightning's Trainer and Fabric."""

from __future__ import annotations

import os
import signal

from lightning.fabric.plugins.environments import SLURMEnvironment

from ._errors import NoLauncherError

__all__ = ["MusterEnvironment"]


class MusterEnvironment(SLURMEnvironment):
    """Takes the ranks from muster, so that a plain `srun -n` and `muster run` both work.

    The base class is SLURMEnvironment because Lightning requeues jobs only for that class.
    """

    def __init__(
        self, auto_requeue: bool = True, requeue_signal: signal.Signals | None = None
    ) -> None:
        if not self.detect():
            raise NoLauncherError(
                "MusterEnvironment needs muster's variables: start the script with "
                "srun --mpi=muster or muster run, and leave torch in the setting env"
            )
        super().__init__(auto_requeue and "SLURM_JOB_ID" in os.environ, requeue_signal)

    @staticmethod
    def detect() -> bool:
        return "MUSTER_RANK" in os.environ and "GROUP_WORLD_SIZE" in os.environ

    @property
    def devices(self) -> int:
        """The value for Trainer(devices=...): the number of tasks on this node."""
        return int(os.environ["LOCAL_WORLD_SIZE"])

    @property
    def num_nodes(self) -> int:
        """The value for Trainer(num_nodes=...)."""
        return int(os.environ["GROUP_WORLD_SIZE"])

    def world_size(self) -> int:
        return int(os.environ["WORLD_SIZE"])

    def global_rank(self) -> int:
        return int(os.environ["RANK"])

    def local_rank(self) -> int:
        return int(os.environ.get("LOCAL_RANK", 0))

    def node_rank(self) -> int:
        return int(os.environ["GROUP_RANK"])

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        # Lightning's sampler splits the data among devices x num_nodes ranks.
        if self.devices * self.num_nodes != self.world_size():
            raise ValueError(
                f"Lightning needs as many tasks on every node, but this one has {self.devices} of "
                f"{self.world_size()} on {self.num_nodes} nodes: give srun --ntasks-per-node"
            )
        if (num_devices, num_nodes) != (self.devices, self.num_nodes):
            raise ValueError(
                f"Lightning has devices={num_devices} and num_nodes={num_nodes}, but the step "
                f"needs devices={self.devices} and num_nodes={self.num_nodes}"
            )

    @staticmethod
    def _validate_srun_used() -> None:
        """Disables Lightning's check for srun, because `muster run` works too."""

    @staticmethod
    def _validate_srun_variables() -> None:
        """Disables Lightning's check for --ntasks-per-node, which muster does not need."""
