"""The types of ``Tensor.shape`` and ``Tensor.size``."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any


class Size(list[int]):
    """A shape: a list that also compares and concatenates with tuples."""

    __slots__ = ()
    __hash__ = None

    def __eq__(self, other: object) -> bool:
        return super().__eq__(list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return super().__ne__(list(other) if isinstance(other, tuple) else other)

    def __getitem__(self, index: Any) -> Any:
        item = list.__getitem__(self, index)
        return Size(item) if type(item) is list else item

    def __add__(self, other: Iterable[int]) -> Size:  # type: ignore[override]
        return Size([*self, *other])

    def __radd__(self, other: Iterable[int]) -> Size:
        return Size([*other, *self])

    def numel(self) -> int:
        """Return the number of elements in a tensor of this shape."""
        return math.prod(self)


class ElementCount(int):
    """The number of elements, which called as ``size()`` or ``size(dim)`` gives the shape."""

    shape: tuple[int, ...] = ()

    def __call__(self, dim: int | None = None) -> Any:
        """Return the shape, or its size along ``dim``."""
        return Size(self.shape) if dim is None else self.shape[dim]

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)
