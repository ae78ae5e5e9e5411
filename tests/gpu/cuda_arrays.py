"""Each rank checks muster on objects with a __cuda_array_interface__, and prints "ok".

The arrays come straight from the CUDA driver, so that they can use any stream and any memory.
"""

import contextlib
import ctypes
import os
from ctypes import byref, c_size_t, c_void_p

import muster

SIZE = 1000
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
NON_BLOCKING = PORTABLE = 1
NOT_READY = 600

driver = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    result = getattr(driver, name)(*arguments)
    assert result == 0, f"{name} returned {result}"


@contextlib.contextmanager
def in_context():
    context = c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxPushCurrent_v2", context)
    yield
    call("cuCtxPopCurrent_v2", byref(context))


class Array:
    def __init__(self, pinned, **entries):
        self.pinned, self.pointer = pinned, c_void_p()
        with in_context():
            if pinned:
                call("cuMemHostAlloc", byref(self.pointer), c_size_t(SIZE), PORTABLE)
            else:
                call("cuMemAlloc_v2", byref(self.pointer), c_size_t(SIZE))
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (SIZE,),
            "typestr": "|u1",
            "data": (self.pointer.value, False),
            **entries,
        }

    def fill_later(self, byte, stream):
        """Queues a fill behind a sleep. Retries, as loading the kernel syncs the stream."""
        handle = c_void_p(stream)
        with in_context():
            for _ in range(3):
                call("cuLaunchHostFunc", handle, ctypes.CDLL(None).usleep, c_void_p(200_000))
                call("cuMemsetD8Async", self.pointer, byte, c_size_t(SIZE), handle)
                if driver.cuStreamQuery(handle) == NOT_READY:
                    return
        raise AssertionError("the stream does not stay busy")

    def final_contents(self):
        contents = ctypes.create_string_buffer(SIZE)
        with in_context():
            call("cuCtxSynchronize")
            if self.pinned:
                return ctypes.string_at(self.pointer, SIZE)
            call("cuMemcpyDtoH_v2", contents, self.pointer, c_size_t(SIZE))
        return contents.raw


def check_input_and_output(world, array, stream):
    array.fill_later(7, stream)
    assert world.allreduce(array, "max", out=bytearray(SIZE)) == bytes([7] * SIZE), stream
    array.fill_later(99, stream)
    world.allreduce(bytes([1] * SIZE), out=array)
    assert array.final_contents() == bytes([world.size] * SIZE), stream


def check_refusal(world, text, **entries):
    try:
        world.allreduce(Array(pinned=False, **entries))
    except muster.ArgumentError as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"accepted {entries}")


def main(world):
    created = c_void_p()
    with in_context():
        call("cuStreamCreate", byref(created), NON_BLOCKING)
    for stream in created.value, LEGACY_STREAM, PER_THREAD_STREAM:
        for pinned in False, True:
            # With no current context, and with one.
            for context in contextlib.nullcontext, in_context:
                with context():
                    check_input_and_output(world, Array(pinned, stream=stream), stream)
    # Before version 3 the interface has no stream. libmuster still waits for device memory.
    check_input_and_output(world, Array(pinned=False, version=2), created.value)
    check_input_and_output(world, Array(pinned=False, stream=None, mask=None), created.value)
    world.allreduce(Array(pinned=False, shape=(0,), data=(0, False), stream=LEGACY_STREAM))

    check_refusal(world, "has a mask", mask=Array(pinned=False))
    for stream in 0, -1, "1":
        check_refusal(world, f"stream is {stream!r}", stream=stream)


if __name__ == "__main__":
    main(muster.init())
    os.write(1, b"ok\n")
