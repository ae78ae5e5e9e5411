"""The handler for init_process_group(init_method="muster://").

`import torch` calls register() through the entry point in pyproject.toml. To keep that import
cheap, the store is imported only when a script uses the handler.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlparse

from ._group import init

# The stores of earlier calls. destroy_process_group() does not close its store.
_stores: list[Any] = []


def _rank_and_world_size(url: str) -> tuple[int, int]:
    """Not muster's rank and size: torchrun's workers and spawned processes have their own."""
    query = dict(parse_qsl(urlparse(url).query))
    rank = int(query.get("rank") or os.environ.get("RANK") or 0)
    size = int(query.get("world_size", -1))
    if size < 0:
        size = int(os.environ.get("WORLD_SIZE", 1))
    return rank, size


def _is_only_task() -> bool:
    with init() as world:
        return world.size == 1


def _handler(
    url: str, timeout: timedelta | None = None, **options: Any
) -> Iterator[tuple[Any, int, int]]:
    """Yields the store, the rank and the world size."""
    import torch.distributed as dist

    from ._store import PORT_VARIABLE, Store

    rank, size = _rank_and_world_size(url)
    if PORT_VARIABLE not in os.environ and size == 1 and _is_only_task():
        yield dist.HashStore(), 0, 1
        return
    while _stores and not dist.is_initialized():
        _stores.pop().close()
    _stores.append(Store(timeout))
    yield _stores[-1], rank, size


def register() -> None:
    """Registers the handler with PyTorch. A second call does nothing."""
    import torch.distributed

    if not torch.distributed.is_available():
        return
    # The function torch.distributed.rendezvous hides the module of the same name.
    module = sys.modules["torch.distributed.rendezvous"]
    if "muster" not in module._rendezvous_handlers:
        module.register_rendezvous_handler("muster", _handler)
