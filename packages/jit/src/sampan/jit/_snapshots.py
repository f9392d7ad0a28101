"""Remembers what a NumPy array or another buffer holds, which can change while it stays itself."""

from __future__ import annotations

import array
from typing import Any

import numpy as np

BUFFERS = (np.ndarray, bytearray, array.array)


def _contents(buffer: Any) -> tuple[tuple[int, ...], np.dtype[Any], bytes]:
    view = np.asarray(buffer)
    return view.shape, view.dtype, view.tobytes()


class Snapshot:
    """A buffer, with what it held when it was first seen."""

    def __init__(self, buffer: Any, label: str) -> None:
        self.label, self._buffer, self._before = label, buffer, _contents(buffer)
        # The bytes of objects are their addresses, which others could take if they were freed.
        self._objects = buffer.copy() if self._before[1].hasobject else None

    def holds(self) -> bool:
        """Return whether the buffer is as it was."""
        return _contents(self._buffer) == self._before

    def restore(self) -> None:
        """Put back the elements, unless their number has changed."""
        shape, dtype, data = self._before
        view = np.asarray(self._buffer)
        if view.shape == shape and view.flags.writeable:
            is_raw = self._objects is None
            view[...] = np.frombuffer(data, dtype).reshape(shape) if is_raw else self._objects
