"""Turns what users feed into tensors, and results into what they fetch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from sampan.core import DenseTensor, Tensor, to_tensor
from sampan.core.inference import shapes_match
from sampan.static._variable import Variable
from sampan.static.graph import Value


def fed_tensors(variable: Variable, value: Value, fed: Any) -> Iterator[tuple[Value, Tensor]]:
    """Yield the tensors that ``fed`` supplies for ``value``, which ``variable`` declared."""
    if isinstance(fed, DenseTensor):
        tensor = fed._tensor
    elif isinstance(fed, Tensor):
        tensor = fed
    else:
        tensor = to_tensor(fed, None if isinstance(fed, np.ndarray) else value.spec.dtype)
        if tensor.ndim == 0 and value.spec.shape == [1]:
            tensor = tensor.reshape([1])
    if variable.need_check_feed and not shapes_match(tensor._shape, value.spec.shape):
        raise ValueError(
            f"The variable {variable.name} has shape {value.spec.shape}, but was fed shape "
            f"{tensor.shape}."
        )
    if variable.need_check_feed and tensor.dtype is not value.spec.dtype:
        raise ValueError(
            f"The variable {variable.name} has dtype {value.spec.dtype.label}, but was fed dtype "
            f"{tensor.dtype.label}. Convert the data with astype."
        )
    yield value, tensor


def fetched_values(value: Value) -> list[Value]:
    """Return what a run must compute in order to fetch ``value``."""
    return [value]


def fetch_result(value: Value, tensors: Iterator[Tensor], return_numpy: bool) -> Any:
    """Take the tensors of `fetched_values` from ``tensors``, and return what the user gets."""
    tensor = next(tensors)
    return tensor.numpy() if return_numpy else DenseTensor(tensor)
