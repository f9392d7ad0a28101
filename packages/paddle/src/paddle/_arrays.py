"""Tensor arrays and empty variables, which load the static package only when they are called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._modes import in_dynamic_mode
from sampan.core import Tensor, ops, unique_name
from sampan.core.dtypes import DTypeLike


def create_array(dtype: DTypeLike, initialized_list: Sequence[Tensor] | None = None) -> Any:
    """Return a list of tensors, which in a graph may grow inside loops."""
    from sampan import static

    return static.create_array(dtype, initialized_list)


def array_write(x: Tensor, i: Tensor | int, array: Any = None) -> Any:
    """Put ``x`` at the index ``i`` of an array, by default a new one, and return the array."""
    from sampan import static

    return static.array_write(x, i, array)


def array_read(array: Any, i: Tensor | int) -> Tensor:
    """Return the element at the index ``i``."""
    from sampan import static

    return static.array_read(array, i)


def array_length(array: Any) -> Any:
    """Return the number of elements: a 0-D tensor in a graph, and an int for a list."""
    from sampan import static

    return static.array_length(array)


def tensor_array_to_tensor(
    input: Any, axis: int = 1, use_stack: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Concatenate or stack the elements, and also return the size of each along ``axis``."""
    from sampan import static

    return static.tensor_array_to_tensor(input, axis, use_stack)


def create_tensor(dtype: DTypeLike, name: str | None = None, persistable: bool = False) -> Tensor:
    """Return a tensor that takes its shape from what is assigned to it."""
    if in_dynamic_mode():
        return ops.zeros([0], dtype)
    from sampan.static.static_mode import placeholder

    return placeholder(name or unique_name.generate("create_tensor"), dtype, persistable)
