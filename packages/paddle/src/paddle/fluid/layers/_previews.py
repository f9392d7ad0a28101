"""The functions of Paddle 2 that 1.8 has already, under its own parameters' names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.fluid._adapting import at_least_1d, layer, stored
from sampan.core import Tensor, ops
from sampan.core.arguments import IntsLike
from sampan.core.dtypes import DTypeLike, Kind
from sampan.nn import functional as F

__all__ = [
    "addcmul",
    "addmm",
    "allclose",
    "arange",
    "bmm",
    "clamp",
    "cross",
    "diag_embed",
    "dist",
    "dot",
    "elementwise_equal",
    "flip",
    "full",
    "full_like",
    "index_sample",
    "index_select",
    "kron",
    "log1p",
    "logsumexp",
    "meshgrid",
    "nonzero",
    "pixel_shuffle",
    "roll",
    "shard_index",
    "t",
    "temporal_shift",
    "trace",
    "unfold",
]

bmm, diag_embed, t = layer()(ops.bmm), layer()(ops.diag_embed), layer()(ops.t)
index_sample, shard_index = layer()(ops.index_sample), layer()(ops.shard_index)
pixel_shuffle, temporal_shift = layer()(F.pixel_shuffle), layer()(F.temporal_shift)
unfold = layer()(F.unfold)


@layer()
def log1p(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """Return ``log(1 + x)``."""
    return stored(ops.log1p(x), out)


@layer()
def logsumexp(
    x: Tensor,
    dim: IntsLike | None = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the logarithm of the sum of ``exp(x)`` along ``dim``."""
    return stored(at_least_1d(ops.logsumexp(x, dim, keepdim)), out)


@layer("clip")
def clamp(
    input: Tensor,
    min: Any = None,
    max: Any = None,
    output: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Limit the elements to a range."""
    return stored(ops.clip(input, min, max), output)


@layer()
def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    alpha: float = 1.0,
    beta: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return ``beta * input + alpha * x @ y``."""
    return ops.addmm(input, x, y, beta, alpha)


@layer()
def addcmul(
    input: Tensor,
    tensor1: Tensor,
    tensor2: Tensor,
    value: float = 1.0,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``input + value * tensor1 * tensor2``."""
    if not isinstance(value, float if input.dtype.kind is Kind.FLOATING else int):
        raise TypeError(f"addcmul: value is {value!r}, but input is {input.dtype.label}.")
    return stored(input + value * tensor1 * tensor2, out)


@layer("where_index")
def nonzero(input: Tensor, as_tuple: bool = False) -> Any:
    """Return a row of indices for each element that is not zero, or else their columns."""
    rows = ops.nonzero(input)
    return tuple(ops.split(rows, input.ndim, 1)) if as_tuple else rows


@layer()
def index_select(input: Tensor, index: Tensor, dim: int = 0) -> Tensor:
    """Take the slices at ``index`` along ``dim``."""
    return ops.index_select(input, index, dim)


@layer()
def dist(x: Tensor, y: Tensor, p: float = 2) -> Tensor:
    """Return the ``p``-norm of ``x - y``."""
    return at_least_1d(ops.dist(x, y, p))


@layer()
def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the inner products along the last axis, which stays."""
    return ops.dot(x, y).unsqueeze(-1)


@layer()
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """Return the cross products along ``dim``, by default the first axis of size 3."""
    return ops.cross(input, other) if dim is None else ops.cross(input, other, dim)


@layer()
def meshgrid(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """Return each vector repeated along the others' axes."""
    return list(ops.meshgrid(*input))


@layer()
def allclose(
    input: Tensor,
    other: Tensor,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return whether all the elements are close."""
    return at_least_1d(ops.allclose(input, other, rtol, atol, equal_nan))


@layer("equal")
def elementwise_equal(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return ``x == y``."""
    return ops.equal(x, y)


@layer()
def flip(input: Tensor, dims: IntsLike, name: str | None = None) -> Tensor:
    """Reverse the order along ``dims``."""
    return ops.flip(input, dims)


@layer()
def roll(input: Tensor, shifts: IntsLike, dims: IntsLike | None = None) -> Tensor:
    """Move the elements along ``dims``, and bring round those that leave."""
    return ops.roll(input, shifts, dims)


@layer()
def kron(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """Return the Kronecker product."""
    return stored(ops.kron(x, y), out)


@layer()
def trace(
    input: Tensor,
    offset: int = 0,
    dim1: int = 0,
    dim2: int = 1,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the sums along a diagonal."""
    return stored(at_least_1d(ops.trace(input, offset, dim1, dim2)), out)


@layer("range")
def arange(
    start: Any, end: Any, step: Any = 1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the numbers from ``start`` up to ``end``, by default as float32."""
    return ops.arange(start, end, step, dtype or "float32")


def made(result: Tensor, out: Tensor | None, stop_gradient: bool) -> Tensor:
    """Return a new tensor as ``out`` and ``stop_gradient`` ask."""
    result.stop_gradient = stop_gradient
    return stored(result, out)


@layer("fill_constant")
def full(
    shape: IntsLike,
    fill_value: Any,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return one value in every element, by default as float32. ``device`` is a hint."""
    return made(ops.full(shape, fill_value, dtype or "float32"), out, stop_gradient)


@layer("fill_any_like")
def full_like(
    input: Tensor,
    fill_value: Any,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Tensor:
    """Do `full` in the shape of ``input``."""
    return made(ops.full_like(input, fill_value, dtype or "float32"), out, stop_gradient)
