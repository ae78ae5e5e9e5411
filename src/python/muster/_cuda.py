"""Waits for the stream that an object names in its __cuda_array_interface__.

libmuster synchronizes with the GPU only if a buffer is in device memory. A CUDA array may also be
in pinned host memory, or name a stream of a context that libmuster cannot find.
"""

from __future__ import annotations

import ctypes
import functools

from ._errors import ArgumentError, error_for

_MUSTER_ERR_CUDA = 17
_CUDA_ERROR_INVALID_CONTEXT = 201
_CU_POINTER_ATTRIBUTE_CONTEXT = 1


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise error_for(_MUSTER_ERR_CUDA, f"cannot load the CUDA driver ({error})") from None


def _check(result: int) -> None:
    if result != 0:
        text = ctypes.c_char_p()
        _driver().cuGetErrorString(result, ctypes.byref(text))
        why = (text.value or b"unknown error").decode()
        raise error_for(_MUSTER_ERR_CUDA, f"cannot wait for the array's stream: {why} ({result})")


def _context_of(address: int) -> ctypes.c_void_p:
    context = ctypes.c_void_p()
    asked = ctypes.c_int(_CU_POINTER_ATTRIBUTE_CONTEXT)
    answer = ctypes.pointer(context)
    _driver().cuPointerGetAttributes(
        1, ctypes.byref(asked), ctypes.byref(answer), ctypes.c_void_p(address)
    )
    return context


def synchronize_stream(stream: object, address: int) -> None:
    """As in the driver, stream 1 is the legacy default stream and 2 the per-thread default."""
    if not isinstance(stream, int) or not 0 < stream < 2**64:
        raise ArgumentError(f"the CUDA array's stream is {stream!r}, not None, 1, 2 or a handle")
    driver, handle = _driver(), ctypes.c_void_p(stream)
    result = driver.cuStreamSynchronize(handle)
    if result == _CUDA_ERROR_INVALID_CONTEXT:
        # The thread has no current context, so use the default stream of the memory's context.
        # Memory with no context is empty, or is pooled device memory, which libmuster waits for.
        context = _context_of(address)
        if not context:
            return
        _check(driver.cuCtxPushCurrent_v2(context))
        result = driver.cuStreamSynchronize(handle)
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    _check(result)
