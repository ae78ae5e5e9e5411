"""A handle of libmuster. muster.h has the full meaning of each call."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any, Literal, NoReturn, TypeVar, Union, get_args

from ._errors import ArgumentError, NotFoundError, TooSmallError
from ._library import as_int, call, library, milliseconds
from ._memory import Memory
from ._request import Request

Key = Union[str, bytes]
# In the order of muster_op_t.
Op = Literal["sum", "product", "min", "max", "average"]
Data = TypeVar("Data")

_NCCL_ID_SIZE = 128
_USUAL_VALUE_SIZE = 1024


def _encoded(data: Any) -> Any:
    return data.encode() if isinstance(data, str) else data


def _key(key: Key) -> tuple[bytes, int]:
    if not isinstance(key, (str, bytes)):
        raise TypeError(f"a key is a str or bytes, not {type(key).__name__}")
    name: bytes = _encoded(key)
    return name, len(name)


def _op(op: Op) -> int:
    if op not in get_args(Op):
        raise ArgumentError(f"there is no op {op!r}; the ops are {', '.join(get_args(Op))}")
    return get_args(Op).index(op)


def _collect(read: Callable[[object, int, object], None]) -> bytes:
    """For a call that takes a buffer, its capacity, and a pointer for the size that it needs."""
    size = ctypes.c_size_t(_USUAL_VALUE_SIZE)
    while True:
        buffer = ctypes.create_string_buffer(size.value)
        with contextlib.suppress(TooSmallError):
            read(buffer, len(buffer), ctypes.byref(size))
            return ctypes.string_at(buffer, size.value)


class _Handle:
    """A call holds this while it runs, so that close() in another thread cannot free it."""

    def __init__(self, pointer: ctypes.c_void_p) -> None:
        self._as_parameter_ = pointer
        self.owner = os.getpid()
        weakref.finalize(self, self._free, pointer, self.owner).atexit = False

    @staticmethod
    def _free(pointer: ctypes.c_void_p, owner: int) -> None:
        if os.getpid() == owner:
            library().muster_finalize(pointer)


class Group:
    """All ranks of the step, from init(), or some of them, from split().

    Where a call takes data, that is any contiguous buffer, NumPy array, PyTorch tensor or CUDA
    array, and is not copied. A collective call must be made by every rank, in the same order.
    """

    def __init__(self, pointer: ctypes.c_void_p) -> None:
        self._held: _Handle | None = _Handle(pointer)
        self.rank: int = library().muster_rank(pointer)
        self.size: int = library().muster_size(pointer)
        self.local_rank: int = library().muster_local_rank(pointer)
        self.local_size: int = library().muster_local_size(pointer)
        self.node: int = library().muster_node(pointer)
        self.node_count: int = library().muster_node_count(pointer)
        _open_groups.add(self)

    def __repr__(self) -> str:
        return f"<muster.Group: rank {self.rank} of {self.size}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a muster.Group stays in its process: call muster.init() in the other")

    def __enter__(self) -> Group:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # To the other ranks, one that leaves by an exception has not finalized.
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.close()

    def close(self) -> None:
        """Not collective. A script that ends without a traceback need not call it."""
        self._held = None
        _open_groups.discard(self)

    def _call(self, name: str, *arguments: object) -> None:
        handle = self._held
        if handle is None:
            raise ArgumentError("the group is closed")
        if handle.owner != os.getpid():
            raise ArgumentError("a group does not survive fork(): call muster.init() in the child")
        call(name, handle, *arguments)

    def abort(self, exit_code: int = 1, message: str = "") -> NoReturn:
        """Ends the whole step with `exit_code`, and `message` on srun's stderr."""
        self._call("abort", as_int(exit_code, "the exit code"), message.encode())
        sys.exit(exit_code)

    def split(self, color: int, key: int = 0) -> Group | None:
        """Collective. The ranks of this `color`, numbered by `key`; None if `color` is negative."""
        pointer = ctypes.c_void_p()
        self._call("split", as_int(color, "color"), as_int(key, "key"), ctypes.byref(pointer))
        return Group(pointer) if pointer else None

    # ---- Keys ----

    def put(self, key: Key, value: Any) -> None:
        """The value, which may also be a str, becomes visible to all at the next fence."""
        memory = Memory(_encoded(value), host_only=True)
        self._call("put_bytes", *_key(key), memory.address, memory.size)

    def fence(self) -> None:
        """Collective. Returns when every put made before it, by any rank, is visible."""
        self._call("fence")

    def get(self, key: Key) -> bytes:
        """Never waits: raises NotFoundError, which is a KeyError."""
        return _collect(lambda *room: self._call("get_bytes", *_key(key), *room))

    def __contains__(self, key: Key) -> bool:
        try:
            with contextlib.suppress(TooSmallError):
                self._call("get_bytes", *_key(key), None, 0, None)
        except NotFoundError:
            return False
        return True

    def publish(self, key: Key, value: Any) -> None:
        """Needs no fence. A key is published once, for the whole step."""
        memory = Memory(_encoded(value), host_only=True)
        self._call("publish_bytes", *_key(key), memory.address, memory.size)

    def fetch(self, key: Key, timeout: float | None = None) -> bytes:
        """Waits until the key is published, or raises TimedOutError after `timeout` seconds."""
        wait = milliseconds(timeout)
        return _collect(lambda *room: self._call("fetch_bytes", *_key(key), *room, wait))

    # ---- Collectives ----

    def barrier(self) -> None:
        self._call("barrier")

    def allreduce(self, data: Data, op: Op = "sum", out: Data | None = None) -> Data:
        """Reduces all ranks' `data` into `out`, or else in place, and returns that."""
        return self._reduce("allreduce", data, op, out, True)

    def reduce(self, data: Data, op: Op = "sum", root: int = 0, out: Data | None = None) -> Data:
        """The same, but only `root` gets the result."""
        return self._reduce("reduce", data, op, out, root == self.rank, as_int(root, "root"))

    def _reduce(
        self, name: str, data: Data, op: Op, out: Data | None, receives: bool, *root: int
    ) -> Data:
        source = Memory(data, writable=receives and out is None)
        target = source if out is None else Memory(out, writable=receives)
        if (source.size, source.dtype) != (target.size, target.dtype):
            raise ArgumentError(
                f"the data is {source.size} bytes of {source.dtype}, "
                f"but out is {target.size} bytes of {target.dtype}"
            )
        self._call(name, source.address, target.address, *source.elements(), _op(op), *root)
        return data if out is None else out

    def broadcast(self, data: Data, root: int = 0) -> Data:
        """Overwrites `data` with `root`'s, and returns it."""
        memory = Memory(data, writable=root != self.rank)
        self._call("broadcast", memory.address, memory.size, as_int(root, "root"))
        return data

    def allgather(self, data: Any) -> list[bytes]:
        """Every rank's `data`, which may also be a str, and may differ in size."""
        mine = Memory(_encoded(data), host_only=True)
        sizes = self.allgather_into(ctypes.c_uint64(mine.size), (ctypes.c_uint64 * self.size)())
        longest: int = max(sizes)
        gathered = ctypes.create_string_buffer(longest * self.size)
        start = ctypes.addressof(gathered)
        place = start + longest * self.rank
        ctypes.memmove(place, mine.address, mine.size)
        self._call("allgather", place, longest, gathered)
        return [ctypes.string_at(start + longest * rank, size) for rank, size in enumerate(sizes)]

    def allgather_into(self, data: Any, out: Data) -> Data:
        """Fills `out` with every rank's `data`, all of one size, and returns it."""
        mine = Memory(data, host_only=True)
        gathered = Memory(out, writable=True, host_only=True)
        if gathered.size != mine.size * self.size:
            raise ArgumentError(f"out has {gathered.size} bytes, not {self.size} x {mine.size}")
        self._call("allgather", mine.address, mine.size, gathered.address)
        return out

    def nccl_unique_id(self) -> bytes:
        """Collective. A new ncclUniqueId, which rank 0 makes and must outlive the use of."""
        buffer = ctypes.create_string_buffer(_NCCL_ID_SIZE)
        self._call("nccl_unique_id", buffer)
        return buffer.raw

    # ---- Channels ----

    def send(self, data: Any, to: int, tag: int = 0) -> None:
        """Returns when `data`, which may also be a str, may be changed."""
        memory = Memory(_encoded(data))
        self._call("send", memory.address, memory.size, *_route(to, tag))

    def recv(self, source: int, tag: int = 0) -> bytes:
        """Waits for the next message from `source` with `tag`."""
        route = _route(source, tag)
        return _collect(lambda buffer, room, size: self._call("recv", buffer, room, *route, size))

    def recv_into(self, out: Any, source: int, tag: int = 0) -> int:
        """Returns the message's size in bytes. After TooSmallError it is still to be received."""
        memory, size = Memory(out, writable=True), ctypes.c_size_t()
        self._call("recv", memory.address, memory.size, *_route(source, tag), ctypes.byref(size))
        return size.value

    def isend(self, data: Any, to: int, tag: int = 0) -> Request:
        """Leave `data` alone until the request is done."""
        return self._start("isend", Memory(_encoded(data)), to, tag)

    def irecv(self, out: Any, source: int, tag: int = 0) -> Request:
        return self._start("irecv", Memory(out, writable=True), source, tag)

    def _start(self, name: str, memory: Memory, peer: int, tag: int) -> Request:
        pointer = ctypes.c_void_p()
        self._call(name, memory.address, memory.size, *_route(peer, tag), ctypes.byref(pointer))
        return Request(pointer, memory)


def _route(peer: int, tag: int) -> tuple[int, int]:
    return as_int(peer, "the rank"), as_int(tag, "the tag")


# An exception that unwinds the stack must not close them.
_open_groups: set[Group] = set()


def _close_at_exit() -> None:
    """A script that ends with a traceback stays unfinalized, so that muster ends the step."""
    if not hasattr(sys, "last_value"):
        for group in list(_open_groups):
            group.close()


atexit.register(_close_at_exit)


def init() -> Group:
    """All ranks of the step, without waiting for any. With no launcher, there is one."""
    pointer = ctypes.c_void_p()
    call("init", ctypes.byref(pointer))
    return Group(pointer)


def version() -> str:
    """That of the package's own libmuster."""
    return str(library().muster_version().decode())
