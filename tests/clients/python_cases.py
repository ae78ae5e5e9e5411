"""python_cases.py CASE: each rank checks the Python package, and prints "ok"."""

import array
import contextlib
import os
import signal
import sys
import threading
import weakref

import muster


@contextlib.contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def keys(world):
    world.put(f"k{world.rank}", "é" * world.rank)
    world.put(b"\0big%d" % world.rank, bytes(range(256)) * 100)
    assert f"k{world.rank}" not in world
    world.fence()
    for rank in range(world.size):
        assert f"k{rank}" in world
        assert world.get(f"k{rank}").decode() == "é" * rank
        assert world.get(b"\0big%d" % rank) == bytes(range(256)) * 100
    with raises(KeyError, "absent"):
        world.get("absent")
    world.publish(f"p{world.rank}", array.array("b", [world.rank] * 5000))
    assert world.fetch("p0") == bytes(5000)
    with raises(muster.ExistsError):
        world.publish("p0", "again")
    with raises(TimeoutError):
        world.fetch("never", timeout=0.01)


def collectives(world):
    import numpy

    rank, size = world.rank, world.size
    for kind in "bBhHiIlLefd":
        data = numpy.full((2, 3), rank + 1, kind)
        assert world.allreduce(data) is data and (data == size * (size + 1) // 2).all(), kind
    mine = numpy.array([rank + 1.0])
    mine.flags.writeable = False
    results = {"sum": 6, "product": 6, "min": 1, "max": 3, "average": 2}
    for op, result in results.items():
        assert world.allreduce(mine, op, out=numpy.zeros(1))[0] == result, op
    assert world.allreduce(array.array("i", [-rank]), "min")[0] == 1 - size
    assert world.allreduce(numpy.zeros(0)).size == 0
    assert world.reduce(array.array("d", [1]), root=1)[0] == (size if rank == 1 else 1)
    assert world.broadcast(b"abc" if rank == 2 else bytearray(3), root=2) == b"abc"
    assert world.allgather("x" * rank) == [b"x" * other for other in range(size)]
    assert list(world.allgather_into(mine, numpy.zeros(size))) == [1, 2, 3]
    with raises(muster.MismatchError):
        world.allreduce(numpy.zeros(rank + 1))
    world.barrier()

    for text, call in {
        "read-only": lambda: world.allreduce(mine),
        "not contiguous": lambda: world.allreduce(numpy.zeros(4)[::2]),
        "cannot reduce": lambda: world.allreduce(numpy.zeros(1, ">f4")),
        "Python objects": lambda: world.broadcast(numpy.array([None])),
        "out is 16 bytes": lambda: world.allreduce(mine, out=numpy.zeros(2)),
        "the ops are sum": lambda: world.allreduce(numpy.zeros(1), "mean"),
        "not 3 x 8": lambda: world.allgather_into(mine, bytearray(8)),
        "32 bits": lambda: world.send(b"", to=2**32),
    }.items():
        with raises(ValueError, text):
            call()


def groups(world):
    pair = world.split(-1 if world.rank == 1 else 0, key=-world.rank)
    if world.rank == 1:
        assert pair is None
        return
    with pair:
        assert pair.allgather(str(world.rank)) == [b"2", b"0"]
    with raises(ValueError, "closed"):
        pair.barrier()


def channels(world):
    after, before = (world.rank + 1) % world.size, (world.rank - 1) % world.size
    arrived = bytearray(1 << 20)
    receiving = world.irecv(arrived, before, tag=7)
    assert not receiving.done()
    with raises(BufferError):
        arrived.clear()
    world.barrier()
    sending = world.isend(bytes([world.rank]) * len(arrived), after, tag=7)
    assert receiving.wait() == sending.wait() == len(arrived) == arrived.count(before)
    if world.rank == 0:
        world.send("m" * 5000, to=2)
    if world.rank == 2:
        with raises(muster.TooSmallError):
            world.recv_into(bytearray(1), 0)
        assert world.recv(0) == b"m" * 5000


def dropped_request(world):
    """A request keeps its buffer alive. Deleting the request frees both, and takes no message."""
    buffer = array.array("b", bytes(4))
    watcher = weakref.ref(buffer)
    request = world.irecv(buffer, world.rank, tag=8)
    del buffer
    assert watcher() is not None
    del request
    assert watcher() is None
    sending = world.isend("kept", world.rank, tag=8)
    assert world.recv(world.rank, tag=8) == b"kept" and sending.wait() == 4


def forking(world):
    child = os.fork()
    if child == 0:
        with raises(ValueError, "fork"):
            world.fence()
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0
    world.fence()


def api(world):
    assert world.rank == int(os.environ["RANK"]) and world.size == 3 and world.node_count == 2
    assert world.local_size == int(os.environ["LOCAL_WORLD_SIZE"])
    for case in keys, collectives, groups, channels, dropped_request, forking:
        case(world)


def nccl(world):
    first, second = world.nccl_unique_id(), world.nccl_unique_id()
    assert len(first) == 128 and first != second
    assert world.allgather(first) == [first] * world.size


def interrupt(world):
    def soon(number):
        threading.Timer(0.1, os.kill, (os.getpid(), number)).start()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    if world.rank == 0:
        # A handler that returns lets the wait go on, and may itself use muster.
        signal.signal(signal.SIGUSR1, lambda *_: world.publish("handled", "yes"))
        soon(signal.SIGUSR1)
        assert world.fetch("handled") == b"yes"
        for wait in lambda: world.fetch("never"), lambda: world.recv(1), world.barrier:
            soon(signal.SIGINT)
            with raises(KeyboardInterrupt):
                wait()
        world.publish("over", "")
    world.fetch("over", timeout=30)


def threads(world):
    """A wait releases the GIL, survives close() in another thread, and does not block the exit."""
    if world.rank == 1:
        world.fetch("closed")
        world.publish("result", "value")
        return
    own, results = muster.init(), []
    threading.Thread(target=muster.init().fetch, args=["never"], daemon=True).start()
    waiter = threading.Thread(target=lambda: results.append(own.fetch("result")))
    # With no forced switches, start() returns only when the new thread has released the GIL.
    sys.setswitchinterval(1000)
    waiter.start()
    own.close()
    world.publish("closed", "")
    waiter.join()
    assert results == [b"value"]


def exit_in_with(world):
    with world:
        world.fence()
        if world.rank == 1:
            sys.exit(3)
        signal.pause()


def crash(world):
    with world:
        world.fence()
        if world.rank == 1:
            raise RuntimeError("on purpose")
        signal.pause()


if __name__ == "__main__":
    globals()[sys.argv[1]](muster.init())
    os.write(1, b"ok\n")
