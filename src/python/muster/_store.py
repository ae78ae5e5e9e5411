"""The step's PyTorch store, as a torch.distributed.Store.

The keys are the same ones that torch-store=on serves to PyTorch's TCPStore. This client makes
fewer round trips, and needs no setting.

The path of a get: Store.get looks in the Connection's cache. On a miss it sends a prefetch to the
node's agent, which replies once the key exists, with other keys of the same prefix. Those values
stay cached until the agent invalidates them.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from datetime import timedelta

import torch.distributed as dist

from ._errors import ArgumentError, Error, NoLauncherError
from ._store_connection import Connection, Op, pack_blob, pack_key, pack_keys, pack_number

PORT_VARIABLE = "MUSTER_TORCH_STORE_PORT"
_StoreError = getattr(dist, "DistStoreError", RuntimeError)
_QueueEmptyError = getattr(dist, "QueueEmptyError", _StoreError)

# PyTorch holds a reference to a store's C++ base only. This list keeps the Python object alive.
_open_stores: list[Store] = []


def _pack_value(value: str | bytes) -> bytes:
    return pack_blob(value.encode() if isinstance(value, str) else bytes(value))


class Store(dist.Store):
    """A client of the step's store. Every task of the step must create one.

    The constructor waits for the other tasks, unless `join` is false. After all tasks have closed
    their stores, a new Store starts empty.
    """

    def __init__(self, timeout: timedelta | None = None, *, join: bool = True) -> None:
        super().__init__()
        if PORT_VARIABLE not in os.environ:
            raise NoLauncherError(
                "this process has no muster store: start it with srun --mpi=muster or muster run, "
                "and leave torch in the setting env"
            )
        if timeout is not None:
            self.set_timeout(timeout)
        self._lock = threading.RLock()
        self._connection = self._connect()
        if join:
            self._connection.call(Op.ADD + pack_blob(b"init/") + pack_number(1)).read_number()
        _open_stores.append(self)

    @staticmethod
    def _connect() -> Connection:
        return Connection(int(os.environ[PORT_VARIABLE]), int(os.environ["MUSTER_RANK"]))

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            if self in _open_stores:
                _open_stores.remove(self)

    def clone(self) -> Store:
        return Store(self.timeout, join=False)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[Connection]:
        """Locks the connection for one request and its reply."""
        with self._lock:
            if self not in _open_stores:
                raise ArgumentError("the store is closed")
            try:
                yield self._connection
            except BaseException:
                # Reconnect, because a reply may be partly read or still in flight.
                with contextlib.suppress(Error, OSError):
                    broken, self._connection = self._connection, self._connect()
                    broken.close()
                raise

    def _seconds(self, timeout: timedelta | None) -> float | None:
        """Converts a timeout. In PyTorch, zero means no timeout."""
        return (self.timeout if timeout is None else timeout).total_seconds() or None

    def _timed_out(self, keys: Sequence[str], timeout: timedelta | None) -> Exception:
        return _StoreError(f"wait timeout after {self._seconds(timeout)} s, keys: {list(keys)}")

    def _send(self, request: bytes) -> None:
        with self._transaction() as connection:
            connection.send(request)

    def _call_for_number(self, request: bytes) -> int:
        with self._transaction() as connection:
            return connection.call(request).read_number()

    def wait(self, keys: Sequence[str], timeout: timedelta | None = None) -> None:
        with self._lock:
            if len(keys) == 1 and self._connection.cached(keys[0]) is not None:
                return
        with self._transaction() as connection:
            if len(keys) == 1:
                ready = connection.prefetch(keys[0], self._seconds(timeout))
            else:
                ready = connection.wait(Op.WAIT + pack_keys(keys), self._seconds(timeout))
        if not ready:
            raise self._timed_out(keys, timeout)

    def get(self, key: str) -> bytes:
        with self._lock:
            value = self._connection.cached(key)
        if value is not None:
            return value
        self.wait([key])
        with self._transaction() as connection:
            return connection.cached(key) or connection.call(Op.GET + pack_key(key)).read_blob()

    def multi_get(self, keys: Sequence[str]) -> list[bytes]:
        self.wait(keys)
        return [self.get(key) for key in keys]

    def check(self, keys: Sequence[str]) -> bool:
        with self._transaction() as connection:
            return connection.call(Op.CHECK + pack_keys(keys)).read(1) == b"\0"

    def set(self, key: str, value: str | bytes) -> None:
        self._send(Op.SET + pack_key(key) + _pack_value(value))

    def multi_set(self, keys: Sequence[str], values: Sequence[str | bytes]) -> None:
        if len(keys) != len(values):
            raise ArgumentError(f"there are {len(keys)} keys, but {len(values)} values")
        pairs = b"".join(pack_key(key) + _pack_value(value) for key, value in zip(keys, values))
        self._send(Op.MULTI_SET + pack_number(len(keys)) + pairs)

    def append(self, key: str, value: str | bytes) -> None:
        self._send(Op.APPEND + pack_key(key) + _pack_value(value))

    def add(self, key: str, value: int) -> int:
        return self._call_for_number(Op.ADD + pack_key(key) + pack_number(value))

    def compare_set(self, key: str, expected: str | bytes, desired: str | bytes) -> bytes:
        request = Op.COMPARE_SET + pack_key(key) + _pack_value(expected) + _pack_value(desired)
        with self._transaction() as connection:
            return connection.call(request).read_blob()

    def delete_key(self, key: str) -> bool:
        return self._call_for_number(Op.DELETE + pack_key(key)) == 1

    def num_keys(self) -> int:
        return self._call_for_number(Op.NUM_KEYS.value)

    def list_keys(self) -> list[str]:
        with self._transaction() as connection:
            keys = [
                connection.read_blob() for _ in range(connection.call(Op.LIST_KEYS).read_number())
            ]
        return [key[1:].decode() for key in keys if key.startswith(b"/")]

    def barrier(self, key: str, world_size: int, timeout: timedelta | None = None) -> None:
        with self._transaction() as connection:
            ready = connection.wait(
                Op.BARRIER + pack_key(key) + pack_number(world_size), self._seconds(timeout)
            )
        if not ready:
            raise self._timed_out([key], timeout)

    def queue_push(self, key: str, value: str | bytes) -> None:
        self._send(Op.QUEUE_PUSH + pack_key(key) + _pack_value(value))

    def queue_pop(self, key: str, block: bool = True) -> bytes:
        if block:
            self.wait([key])
        with self._transaction() as connection:
            if connection.call(Op.QUEUE_POP + pack_key(key)).read_number() > 0:
                return connection.read_blob()
        raise _QueueEmptyError("queue is empty")

    def queue_len(self, key: str) -> int:
        return self._call_for_number(Op.QUEUE_LEN + pack_key(key))

    def has_extended_api(self) -> bool:
        return True

    # PyTorch's C++ code calls these two methods by these names.
    deleteKey = delete_key
    getNumKeys = num_keys
