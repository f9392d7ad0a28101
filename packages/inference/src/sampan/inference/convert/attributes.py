"""Exports integer attributes, which may be dynamic: known only at run time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.arguments import as_operand
from sampan.core.ops.sizes import size_of
from sampan.inference.convert.exporter import pinned
from sampan.static.ir.graph import DynamicInt


def as_scalar(size: Any) -> Any:
    """Return an attribute as it is, or as a 0-D tensor if it is dynamic."""
    return as_operand(size) if isinstance(size, DynamicInt) else size


def as_int_list(sizes: Sequence[Any], dtype: str = "int64") -> Any:
    """Return a list of integers, or a vector if any is a tensor or dynamic."""
    items = list(map(as_scalar, sizes))
    if not any(isinstance(item, Tensor) for item in items):
        return items
    parts = [x.reshape([1]) if isinstance(x, Tensor) else ops.full([1], x, "int64") for x in items]
    return ops.concat(parts).astype(dtype)


def static_ints(sizes: Sequence[Any]) -> list[int]:
    """Return integers that Paddle takes only as an attribute. Declared sizes are pinned."""
    return list(map(pinned, sizes))


def sizes_of(x: Tensor, start: int = 0, stop: int | None = None) -> list[Any]:
    """Return some sizes, each an int or a 0-D tensor."""
    return [size_of(x, axis) for axis in range(x.ndim)[start:stop]]
