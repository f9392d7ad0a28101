"""Moves batches between processes in shared memory that is reused.

A worker builds each large array in a *segment*, and the training process's tensor is a view of it.
When that tensor dies, the segment goes back with the next task. Segments have no name in any file
system, so the kernel frees them however the processes end.
"""

from __future__ import annotations

import collections
import contextlib
import io
import itertools
import os
import pickle
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from sampan.core import Tensor
from sampan.dataloader._channel import MAX_DESCRIPTORS, Channel
from sampan.dataloader.collate import Array, map_arrays
from sampan.kernels import _native
from sampan.kernels.platform import at_fork, memory_file

# Smaller arrays travel inside the message.
_SHARED_BYTES = 1 << 15
# A program that keeps its batches gets copies once it holds this many of a worker's segments.
_MAX_LENT = 32

_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


at_fork(before=_count_fork)


def _new_memory(size: int) -> tuple[int, Array]:
    descriptor = memory_file(size)
    try:
        return descriptor, _native.map_shared(descriptor, size)
    except OSError:
        os.close(descriptor)
        raise


class Sender:
    """A worker's side."""

    def __init__(self, channel: Channel, is_sharing: bool) -> None:
        self._channel, self._is_sharing = channel, is_sharing
        self._numbers = itertools.count()
        self._segments: dict[int, Array] = {}
        self._free: list[int] = []
        # Since the last message: segments in use by their address, new ones and dropped ones.
        self._taken: dict[int, int] = {}
        self._new: dict[int, int] = {}
        self._dropped: list[int] = []

    def take_back(self, returned: list[tuple[int, bool]]) -> None:
        """Accept what `Receiver.returned` gave."""
        for number, is_reusable in returned:
            if is_reusable:
                self._free.append(number)
            else:
                self._drop(number)

    def _drop(self, number: int) -> None:
        del self._segments[number]
        self._dropped.append(number)

    def _take(self, size: int) -> int | None:
        if not self._is_sharing or size < _SHARED_BYTES or len(self._taken) >= MAX_DESCRIPTORS:
            return None
        self._free.sort(key=lambda number: self._segments[number].size)
        number = next((each for each in self._free if self._segments[each].size >= size), None)
        if number is not None:
            self._free.remove(number)
        else:
            if self._free:  # A new segment replaces one that is too small, so they never pile up.
                self._drop(self._free.pop(0))
            number = next(self._numbers)
            try:
                self._new[number], self._segments[number] = _new_memory(size)
            except OSError:
                return None
        self._taken[self._segments[number].ctypes.data] = number
        return number

    def allocate(self, size: int) -> Array:
        """Return memory for part of the next message: shared, if any is to be had."""
        number = self._take(size)
        return np.empty(size, np.uint8) if number is None else self._segments[number]

    def send(self, batch: Any) -> None:
        """Send a batch. Its tensors arrive as arrays."""
        parts: list[tuple[int, int]] = []

        def is_inline(buffer: pickle.PickleBuffer) -> bool:
            data = np.asarray(buffer.raw())
            if data.size < _SHARED_BYTES:
                return True
            number = self._taken.get(data.ctypes.data)
            if number is None and (number := self._take(data.size)) is not None:
                self._segments[number][: data.size] = data
            if number is not None:
                parts.append((number, data.size))
            return number is None

        body = pickle.dumps(map_arrays(_as_array, batch), 5, buffer_callback=is_inline)
        self._free += set(self._taken.values()) - {number for number, _ in parts}
        new = [(number, self._segments[number].size) for number in self._new]
        head = pickle.dumps((new, self._dropped, parts))
        self._channel.send(head + body, list(self._new.values()))
        for descriptor in self._new.values():
            os.close(descriptor)
        self._taken, self._new, self._dropped = {}, {}, []


def _as_array(value: Array | Tensor) -> Array:
    """Return a new dense view, so that an array that a batch has twice arrives as two."""
    return np.asarray(value._array() if isinstance(value, Tensor) else value, order="C").view()


class Receiver:
    """The training process's side."""

    def __init__(self) -> None:
        self._segments: dict[int, Array] = {}
        self._lent = 0
        # Any thread may append, as it drops a tensor.
        self._released: collections.deque[tuple[int, bool]] = collections.deque()

    def returned(self) -> list[tuple[int, bool]]:
        """Return the segments that were released since the last call, and which can be reused."""
        returned = [self._released.popleft() for _ in range(len(self._released))]
        self._lent -= len(returned)
        return returned

    def unpack(self, message: bytearray, descriptors: list[int]) -> Any:
        """Return what `Sender.send` was given."""
        stream = io.BytesIO(message)
        with contextlib.ExitStack() as stack:
            for descriptor in descriptors:
                stack.callback(os.close, descriptor)
            new, dropped, parts = pickle.load(stream)
            for (number, size), descriptor in zip(new, descriptors, strict=True):
                self._segments[number] = _native.map_shared(descriptor, size)
        for number in dropped:
            del self._segments[number]
        return pickle.load(stream, buffers=list(self._buffers(parts)))

    def _buffers(self, parts: list[tuple[int, int]]) -> Iterator[memoryview]:
        must_copy = self._lent >= _MAX_LENT + len(parts)
        for number, size in parts:
            loan = self._segments[number][:size]
            self._lent += 1
            weakref.finalize(loan, _release, self._released, number, _forks)
            # A view would refer to the segment, but a memoryview keeps `loan` itself alive.
            yield (loan.copy() if must_copy else loan).data


def _release(released: collections.deque[tuple[int, bool]], number: int, forks: int) -> None:
    # A child that was forked during the loan may still read the memory.
    released.append((number, forks == _forks))
