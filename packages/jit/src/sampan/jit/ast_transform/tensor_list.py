"""What a Python list becomes once a tensor decides its length."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sampan.core import Tensor, ops
from sampan.jit.errors import unsupported
from sampan.static.control_flow import TensorArray, array_length, create_array, while_loop
from sampan.static.ir.builder import current_builder


class TensorList(TensorArray):
    """A graph's array with the methods of a list. Each is a choice of elements in some order."""

    @staticmethod
    def of(array: Any) -> TensorList:
        """Return a list that takes over an array."""
        data, table = array._parts
        return TensorList(data, table, [array])

    def _positions(self) -> Tensor:
        return ops.arange(array_length(self))

    def _taken(self, order: Tensor) -> list[Any]:
        """Return the two parts of an array with the elements at ``order``."""
        if getattr(current_builder(), "is_export", False):
            # A file has Paddle's arrays, which only reads and writes reach.
            taken: Any = create_array(self.dtype)

            def copy(at: Tensor) -> list[Tensor]:
                taken.append(self[order[at]])
                return [at + 1]

            while_loop(lambda at: at < ops.numel(order), copy, [ops.zeros([], "int64")])
            return list(taken._parts)
        data, table = self._parts
        counts = table[:, 0]
        starts, kept = (ops.gather(each, order) for each in (counts.cumsum() - counts, counts))
        shifts = ops.repeat_interleave(starts - (kept.cumsum() - kept), kept)
        return [ops.gather(data, ops.arange(kept.sum()) + shifts), ops.gather(table, order)]

    def _keep(self, order: Tensor) -> None:
        builder: Any = current_builder()
        for part, new in zip(self._parts, self._taken(order), strict=True):
            builder.point(part, builder.value_of(new))

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return super().__getitem__(index)
        data, table = self._taken(self._positions()[index])
        return TensorList(data, table, [self])

    def __delitem__(self, index: Any) -> None:
        is_kept = ops.ones_like(positions := self._positions())
        is_kept[index] = 0
        self._keep(ops.masked_select(positions, is_kept > 0))

    def pop(self, index: Any = -1) -> Any:
        """Remove an element and return it."""
        element = self[index]
        del self[index]
        return element

    def insert(self, index: Any, x: Tensor) -> None:
        """Put ``x`` before the element at ``index``."""
        old, last = self._positions(), array_length(self).reshape([1])
        self.append(x)
        self._keep(ops.concat([old[:index], last, old[index:]]))

    def reverse(self) -> None:
        """Turn the order round."""
        self._keep(self._positions().flip(0))

    def clear(self) -> None:
        """Remove all elements."""
        del self[:]

    def copy(self) -> Any:
        """Return another list with the same elements."""
        return self[:]

    def extend(self, items: Iterable[Tensor]) -> None:
        """Append each of ``items``."""
        if isinstance(items, TensorArray):
            unsupported("two lists of symbolic length are joined. Append in a for statement.")
        for x in items:
            self.append(x)

    def __iadd__(self, items: Iterable[Tensor]) -> TensorList:
        self.extend(items)
        return self

    def __add__(self, items: list[Tensor]) -> Any:
        return self.copy().__iadd__(items)

    def __radd__(self, items: list[Tensor]) -> Any:
        joined = self.copy()
        for x in reversed(items):
            joined.insert(0, x)
        return joined
