"""init_method="muster://". `import torch` runs this, so it loads nothing until that is used."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any


def _handler(url: str, **options: Any) -> Iterator[tuple[Any, int, int]]:
    from .torch import _rendezvous

    yield _rendezvous(url, options.get("timeout"))


def register() -> None:
    import torch.distributed

    if not torch.distributed.is_available():
        return
    # The package's attribute of this name is a function.
    module = sys.modules["torch.distributed.rendezvous"]
    if "muster" not in module._rendezvous_handlers:
        module.register_rendezvous_handler("muster", _handler)
