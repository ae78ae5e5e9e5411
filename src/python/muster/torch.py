"""The step's PyTorch store, as a torch.distributed.Store.

It is the store that torch-store=on serves to torch's own client. This client makes fewer round
trips, and needs no setting.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlparse

import torch.distributed as dist

from ._errors import ArgumentError, Error, NoLauncherError
from ._group import init
from ._rendezvous import register
from ._store_connection import Connection, Op, pack_blob, pack_key, pack_keys, pack_number

__all__ = ["Store"]

_PORT = "MUSTER_TORCH_STORE_PORT"
_StoreError = getattr(dist, "DistStoreError", RuntimeError)
_QueueEmptyError = getattr(dist, "QueueEmptyError", _StoreError)

# torch keeps only the C++ half of a store alive.
_open_stores: list[Store] = []


def _pack_value(value: str | bytes) -> bytes:
    return pack_blob(value.encode() if isinstance(value, str) else bytes(value))


class Store(dist.Store):
    """Every task of the step must make one, and waits for the others to, unless `join` is false.

    Once all have closed theirs, the next that they make is empty.
    """

    def __init__(self, timeout: timedelta | None = None, *, join: bool = True) -> None:
        super().__init__()
        if _PORT not in os.environ:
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
        return Connection(int(os.environ[_PORT]), int(os.environ["MUSTER_RANK"]))

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            if self in _open_stores:
                _open_stores.remove(self)

    def clone(self) -> Store:
        return Store(self.timeout, join=False)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._lock:
            if self not in _open_stores:
                raise ArgumentError("the store is closed")
            try:
                yield self._connection
            except BaseException:
                # A reply may be half read, or still to come.
                with contextlib.suppress(Error, OSError):
                    broken, self._connection = self._connection, self._connect()
                    broken.close()
                raise

    def _seconds(self, timeout: timedelta | None) -> float | None:
        """To torch, zero means for ever."""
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

    # The names by which torch's C++ calls these.
    deleteKey = delete_key
    getNumKeys = num_keys


_rendezvous_stores: list[Store] = []


def _rendezvous(url: str, timeout: timedelta | None) -> tuple[Any, int, int]:
    """The store, rank and world size for init_method="muster://"."""
    # Not muster's own: torchrun's workers, and those that a task spawns, have other ranks.
    query = dict(parse_qsl(urlparse(url).query))
    rank = int(query.get("rank") or os.environ.get("RANK") or 0)
    size = int(query.get("world_size", -1))
    if size < 0:
        size = int(os.environ.get("WORLD_SIZE", 1))
    if _PORT not in os.environ and size == 1:
        with init() as world:
            if world.size == 1:
                return dist.HashStore(), 0, 1
    # destroy_process_group() does not tell its store.
    while _rendezvous_stores and not dist.is_initialized():
        _rendezvous_stores.pop().close()
    _rendezvous_stores.append(Store(timeout))
    return _rendezvous_stores[-1], rank, size


register()
