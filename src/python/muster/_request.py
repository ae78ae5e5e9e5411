"""A non-blocking send or receive."""

from __future__ import annotations

import ctypes

from ._errors import TimedOutError
from ._library import milliseconds, native
from ._memory import Memory


class Request:
    """The result of isend() or irecv(). Deleting an unfinished request cancels it."""

    def __init__(self, handle: ctypes.c_void_p, memory: Memory) -> None:
        """Takes ownership of a muster_request_t that reads or writes `memory`."""
        self._handle = native.RequestHandle(handle.value, memory)

    def wait(self, timeout: float | None = None) -> int:
        """Returns the message's size in bytes. After TimedOutError, wait() may be called again."""
        return self._handle.wait(milliseconds(timeout))

    def done(self) -> bool:
        """Does not wait. Raises the request's error if the request has failed."""
        try:
            self.wait(0)
        except TimedOutError:
            return False
        return True
