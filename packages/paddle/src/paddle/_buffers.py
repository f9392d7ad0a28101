"""Tensors from raw bytes, which the safetensors library asks for."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from sampan.core import Tensor
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.core.tensor import allocate, from_array


def frombuffer(buffer: Any, dtype: DTypeLike, count: int = -1, offset: int = 0) -> Tensor:
    """Return a copy of ``count`` elements, or of all, from ``offset`` bytes into ``buffer``."""
    wanted = as_dtype(dtype)
    return from_array(np.frombuffer(buffer, wanted.numpy, count, offset), wanted)


class MmapStorage:
    """The first ``nbytes`` of a file, which are read when a slice is asked for.

    Unlike slices of a mapping, these stay valid when the file is overwritten.
    """

    def __init__(self, filename: str | os.PathLike[str], nbytes: int) -> None:
        self._descriptor = os.open(filename, os.O_RDONLY)
        self._name, self._nbytes = os.fspath(filename), nbytes

    def __del__(self) -> None:
        if hasattr(self, "_descriptor"):
            os.close(self._descriptor)

    def get_slice(
        self, dtype: DTypeLike = "uint8", start: int = 0, stop: int = -1, step: int = 1
    ) -> Tensor:
        """Return the elements from ``start`` to ``stop``, where -1 is the end."""
        wanted = as_dtype(dtype)
        count = self._nbytes // wanted.itemsize
        span = range(count)[start : None if stop == -1 else stop]
        tensor = allocate([len(span)], wanted)
        left, at = tensor._array().view("uint8"), span.start * wanted.itemsize
        while left.size:
            if not (read := os.preadv(self._descriptor, [left.data], at)):
                raise EOFError(f"{self._name} ends at byte {at}, and not at {self._nbytes}.")
            left, at = left[read:], at + read
        return tensor if step == 1 else tensor[::step]
