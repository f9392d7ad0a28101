"""Tensors with one value everywhere."""

from __future__ import annotations

import cmath
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntsLike, as_element, as_shape, require_tensors
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, DTypeLike, as_dtype, dtype_or_default
from sampan.core.inference import Spec, dims_match, product

__all__ = ["empty", "empty_like", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like"]


def _infer_full(shape: Sequence[int], value: complex, dtype: DType) -> Spec:
    with np.errstate(over="ignore"):
        if cmath.isfinite(value) and not np.isfinite(dtype.numpy.type(value)):
            raise ValueError(f"fill_value is {value}, which is out of range for {dtype.label}.")
    return Spec(shape, dtype)


@op(infer=_infer_full)
def _full(xp: Xp, shape: tuple[int, ...], value: complex, dtype: DType) -> Array:
    return xp.full(shape, value, dtype.numpy)


@op(infer=lambda like, value, dtype: _infer_full(like.shape, value, dtype), constants=["like"])
def _full_like(xp: Xp, like: Array, value: complex, dtype: DType) -> Array:
    return xp.full(like.shape, value, dtype.numpy)


def _infer_full_from(like: Spec, value: Spec, dtype: DType) -> Spec:
    if not dims_match(product(value.shape), 1):
        raise ValueError(f"fill_value has shape {value.shape}, but must hold one element.")
    return Spec(like.shape, dtype)


@op(infer=_infer_full_from, constants=["like", "value"])
def _full_from(xp: Xp, like: Array, value: Array, dtype: DType) -> Array:
    number = as_element("full_from", "fill_value", value.item(), dtype)
    return xp.full(_infer_full(like.shape, number, dtype).shape, number, dtype.numpy)


def _fill_value(op_name: str, value: Any, dtype: DType) -> complex:
    if isinstance(value, str):
        value = int(value) if value.lstrip("-").isdecimal() else float(value)
    return as_element(op_name, "fill_value", value, dtype)


def full(
    shape: IntsLike,
    fill_value: Tensor | complex | str,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return a tensor with ``fill_value`` everywhere.

    The dtype is the default floating-point one, even for an integer, unless the value is a Python
    bool or complex number.
    """
    if dtype is None and isinstance(fill_value, (bool, complex)):
        dtype = type(fill_value)
    sizes, wanted = as_shape("full", shape), dtype_or_default(dtype)
    if isinstance(fill_value, Tensor):
        return _full_from(_full(sizes, 0, DType.BOOL), fill_value, wanted)
    return _full(sizes, _fill_value("full", fill_value, wanted), wanted)


def zeros(shape: IntsLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of zeros."""
    return _full(as_shape("zeros", shape), 0, dtype_or_default(dtype))


def ones(shape: IntsLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of ones."""
    return _full(as_shape("ones", shape), 1, dtype_or_default(dtype))


def empty(shape: IntsLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor whose elements are unspecified."""
    return _full(as_shape("empty", shape), 0, dtype_or_default(dtype))


def dtype_like(op_name: str, x: Tensor, dtype: DTypeLike | None) -> DType:
    """Return ``dtype``, or that of ``x`` if it is None."""
    if not isinstance(x, Tensor):
        require_tensors(op_name, x=x)
    return x.dtype if dtype is None else as_dtype(dtype)


def full_like(
    x: Tensor,
    fill_value: Tensor | complex | str,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return a tensor shaped like ``x`` with ``fill_value`` everywhere."""
    wanted = dtype_like("full_like", x, dtype)
    if isinstance(fill_value, Tensor):
        return _full_from(x, fill_value, wanted)
    return _full_like(x, _fill_value("full_like", fill_value, wanted), wanted)


def zeros_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of zeros shaped like ``x``."""
    return _full_like(x, 0, dtype_like("zeros_like", x, dtype))


def ones_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of ones shaped like ``x``."""
    return _full_like(x, 1, dtype_like("ones_like", x, dtype))


def empty_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor shaped like ``x`` whose elements are unspecified."""
    return _full_like(x, 0, dtype_like("empty_like", x, dtype))


@method
def new_full(
    x: Tensor, size: IntsLike, fill_value: Tensor | complex, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return a tensor with ``fill_value`` everywhere, by default in the dtype of ``x``."""
    return full(size, fill_value, dtype_like("new_full", x, dtype))


@method
def new_zeros(x: Tensor, size: IntsLike, *sizes: int, dtype: DTypeLike | None = None) -> Tensor:
    """Return a tensor of zeros, by default in the dtype of ``x``."""
    return x.new_full((size, *sizes) if sizes else size, 0, dtype=dtype)


@method
def new_ones(x: Tensor, size: IntsLike, *sizes: int, dtype: DTypeLike | None = None) -> Tensor:
    """Return a tensor of ones, by default in the dtype of ``x``."""
    return x.new_full((size, *sizes) if sizes else size, 1, dtype=dtype)


method(new_zeros, "new_empty")
