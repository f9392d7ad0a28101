"""Strided windows on memory whose address is known only when the launches run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from sampan.core.dtypes import DType

# The widest load, in bytes. Dispatch tells inputs apart by their addresses modulo this.
WIDEST_ACCESS = 16

Shape = tuple[int, ...]


def dense_strides(shape: Sequence[int]) -> Shape:
    """Return the strides of row-major order."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def merge_axes(shape: Sequence[int], *strides: Sequence[int]) -> list[tuple[int, Shape]]:
    """Return the fewest axes that walk these operands in the same order, as (size, strides)."""
    merged: list[tuple[int, Shape]] = []
    for axis, size in enumerate(shape):
        if size == 1:
            continue
        steps = tuple(each[axis] for each in strides)
        if merged and merged[-1][1] == tuple(step * size for step in steps):
            size *= merged.pop()[0]
        merged.append((size, steps))
    return merged


class View(NamedTuple):
    """Some elements of one of a launcher's buffers."""

    buffer: int
    shape: Shape
    strides: Shape
    dtype: DType
    offset: int = 0
    """In bytes from the buffer's address."""
    skew: int = 0
    """The buffer's address, modulo `WIDEST_ACCESS`."""
    is_on_host: bool = False
    """Whether it is a number or a random key that a kernel can only take by value."""

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def alignment(self) -> int:
        """The largest power of two, up to `WIDEST_ACCESS`, that divides the address."""
        return math.gcd(WIDEST_ACCESS, self.skew + self.offset)

    @property
    def is_dense(self) -> bool:
        """Whether it is on the device, in row-major order."""
        axes = merge_axes(self.shape, self.strides)
        return not self.is_on_host and axes in ([], [(self.size, (1,))])

    @property
    def is_scalar(self) -> bool:
        """Whether it is one element, perhaps repeated."""
        return all(
            size == 1 or not step for size, step in zip(self.shape, self.strides, strict=True)
        )

    def laid_out(self, shape: Sequence[int], strides: Sequence[int]) -> View:
        """Return another window that starts at the same element."""
        return self._replace(shape=tuple(shape), strides=tuple(strides))

    def reshape(self, *shape: int) -> View:
        """Return a dense view in another shape, of which one size may be -1."""
        sizes = [self.size // -math.prod(shape) if size == -1 else size for size in shape]
        if not self.is_dense or math.prod(sizes) != self.size:
            raise AssertionError(f"{self} cannot take the shape {shape}.")
        return self.laid_out(sizes, dense_strides(sizes))

    def permute(self, *axes: int) -> View:
        """Return a view with its axes in this order."""
        return self.laid_out([self.shape[a] for a in axes], [self.strides[a] for a in axes])

    def transposed(self) -> View:
        """Return a view with the last two axes swapped."""
        return self.permute(*range(self.ndim - 2), -1, -2)

    def broadcast_to(self, shape: Sequence[int]) -> View:
        """Return a view that repeats its elements. It may also lose leading axes of size 1."""
        own = [
            0 if size == 1 else step for size, step in zip(self.shape, self.strides, strict=True)
        ]
        return self.laid_out(shape, ([0] * len(shape) + own)[len(own) :])

    def select(self, *index: Any) -> View:
        """Index as NumPy does, with integers, slices and None."""
        axes, shape, strides, start = iter(zip(self.shape, self.strides, strict=True)), [], [], 0
        for item in index:
            if item is None:
                shape.append(1)
                strides.append(0)
                continue
            size, step = next(axes)
            chosen = range(size)[item]
            if isinstance(chosen, range):
                shape.append(len(chosen))
                strides.append(step * chosen.step if len(chosen) > 1 else step)
            start += step * (chosen.start if isinstance(chosen, range) else chosen)
        for size, step in axes:
            shape.append(size)
            strides.append(step)
        return self.laid_out(shape, strides)._replace(
            offset=self.offset + start * self.dtype.itemsize
        )

    def narrow(self, axis: int, start: int, length: int) -> View:
        """Return a stretch of one axis."""
        return self.select(*[slice(None)] * (axis % self.ndim), slice(start, start + length))
