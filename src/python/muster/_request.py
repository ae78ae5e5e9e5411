"""A send or a receive that is under way."""

from __future__ import annotations

import ctypes
import os
import weakref

from ._errors import TimedOutError
from ._library import call, library, milliseconds
from ._memory import Memory


def _free(handle: ctypes.c_void_p, memory: Memory, owner: int) -> None:
    """`memory` is here to outlive the request. A forked child leaves its parent's alone."""
    if os.getpid() == owner:
        library().muster_request_free(handle)


class Request:
    """Dropping an unfinished request withdraws it."""

    def __init__(self, handle: ctypes.c_void_p, memory: Memory) -> None:
        self._handle = handle
        weakref.finalize(self, _free, handle, memory, os.getpid()).atexit = False

    def wait(self, timeout: float | None = None) -> int:
        """Returns the message's size in bytes. After TimedOutError it may be called again."""
        size = ctypes.c_size_t()
        call("wait", self._handle, milliseconds(timeout), ctypes.byref(size))
        return size.value

    def done(self) -> bool:
        """Does not wait. Raises the request's error, if it has failed."""
        try:
            self.wait(0)
        except TimedOutError:
            return False
        return True
