"""Loads the extension module on first use, and converts integers and timeouts for it."""

from __future__ import annotations

import importlib
import math
import operator
from typing import TYPE_CHECKING

from ._errors import ArgumentError

__all__ = ["as_int", "milliseconds", "native"]

_INT_MAX = 2**31 - 1


class _LazyExtension:
    """`import torch` imports this package, and must not pay for libmuster or fail because of it."""

    def __getattr__(self, name: str) -> object:
        # Tools that scan modules probe for names such as __wrapped__.
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(importlib.import_module("muster._native"), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    from . import _native as native
else:
    native = _LazyExtension()


def as_int(number: int, name: str) -> int:
    """Checks that `number` fits in a C int. `name` is for the error message."""
    if not -_INT_MAX <= operator.index(number) <= _INT_MAX:
        raise ArgumentError(f"{name} is {number}, which does not fit in 32 bits")
    return int(number)


def milliseconds(timeout: float | None) -> int:
    """Converts seconds to libmuster's timeout, where -1 means no timeout."""
    if timeout is None or timeout * 1000 > _INT_MAX:
        return -1
    return math.ceil(max(timeout, 0) * 1000)
