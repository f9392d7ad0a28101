"""Moves bytes between files and arrays, checking sizes first and copying as little as it can."""

from __future__ import annotations

import functools
import io
import math
import os
import struct
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from sampan.core import DenseTensor, Tensor
from sampan.core.backends.base import HOST
from sampan.core.dtypes import DType, as_dtype
from sampan.core.tensor import from_array
from sampan.io.errors import MAX_RANK, Malformed
from sampan.kernels import _native

Array: TypeAlias = "np.ndarray[Any, Any]"

CHUNK = 1 << 22
_ALIGNMENT = 64
_layout = functools.cache(lambda code: struct.Struct("<" + code))


class Reader:
    """A binary file that knows how much of it is left."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file if file.seekable() else io.BytesIO(file.read())
        start = self.file.tell()
        self.file.seek(0, os.SEEK_END)
        self._end = self.file.tell()
        self.left = self._end - start
        self.file.seek(start)
        if self.left <= 0:
            raise Malformed("it is empty")
        self._slab: Array | None = None

    def reserve(self, count: int) -> None:
        """Put the next ``count`` arrays in one block, which is freed only when all of them are.

        It gets huge pages, which the system fills several times as fast as small ones.
        """
        self._slab = new_bytes(self.left + count * _ALIGNMENT)

    def claim(self, size: int) -> None:
        """Count ``size`` more bytes as read, if there are that many."""
        if size < 0:
            raise Malformed(f"it gives the negative size {size}")
        if size > self.left:
            raise Malformed(f"it is truncated, with {self.left} bytes left where {size} are needed")
        self.left -= size

    def peek(self, size: int) -> bytes:
        """Return up to ``size`` bytes, and stay where we are."""
        start = self.file.tell()
        data = self.file.read(size)
        self.file.seek(start)
        return data

    def rewind(self, start: int) -> None:
        """Go back to a position in the file."""
        self.left = self._end - start
        self.file.seek(start)

    def read(self, size: int) -> bytes:
        """Return exactly ``size`` bytes."""
        self.claim(size)
        return self._read_claimed(size)

    def _read_claimed(self, size: int) -> bytes:
        data = self.file.read(size)
        if len(data) < size:
            raise Malformed("it was truncated while being read")
        return data

    def number(self, code: str) -> int:
        """Return the little-endian integer that ``struct`` calls ``code``."""
        layout = _layout(code)
        number: int = layout.unpack(self.read(layout.size))[0]
        return number

    def array(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        """Return the next elements in a new array."""
        size = byte_count(shape, dtype)
        self.claim(size)
        if self._slab is not None and size <= self._slab.size:
            data, self._slab = self._slab[:size], self._slab[size + -size % _ALIGNMENT :]
        else:
            data = new_bytes(size)
        if type(self.file) in (io.BufferedReader, io.BytesIO):
            if self.file.readinto(data.data) < size:  # type: ignore[attr-defined]
                raise Malformed("it was truncated while being read")
        else:
            for start in range(0, size, CHUNK):
                part = self._read_claimed(min(CHUNK, size - start))
                data[start : start + CHUNK] = np.frombuffer(part, "u1")
        return data.view(dtype).reshape(shape)

    def skip_array(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        """Pass over the next elements, and return a stand-in for them that takes no memory."""
        size = byte_count(shape, dtype)
        self.claim(size)
        self.file.seek(size, os.SEEK_CUR)
        return np.broadcast_to(np.zeros((), dtype), shape)


def byte_count(shape: Sequence[int], dtype: np.dtype[Any]) -> int:
    """Return the size of an array whose shape a file gave."""
    if len(shape) > MAX_RANK:
        raise Malformed(f"a tensor has {len(shape)} dimensions, and the limit is {MAX_RANK}")
    is_valid = all(type(size) is int and size >= 0 for size in shape)
    if not is_valid or math.prod(filter(None, shape)) * max(dtype.itemsize, 1) >= 2**63:
        raise Malformed("a tensor has a shape with negative or impossibly large sizes")
    return math.prod(shape) * dtype.itemsize


def new_bytes(size: int) -> Array:
    """Return uninitialized bytes, aligned as a tensor's are."""
    spare = np.empty(size + _ALIGNMENT, np.uint8)
    start = -spare.ctypes.data % _ALIGNMENT
    return spare[start : start + size]


def chunks(array: Array) -> Iterator[bytes]:
    """Yield the elements as little-endian bytes in row-major order, a few megabytes at a time."""
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    step = max(CHUNK // max(array.itemsize, 1), 1)
    for start in range(0, array.size, step):
        part = flat[start : start + step]
        yield (part.byteswap() if array.dtype.byteorder == ">" else part).tobytes()


def array_of(value: Any) -> Array:
    """Return a tensor's values without copying them, with bfloat16 as uint16 bits."""
    tensor = value._tensor if isinstance(value, DenseTensor) else value
    array = tensor._array() if isinstance(tensor, Tensor) else np.asarray(tensor)
    return array.view(np.uint16) if array.dtype.name == "bfloat16" else array


def as_tensor(array: Array) -> Tensor:
    """Return a tensor that takes over the memory of ``array``. uint16 means bfloat16."""
    dtype = as_dtype(array.dtype.newbyteorder("=") if array.dtype.byteorder == ">" else array.dtype)
    if dtype is DType.BFLOAT16:
        bits = array.astype("=u2", copy=False) if array.dtype.kind == "u" else array
        return from_array(bits.view(dtype.numpy), dtype)
    is_shareable = array.flags.carray and array.dtype.isnative
    if array.size == 0 or dtype.is_float8 or not is_shareable:
        return from_array(array, dtype)
    address = array.ctypes.data
    tensor: Tensor = _native.adopt(array, address, array.shape, None, dtype.code, HOST, False)
    return tensor
