"""Replaces all of a tensor's elements in place."""

from __future__ import annotations

from typing import Any

import numpy as np

from sampan.core.arguments import require_tensors
from sampan.core.conversion import to_tensor
from sampan.core.ops.copy import clone
from sampan.core.ops.creation import full_like, zeros_like
from sampan.core.ops.inplace import copy_, is_recorded, write_inplace
from sampan.core.ops.logic import where
from sampan.core.tensor import Tensor, method

__all__ = ["assign"]


def fill_inplace(name: str, x: Tensor, value: Tensor) -> Tensor:
    """Give ``x`` the elements of ``value``, so that its old ones get a gradient of zero."""
    return write_inplace(name, x, where(True, value, x) if is_recorded(x) else value)


@method
def fill_(x: Tensor, value: Tensor | complex) -> Tensor:
    """Set every element of ``x`` to ``value``, and return it."""
    return fill_inplace("fill_", x, full_like(x, value))


@method
def zero_(x: Tensor) -> Tensor:
    """Set every element of ``x`` to zero, and return it."""
    return fill_inplace("zero_", x, zeros_like(x))


def assign(x: Any, output: Tensor | None = None) -> Tensor:
    """Return a copy of a tensor, an array, a list or a number, stored in ``output`` if given.

    Args:
        x: The values. Python's floats become float64.
        output: A tensor, which takes the shape and dtype of ``x`` too.

    >>> paddle.assign([1, 2]).tolist()
    [1, 2]
    """
    if is_data := not isinstance(x, Tensor):
        x = to_tensor(np.atleast_1d(x) if np.isscalar(x) else np.asarray(x))
    if output is None:
        return clone(x)
    require_tensors("assign", output=output)
    if (output._dims, output.dtype) == (x._dims, x.dtype) and output._has_memory():
        is_trained = output.is_leaf and is_recorded(output)
        return (
            copy_(output, x) if is_data or is_trained else write_inplace("assign", output, clone(x))
        )
    output.data = copy = clone(x)
    if not (output.is_leaf and is_recorded(output)):
        output._use_history_of(copy)
    return output
