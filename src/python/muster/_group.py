"""muster.Group, the wrapper of a libmuster handle. muster.h documents each call in full.

The path of a call: a method checks its arguments, and _memory.Memory finds the address of the
data. The extension module, src/python/native.c, then calls libmuster without the GIL.
"""

from __future__ import annotations

import array
import atexit
import ctypes
import os
import sys
from typing import Any, Literal, NoReturn, TypeVar, Union, get_args

from ._errors import ArgumentError
from ._library import as_int, milliseconds, native
from ._memory import Memory
from ._request import Request

Key = Union[str, bytes]
# In the order of muster_op_t.
Op = Literal["sum", "product", "min", "max", "average"]
Data = TypeVar("Data")

_OPS = get_args(Op)

# These references keep groups open while an exception unwinds the stack.
_open_groups: set[Group] = set()


def _encoded(data: Any) -> Any:
    return data.encode() if isinstance(data, str) else data


def _key_bytes(key: Key) -> bytes:
    if isinstance(key, str):
        return key.encode()
    if isinstance(key, bytes):
        return key
    raise TypeError(f"a key is a str or bytes, not {type(key).__name__}")


def _op_number(op: Op) -> int:
    if op not in _OPS:
        raise ArgumentError(f"there is no op {op!r}; the ops are {', '.join(_OPS)}")
    return _OPS.index(op)


def _peer_and_tag(peer: int, tag: int) -> tuple[int, int]:
    return as_int(peer, "the rank"), as_int(tag, "the tag")


def _reduction_buffers(data: Any, out: Any, *, gets_result: bool) -> tuple[Memory, Memory]:
    """Returns a reduction's input and output, which are the same if `out` is None."""
    source = Memory(data, writable=gets_result and out is None)
    target = source if out is None else Memory(out, writable=gets_result)
    if (source.size, source.dtype) != (target.size, target.dtype):
        raise ArgumentError(
            f"the data is {source.size} bytes of {source.dtype}, "
            f"but out is {target.size} bytes of {target.dtype}"
        )
    return source, target


class Group:
    """All ranks of the step, from init(), or a subset of the ranks, from split().

    Data may be any contiguous buffer, NumPy array, PyTorch tensor or CUDA array, and is not copied.
    Every rank of the group must make the same collective calls, in the same order.
    """

    def __init__(self, pointer: ctypes.c_void_p) -> None:
        """Takes ownership of a muster_t. Scripts call init() or split() instead."""
        handle = native.GroupHandle(pointer.value)
        self._handle_if_open: native.GroupHandle | None = handle
        self._pid = os.getpid()
        self.rank, self.size, self.local_rank, self.local_size, self.node, self.node_count = (
            handle.layout()
        )
        _open_groups.add(self)

    def __repr__(self) -> str:
        return f"<muster.Group: rank {self.rank} of {self.size}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a muster.Group stays in its process: call muster.init() in the other")

    def __enter__(self) -> Group:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # After an exception the rank stays unfinalized, so that muster ends the step.
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.close()

    def close(self) -> None:
        """Not collective. A script that exits with 0 closes its groups at exit."""
        # A call in another thread holds its own reference, so the finalize waits for that call.
        self._handle_if_open = None
        _open_groups.discard(self)

    def _handle(self) -> native.GroupHandle:
        handle = self._handle_if_open
        if handle is None:
            raise ArgumentError("the group is closed")
        if self._pid != os.getpid():
            raise ArgumentError("a group does not survive fork(): call muster.init() in the child")
        return handle

    def abort(self, exit_code: int = 1, message: str = "") -> NoReturn:
        """Ends the whole step with `exit_code`, and prints `message` on srun's stderr."""
        self._handle().abort(as_int(exit_code, "the exit code"), message.encode())
        sys.exit(exit_code)

    def split(self, color: int, key: int = 0) -> Group | None:
        """Collective. Returns the ranks of `color`, ordered by `key`; None if `color` < 0."""
        address = self._handle().split(as_int(color, "color"), as_int(key, "key"))
        return Group(ctypes.c_void_p(address)) if address else None

    # ---- Keys ----

    def put(self, key: Key, value: Any) -> None:
        """Stores a value, which may be a str. All ranks can get the value after the next fence."""
        memory = Memory(_encoded(value), host_only=True)
        self._handle().put(_key_bytes(key), memory.address, memory.size)

    def fence(self) -> None:
        """Collective. Returns when every earlier put, by any rank, is visible."""
        self._handle().fence()

    def get(self, key: Key) -> bytes:
        """Never waits. A missing key raises NotFoundError, which is a KeyError."""
        return self._handle().get(_key_bytes(key))

    def __contains__(self, key: Key) -> bool:
        return self._handle().contains(_key_bytes(key))

    def publish(self, key: Key, value: Any) -> None:
        """Stores a value for fetch(), with no fence. A key can be published once in a step."""
        memory = Memory(_encoded(value), host_only=True)
        self._handle().publish(_key_bytes(key), memory.address, memory.size)

    def fetch(self, key: Key, timeout: float | None = None) -> bytes:
        """Waits until the key is published, or raises TimedOutError after `timeout` seconds."""
        return self._handle().fetch(_key_bytes(key), milliseconds(timeout))

    # ---- Collectives ----

    def barrier(self) -> None:
        """Returns when every rank has called barrier()."""
        self._handle().barrier()

    def allreduce(self, data: Data, op: Op = "sum", out: Data | None = None) -> Data:
        """Reduces all ranks' `data` into `out`, or in place, and returns the result."""
        source, target = _reduction_buffers(data, out, gets_result=True)
        count, dtype = source.count_and_type()
        self._handle().allreduce(source.address, target.address, count, dtype, _op_number(op))
        return data if out is None else out

    def reduce(self, data: Data, op: Op = "sum", root: int = 0, out: Data | None = None) -> Data:
        """Like allreduce(), but only `root` gets the result."""
        root = as_int(root, "root")
        source, target = _reduction_buffers(data, out, gets_result=root == self.rank)
        count, dtype = source.count_and_type()
        self._handle().reduce(source.address, target.address, count, dtype, _op_number(op), root)
        return data if out is None else out

    def broadcast(self, data: Data, root: int = 0) -> Data:
        """Overwrites `data` with the data of `root`, and returns `data`."""
        memory = Memory(data, writable=root != self.rank)
        self._handle().broadcast(memory.address, memory.size, as_int(root, "root"))
        return data

    def allgather(self, data: Any) -> list[bytes]:
        """Returns every rank's `data`, which may be a str. The sizes may differ."""
        mine = Memory(_encoded(data), host_only=True)
        sizes = array.array("Q", [0]) * self.size
        self.allgather_into(array.array("Q", [mine.size]), sizes)
        # libmuster gathers blocks of one size, so each rank's data is padded to the largest.
        stride = max(sizes)
        gathered = memoryview(bytearray(stride * self.size))
        start = native.address_of(gathered)
        own_block = start + stride * self.rank
        native.copy(own_block, mine.address, mine.size)
        self._handle().allgather(own_block, stride, start)
        return [
            gathered[stride * rank : stride * rank + size].tobytes()
            for rank, size in enumerate(sizes)
        ]

    def allgather_into(self, data: Any, out: Data) -> Data:
        """Fills `out` with every rank's `data`, and returns `out`. The sizes must be equal."""
        mine = Memory(data, host_only=True)
        gathered = Memory(out, writable=True, host_only=True)
        if gathered.size != mine.size * self.size:
            raise ArgumentError(f"out has {gathered.size} bytes, not {self.size} x {mine.size}")
        self._handle().allgather(mine.address, mine.size, gathered.address)
        return out

    def nccl_unique_id(self) -> bytes:
        """Collective. Returns a new ncclUniqueId. Rank 0 must stay until all ranks have used it."""
        return self._handle().nccl_unique_id()

    # ---- Channels ----

    def send(self, data: Any, to: int, tag: int = 0) -> None:
        """Sends `data`, which may be a str. Returns when the caller may modify `data` again."""
        memory = Memory(_encoded(data))
        self._handle().send(memory.address, memory.size, *_peer_and_tag(to, tag))

    def recv(self, source: int, tag: int = 0) -> bytes:
        """Waits for the next message from `source` with `tag`."""
        return self._handle().recv(*_peer_and_tag(source, tag))

    def recv_into(self, out: Any, source: int, tag: int = 0) -> int:
        """Returns the message's size in bytes. After TooSmallError the message stays queued."""
        memory = Memory(out, writable=True)
        return self._handle().recv_into(memory.address, memory.size, *_peer_and_tag(source, tag))

    def isend(self, data: Any, to: int, tag: int = 0) -> Request:
        """Starts a send. Do not modify `data` until the request is done."""
        memory = Memory(_encoded(data))
        address = self._handle().isend(memory.address, memory.size, *_peer_and_tag(to, tag))
        return Request(ctypes.c_void_p(address), memory)

    def irecv(self, out: Any, source: int, tag: int = 0) -> Request:
        """Starts a receive. Do not use `out` until the request is done."""
        memory = Memory(out, writable=True)
        address = self._handle().irecv(memory.address, memory.size, *_peer_and_tag(source, tag))
        return Request(ctypes.c_void_p(address), memory)


def _close_at_exit() -> None:
    """A script that fails stays unfinalized, so that muster ends the step."""
    native.begin_exit()
    for group in list(_open_groups):
        group.close()


atexit.register(_close_at_exit)


def init() -> Group:
    """Returns the group of all ranks, without waiting for them. With no launcher its size is 1."""
    return Group(ctypes.c_void_p(native.init()))


def version() -> str:
    """Returns the version of the libmuster inside the package."""
    return native.version()
