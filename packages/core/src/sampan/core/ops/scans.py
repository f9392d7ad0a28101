"""Running extremes, sums of exponentials, and integrals along an axis."""

from __future__ import annotations

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import as_axis
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, DTypeLike
from sampan.core.inference import FLOATING, REAL, Spec, elementwise, require_kind
from sampan.core.ops._ufuncs import running
from sampan.core.ops.elementary import exp, log
from sampan.core.ops.gathering import take_along_axis
from sampan.core.ops.logic import where
from sampan.core.ops.products import cumsum
from sampan.core.ops.rearranging import diff, flip
from sampan.core.ops.searching import Found, as_index_dtype
from sampan.core.ops.slicing import slice

__all__ = ["cummax", "cummin", "cumulative_trapezoid", "logcumsumexp", "trapezoid"]

_END = 2**62


def _lines(name: str, x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    position = 0 if axis is None else as_axis(name, axis, x.ndim)
    return x.flatten() if axis is None or x.ndim == 0 else x, position


def _infer_records(x: Spec, axis: int, largest: bool) -> Spec:
    require_kind(REAL, x=x)
    return Spec(x.shape, DType.INT64)


@op(infer=_infer_records, constants=["x"])
def _records(xp: Xp, x: Array, axis: int, largest: bool) -> Array:
    """Return the index of the extreme so far: the last of equals, and the first NaN."""
    lines = xp.moveaxis(x, axis, -1)
    best, is_nan = running(xp, "maximum" if largest else "minimum", lines), lines != lines
    is_record = (lines == best) | (is_nan & (is_nan.cumsum(-1) == 1))
    return xp.moveaxis(running(xp, "maximum", is_record * xp.arange(lines.shape[-1])), -1, axis)


def _running(name: str, x: Tensor, axis: int | None, dtype: DTypeLike) -> Found:
    lines, axis = _lines(name, x, axis)
    indices = _records(lines, axis, name == "cummax")
    return Found(take_along_axis(lines, indices, axis), indices.astype(as_index_dtype(name, dtype)))


@method
def cummax(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> Found:
    """Return the largest element so far, and its index. Without ``axis``, ``x`` is flattened."""
    return _running("cummax", x, axis, dtype)


@method
def cummin(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> Found:
    """Return the least element so far, and its index. Without ``axis``, ``x`` is flattened."""
    return _running("cummin", x, axis, dtype)


@op(infer=elementwise(FLOATING))
def _logcumsumexp(xp: Xp, x: Array, axis: int) -> Array:
    return running(xp, "logaddexp", x, axis)


@_logcumsumexp.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor, axis: int) -> Tensor:
    def part(weights: Tensor) -> Tensor:
        # Each sign is summed from the far end in logarithms, where nothing overflows.
        is_used = weights > 0
        terms = where(is_used, log(where(is_used, weights, 1)) - out, -1e30)
        return exp(x + flip(_logcumsumexp(flip(terms, axis), axis), axis))

    return part(grad) - part(-grad)


@method
def logcumsumexp(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return ``log(cumsum(exp(x)))`` without overflow."""
    return _logcumsumexp(*_lines("logcumsumexp", x if dtype is None else x.astype(dtype), axis))


def _trapezoids(name: str, y: Tensor, x: Tensor | None, dx: float | None, axis: int) -> Tensor:
    if x is not None and dx is not None:
        raise ValueError(f"{name}: give x or dx, but not both.")
    axis = as_axis(name, axis, y.ndim)
    heights = (slice(y, [axis], [1], [_END]) + slice(y, [axis], [0], [-1])) / 2
    if x is None:
        return heights if dx is None else heights * dx
    spots = x.reshape([-1] + [1] * (y.ndim - 1 - axis)) if x.ndim == 1 else x
    return heights * diff(spots, 1, axis - y.ndim)


@method
def trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Integrate the samples ``y``, which lie at ``x`` or else ``dx`` apart."""
    return _trapezoids("trapezoid", y, x, dx, axis).sum(axis)


@method
def cumulative_trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Return the `trapezoid` integral up to each sample after the first."""
    return cumsum(_trapezoids("cumulative_trapezoid", y, x, dx, axis), axis)
