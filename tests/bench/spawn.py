"""Spawning and joining 3 children with MPICH 5, in an allocation of one node."""

import os

from compare import Row, Run, compare

if __name__ == "__main__":
    os.environ.update(MPIR_CVAR_CH4_NETMOD="ofi", FI_PROVIDER="tcp")
    # Without it, the stock plugin waits for ever.
    os.environ.update(SLURM_OVERLAP="1")
    stock, muster = (
        Run(mpi, (1, 1), ("spawns.mpich5", "timed"), "spawn_us") for mpi in ("pmi2", "muster")
    )
    compare(Row("spawning and joining 3 children", stock, muster, 1))
