"""Tensors made from a shape and a rule for their values."""

from __future__ import annotations

from sampan.core._tensor import Tensor
from sampan.core.arguments import IntsLike, as_number, as_shape
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, DTypeLike, as_dtype, dtype_or_default
from sampan.core.inference import Spec

__all__ = ["full", "full_like", "ones", "ones_like", "zeros", "zeros_like"]


@op(infer=lambda shape, value, dtype: Spec(shape, dtype))
def _full(xp: Xp, shape: tuple[int, ...], value: complex, dtype: DType) -> Array:
    return xp.full(shape, value, dtype.numpy)


@op(infer=lambda like, value, dtype: Spec(like.shape, dtype), constants=["like"])
def _full_like(xp: Xp, like: Array, value: complex, dtype: DType) -> Array:
    return xp.full(like.shape, value, dtype.numpy)


def full(
    shape: IntsLike, fill_value: complex, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return a tensor with ``fill_value`` everywhere."""
    value = as_number("full", "fill_value", fill_value)
    return _full(as_shape("full", shape), value, dtype_or_default(dtype))


def zeros(shape: IntsLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of zeros."""
    return _full(as_shape("zeros", shape), 0, dtype_or_default(dtype))


def ones(shape: IntsLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of ones."""
    return _full(as_shape("ones", shape), 1, dtype_or_default(dtype))


def full_like(
    x: Tensor, fill_value: complex, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return a tensor shaped like ``x`` with ``fill_value`` everywhere."""
    value = as_number("full_like", "fill_value", fill_value)
    return _full_like(x, value, x.dtype if dtype is None else as_dtype(dtype))


def zeros_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of zeros shaped like ``x``."""
    return full_like(x, 0, dtype)


def ones_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of ones shaped like ``x``."""
    return full_like(x, 1, dtype)
