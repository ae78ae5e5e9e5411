"""A connection to the agent's PyTorch store. src/proto/torch/request.hpp has the protocol."""

from __future__ import annotations

import enum
import select
import socket
import struct
import time
from collections.abc import Sequence

from ._errors import LostError, error_for

_VERSION = 1
_NUMBER = struct.Struct("=q")
_TAG_STALE, _TAG_ERROR = b"sf"
_WAIT_CANCELED = b"\1"
_MAX_POLL_SECONDS = 3600


class Op(bytes, enum.Enum):
    SET = b"\x01"
    COMPARE_SET = b"\x02"
    GET = b"\x03"
    ADD = b"\x04"
    CHECK = b"\x05"
    WAIT = b"\x06"
    NUM_KEYS = b"\x07"
    DELETE = b"\x08"
    APPEND = b"\x09"
    MULTI_SET = b"\x0b"
    CANCEL = b"\x0c"
    QUEUE_PUSH = b"\x0e"
    QUEUE_POP = b"\x0f"
    QUEUE_LEN = b"\x10"
    LIST_KEYS = b"\x11"
    BARRIER = b"\x12"
    HELLO = b"\x80"
    PREFETCH = b"\x81"


def pack_number(value: int) -> bytes:
    return _NUMBER.pack(value)


def pack_blob(data: bytes) -> bytes:
    return _NUMBER.pack(len(data)) + data


def pack_key(key: str) -> bytes:
    """Adds the leading "/" that PyTorch's TCPStore gives every key."""
    return pack_blob(b"/" + key.encode())


def pack_keys(keys: Sequence[str]) -> bytes:
    return pack_number(len(keys)) + b"".join(map(pack_key, keys))


class Connection:
    """Not thread-safe. After an exception, discard the connection: a reply may be partly read."""

    def __init__(self, port: int, rank: int) -> None:
        self._socket = socket.socket()
        self._socket.setblocking(True)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            self._socket.connect(("127.0.0.1", port))
        except OSError as error:
            raise LostError(f"cannot reach the agent's PyTorch store: {error}") from None
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)
        self._input = b""
        self._offset = 0
        self._has_written = False
        # The agent sends an invalidation before any of these values changes.
        self._cache: dict[str, bytes] = {}
        # For each key prefix, the position at which the next prefetch continues.
        self._cursors: dict[str, int] = {}
        self.call(Op.HELLO + struct.pack("=II", _VERSION, rank))
        self.read(4)

    def close(self) -> None:
        self._invalidate()
        self._socket.close()

    def send(self, request: bytes) -> None:
        """Sends a write request, which has no reply."""
        self._has_written = True
        self._socket.sendall(request)

    def call(self, request: bytes) -> Connection:
        """Sends a request and waits for the reply, which the caller must then read."""
        self._socket.sendall(request)
        self._await_reply(None)
        return self

    def read(self, size: int) -> bytes:
        if len(self._input) - self._offset < size:
            pieces = [self._input[self._offset :]]
            missing = size - len(pieces[0])
            while missing > 0:
                pieces.append(self._socket.recv(1 << 16))
                if not pieces[-1]:
                    raise LostError("the agent has closed the connection to its PyTorch store")
                missing -= len(pieces[-1])
            self._input, self._offset = b"".join(pieces), 0
        self._offset += size
        return self._input[self._offset - size : self._offset]

    def read_number(self) -> int:
        return int(_NUMBER.unpack(self.read(8))[0])

    def read_blob(self) -> bytes:
        return self.read(self.read_number())

    def wait(self, request: bytes, timeout: float | None) -> bool:
        """Sends a blocking request. On a timeout, cancels the request and returns False."""
        self._socket.sendall(request)
        if self._await_reply(timeout):
            self.read(1)
            return True
        self.call(Op.CANCEL)
        if self.read(1) != _WAIT_CANCELED:
            self._await_reply(None)
            self.read(1)
        return False

    def cached(self, key: str) -> bytes | None:
        """Returns the key's value, or None if the cache lacks the key or may be stale."""
        value = None if self._has_written else self._cache.get(key)
        # Between requests, the agent sends nothing but invalidations.
        if value is None or self._offset < len(self._input) or self._poll.poll(0):
            return None
        return value

    def prefetch(self, key: str, timeout: float | None) -> bool:
        """Waits for the key, and caches keys with the same prefix. Returns False on a timeout."""
        prefix = key.rpartition("/")[0]
        self._socket.sendall(
            Op.PREFETCH + pack_key(key) + pack_number(self._cursors.get(prefix, 0))
        )
        if in_time := self._await_reply(timeout):
            self.read(1)
        elif self.call(Op.CANCEL).read(1) == _WAIT_CANCELED:
            return False
        cursor = self.read_number()
        pairs = self.read_blob()
        self._has_written = False
        self._fill_cache(prefix, cursor, pairs)
        if not in_time:
            # The key arrived before the cancellation, whose own reply is still to be read.
            self._await_reply(None)
            self.read(1)
        return True

    def _fill_cache(self, prefix: str, cursor: int, pairs: bytes) -> None:
        self._cursors[prefix] = cursor
        size_at, cache, place = _NUMBER.unpack_from, self._cache, 0
        while place < len(pairs):
            key_end = place + 8 + size_at(pairs, place)[0]
            end = key_end + 8 + size_at(pairs, key_end)[0]
            key = pairs[place + 9 : key_end].decode(errors="surrogateescape")
            cache[key] = pairs[key_end + 8 : end]
            place = end

    def _invalidate(self) -> None:
        self._cache.clear()
        self._cursors.clear()

    def _await_reply(self, timeout: float | None) -> bool:
        """Applies invalidations until a reply starts. Returns False on a timeout."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            while deadline is not None and self._offset == len(self._input):
                left = min(max(deadline - time.monotonic(), 0), _MAX_POLL_SECONDS)
                if self._poll.poll(left * 1000):
                    break
                if left == 0:
                    return False
            tag = self.read(1)[0]
            if tag == _TAG_ERROR:
                raise error_for(self.read_number(), self.read_blob().decode(errors="replace"))
            if tag != _TAG_STALE:
                return True
            self._invalidate()
