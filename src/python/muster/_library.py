"""Loads the wheel's own libmuster, and calls it so that a signal handler can end a wait."""

from __future__ import annotations

import atexit
import ctypes
import functools
import itertools
import math
import operator
import os
import threading
from collections.abc import Iterator

from ._errors import ArgumentError, error_for

# Arguments: a pointer, a size_t or an int. All return an int.
_SIGNATURES = {
    "abort": "pip",
    "allgather": "ppzp",
    "allreduce": "pppzii",
    "barrier": "p",
    "broadcast": "ppzi",
    "fence": "p",
    "fetch_bytes": "ppzpzpi",
    "finalize": "p",
    "get_bytes": "ppzpzp",
    "init": "p",
    "irecv": "ppziip",
    "isend": "ppziip",
    "local_rank": "p",
    "local_size": "p",
    "nccl_unique_id": "pp",
    "node": "p",
    "node_count": "p",
    "publish_bytes": "ppzpz",
    "put_bytes": "ppzpz",
    "rank": "p",
    "recv": "ppziip",
    "reduce": "pppziii",
    "request_free": "p",
    "send": "ppzii",
    "set_interrupt_check": "pp",
    "size": "p",
    "split": "piip",
    "wait": "pip",
}
_TYPES = {"p": ctypes.c_void_p, "z": ctypes.c_size_t, "i": ctypes.c_int}
_INT_MAX = 2**31 - 1


class _Thread(threading.local):
    watch: Iterator[int] = itertools.repeat(0)


def _watch(raised: list[BaseException]) -> Iterator[int]:
    try:
        while True:
            yield 0
    except GeneratorExit:
        raise
    except BaseException as error:
        raised.append(error)
    yield from itertools.repeat(1)


# Python runs a pending signal handler as soon as it enters any Python code, and ctypes discards
# what a callback raises. A function would be interrupted before it reached its `try`. So the check
# is made of built-ins, which resume this thread's _watch() inside one.
_thread = _Thread()
_answers: Iterator[int] = map(next, map(operator.attrgetter("watch"), itertools.repeat(_thread)))
_check = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(functools.partial(next, _answers))


@functools.cache
def library() -> ctypes.CDLL:
    """Loaded on first use, since `import torch` imports this package."""
    loaded = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libmuster.so"))
    for name, signature in _SIGNATURES.items():
        getattr(loaded, "muster_" + name).argtypes = [_TYPES[letter] for letter in signature]
    loaded.muster_last_error.restype = ctypes.c_char_p
    loaded.muster_version.restype = ctypes.c_char_p
    loaded.muster_set_interrupt_check(_check, None)
    # A daemon thread may still be waiting when the interpreter is gone.
    atexit.register(loaded.muster_set_interrupt_check, None, None)
    return loaded


def call(name: str, *arguments: object) -> None:
    """Raises the call's error, or whatever a signal handler raised meanwhile."""
    function = getattr(library(), "muster_" + name)
    raised: list[BaseException] = []
    outer, watch = _thread.watch, _watch(raised)
    next(watch)
    try:
        _thread.watch = watch
        code = 0 if raised else function(*arguments)
    finally:
        _thread.watch = outer
    if raised:
        raise raised.pop()
    if code != 0:
        raise error_for(code, library().muster_last_error().decode(errors="replace"))


def as_int(number: int, name: str) -> int:
    """ctypes would drop the high bits without a word."""
    if not -_INT_MAX <= operator.index(number) <= _INT_MAX:
        raise ArgumentError(f"{name} is {number}, which does not fit in 32 bits")
    return int(number)


def milliseconds(timeout: float | None) -> int:
    if timeout is None or timeout * 1000 > _INT_MAX:
        return -1
    return math.ceil(max(timeout, 0) * 1000)
