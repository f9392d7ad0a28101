"""Runs an op's portable body on the array library of its inputs' device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampan.core._tensor import Tensor, from_array
from sampan.core.dtypes import DType, finfo
from sampan.core.inference import Spec, shapes_match


def operand_array(tensor: Tensor, is_mutated: bool) -> Any:
    """Return the array that a body sees. It computes on half precision in float32."""
    array = tensor._array()
    if is_mutated:
        return array
    if tensor.dtype.is_half:
        return array.astype(np.float32)
    array.flags.writeable = False
    return array


def run(body: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Call ``body``, for which overflow and NaN are results and not warnings."""
    with np.errstate(all="ignore"):
        return body(np, *arguments)


def result_tensor(array: Any, spec: Spec) -> Tensor:
    """Copy what a body returned, which may be a view of an input, into the inferred dtype."""
    array = np.asarray(array)
    if not shapes_match(array.shape, spec.shape):
        raise ValueError(
            f"the body returned shape {list(array.shape)}, but inference gave {spec.shape}."
        )
    if array.dtype == spec.dtype.numpy:
        return from_array(array, spec.dtype)
    with np.errstate(all="ignore"):
        return from_array(array, spec.dtype)


def constant(number: complex, dtype: DType) -> Tensor:
    """Return a Python number as a 0-D tensor of ``dtype``."""
    if dtype.is_half and number and not finfo(dtype).tiny <= abs(number) <= finfo(dtype).max:
        dtype = DType.FLOAT32  # Bodies compute in float32, where the number is not yet 0 or inf.
    with np.errstate(all="ignore"):
        return from_array(np.array(number, dtype.numpy), dtype)
