"""Turns what users feed into tensors, and results into what they fetch."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sampan.core import DenseTensor, Tensor, to_tensor
from sampan.core.dispatch.shape_inference import shapes_match
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Variable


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
    if variable.need_check_feed and not shapes_match(tensor._shape, shape := value.spec.shape):
        # Labels often come as a vector for a column.
        if not (shapes_match([*tensor._shape, 1], shape) and shape[-1] == 1):
            raise ValueError(
                f"The variable {variable.name} has shape {shape}, but was fed shape {tensor.shape}."
            )
        tensor = tensor.unsqueeze(-1)
    if variable.need_check_feed and tensor.dtype is not value.spec.dtype:
        raise ValueError(
            f"The variable {variable.name} has dtype {value.spec.dtype.label}, but was fed dtype "
            f"{tensor.dtype.label}. Convert the data with astype."
        )
    yield value, tensor
    if value.lod:
        yield from zip(value.lod, fed_offsets(variable.name, len(value.lod), fed), strict=True)


def fed_offsets(name: str, levels: int, fed: Any) -> list[Tensor]:
    """Return the offsets at each level. Empty ones stand for none, and fail where they are read."""
    lod = fed.lod() if isinstance(fed, DenseTensor) else []
    if lod and len(lod) != levels:
        raise ValueError(
            f"The variable {name} has lod_level {levels}, but was fed {len(lod)} levels of LoD."
        )
    if lod and not fed.has_valid_recursive_sequence_lengths():
        raise ValueError(
            f"The variable {name} was fed shape {fed.shape()}, but the lengths of its sequences "
            f"add up to {lod[-1][-1]} rows."
        )
    return [to_tensor(np.array(level, np.int64)) for level in lod or [[]] * levels]


def fetched_values(value: Value) -> list[Value]:
    """Return what a run must compute in order to fetch ``value``."""
    return [value, *value.lod]


def fetch_result(value: Value, tensors: Iterator[Tensor], return_numpy: bool) -> Any:
    """Take the tensors of `fetched_values` from ``tensors``, and return what the user gets."""
    tensor = next(tensors)
    lod = [next(tensors) for _ in value.lod] if value.lod else ()
    if return_numpy:
        return tensor.numpy()
    dense = DenseTensor(tensor)
    if lod:
        # Offsets are inherited whenever the number of rows is unknown, and so may no longer fit.
        with contextlib.suppress(ValueError):
            dense.set_lod([level.tolist() for level in lod])
    return dense


def without_offsets(fetched: Sequence[Value]) -> list[Value]:
    """Return the Values whose `fetched_values` are ``fetched``, end to end."""
    values, at = [], 0
    while at < len(fetched):
        values.append(fetched[at])
        at += 1 + len(fetched[at].lod)
    return values
