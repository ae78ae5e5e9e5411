"""Finds the address of an object's data, so that libmuster can use the data without a copy."""

from __future__ import annotations

import math
import sys
from typing import Any

from ._cuda import synchronize_stream
from ._errors import ArgumentError
from ._library import native

# In the order of muster_type_t.
_TYPES = [
    *(f"{kind}{bits}" for bits in (8, 16, 32, 64) for kind in ("int", "uint")),
    *("float32", "float64", "float16", "bfloat16"),
]
_NATIVE_BYTE_ORDER = "@=|" + ("<" if sys.byteorder == "little" else ">!")
_STRUCT_KINDS = {
    **dict.fromkeys("bhilqn", "int"),
    **dict.fromkeys("BHILQNc", "uint"),
    **dict.fromkeys("efd", "float"),
}
_ARRAY_KINDS = {"i": "int", "u": "uint", "f": "float"}


class Memory:
    """The data of a buffer, a tensor or a CUDA array. A Memory keeps its source alive."""

    address: int
    size: int
    item_size: int
    dtype: str

    def __init__(self, source: Any, *, writable: bool = False, host_only: bool = False) -> None:
        self._owner = source
        self._contiguous, self._readonly, self._on_gpu = True, False, False
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(source, torch.Tensor):
            self._from_tensor(source, torch)
        elif hasattr(source, "__cuda_array_interface__"):
            self._from_cuda_array(source.__cuda_array_interface__)
        else:
            self._from_buffer(memoryview(source))
        kind = type(source).__name__
        if not self._contiguous:
            raise ArgumentError(f"the {kind} is not contiguous, in row-major order")
        if writable and self._readonly:
            raise ArgumentError(f"the {kind} is read-only, and this call must write to it")
        if host_only and self._on_gpu:
            raise ArgumentError(f"the {kind} is on a GPU, and this call needs host memory")

    def _from_buffer(self, view: memoryview) -> None:
        # The view prevents the source from being resized.
        self._owner = view
        self._contiguous, self._readonly = view.c_contiguous, view.readonly
        self.size, self.item_size = view.nbytes, view.itemsize
        kind = _STRUCT_KINDS.get(view.format.lstrip(_NATIVE_BYTE_ORDER))
        self.dtype = f"{kind}{8 * view.itemsize}" if kind else repr(view.format)
        if any("O" in codes for codes in view.format.split(":")[::2]):
            raise ArgumentError("an array of Python objects means nothing to another process")
        if view.c_contiguous:
            self.address = native.address_of(view)

    def _from_tensor(self, tensor: Any, torch: Any) -> None:
        self._on_gpu = tensor.is_cuda and torch.version.hip is None
        if not self._on_gpu and tensor.device.type != "cpu":
            raise ArgumentError(f"the tensor is on {tensor.device}, not in host or CUDA memory")
        if tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg():
            raise ArgumentError(
                "the tensor is sparse or a lazy view, so its memory is not its data"
            )
        self._contiguous = tensor.is_contiguous()
        self.address, self.item_size = tensor.data_ptr(), tensor.element_size()
        self.size = tensor.numel() * self.item_size
        self.dtype = str(tensor.dtype).removeprefix("torch.")

    def _from_cuda_array(self, array: dict[str, Any]) -> None:
        if array.get("mask") is not None:
            raise ArgumentError("the CUDA array has a mask, so its memory is not all data")
        code, shape = array["typestr"], array["shape"]
        self._on_gpu = True
        self.address, self._readonly = array["data"]
        self.item_size = int(code[2:])
        self.size = math.prod(shape) * self.item_size
        kind = _ARRAY_KINDS.get(code[1]) if code[0] in _NATIVE_BYTE_ORDER else None
        self.dtype = f"{kind}{8 * self.item_size}" if kind else repr(code)
        self._contiguous = all(
            shape[axis] <= 1 or stride == math.prod(shape[axis + 1 :]) * self.item_size
            for axis, stride in enumerate(array.get("strides") or ())
        )
        if array.get("stream") is not None:
            synchronize_stream(array["stream"], self.address)

    def count_and_type(self) -> tuple[int, int]:
        """Returns the number of elements and their muster_type_t."""
        if self.dtype not in _TYPES:
            raise ArgumentError(f"cannot reduce {self.dtype}; the types are {', '.join(_TYPES)}")
        return self.size // self.item_size, _TYPES.index(self.dtype)
