"""Special functions, complex numbers, scans and statistics."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.shape import size_of
from sampan.inference.convert.exporter import SPELLINGS, emit, spells
from sampan.inference.convert.exports._loops import with_control_flow
from sampan.inference.convert.exports._sizes import fixed, sizes_of
from sampan.static.control_flow import while_loop


def _binary(name: str, x: Tensor, y: Tensor, **attributes: Any) -> Any:
    """Add an op of Paddle's that does not broadcast in every release."""
    x, y = ops.broadcast_tensors([x, y])
    return emit(name, x=x, y=y, **attributes)


for _name in ("erfinv", "lgamma"):
    SPELLINGS[_name] = lambda x, name=_name: emit(name, x=x)
for _name in ("bitwise_left_shift", "bitwise_right_shift"):
    SPELLINGS[_name] = lambda x, y, flag, name=_name: _binary(name, x, y, is_arithmetic=bool(flag))

SPELLINGS |= {
    "angle": lambda x: emit("angle", x=x),
    "imag": lambda x: emit("imag", x=x) if x.dtype.is_complex else ops.zeros_like(x),
    "complex": lambda real, imag: emit("complex", real=real, imag=imag),
    "bessel": lambda x, order, scaled: emit(f"i{order}{'e' * scaled}", x=x),
    "polygamma": lambda x, n: (
        emit("polygamma", x=x, n=n) if fixed([n])[0] else emit("digamma", x=x)
    ),
    "nextafter": lambda x, y: _binary("nextafter", x, y),
    "copysign": lambda x, y: _binary("copysign", x, y),
    "signbit": lambda x: (
        ops.copysign(ops.ones_like(x), x) < 0 if x.dtype.is_floating_point else x < 0
    ),
    "incomplete_gamma": lambda x, y, lower: (
        (1 - _binary("gammaincc", x.astype("float64"), y.astype("float64"))).astype(x.dtype)
        if lower
        else _binary("gammaincc", x, y)
    ),
    "logcumsumexp": lambda x, axis: emit("logcumsumexp", x=x, axis=axis),
    "records": lambda x, axis, largest: emit("cummax" if largest else "cummin", x=x, axis=axis)[1],
    "commonest": lambda x: emit("mode", x=x, keepdim=True)[1],
    "standard_gamma": lambda key, x: emit("standard_gamma", x=x),
    # A loaded model runs on one device.
    "move": lambda x, device: x,
}


@spells("binomial")
def _binomial(key: Any, count: Tensor, prob: Tensor) -> Any:
    count, prob = ops.broadcast_tensors([count.astype("float64"), prob.astype("float64")])
    return emit("binomial", count=count, prob=prob)


@spells("hypot")
def _hypot(x: Tensor, y: Tensor) -> Tensor:
    large = ops.maximum(x.abs(), y.abs())
    unit = ops.where(large > 0, large, 1.0)
    length = large * ((x / unit).square() + (y / unit).square()).sqrt()
    return ops.where(x.isinf() | y.isinf(), math.inf, length)


@spells("exponent")
def _exponent(x: Tensor) -> Tensor:
    is_ordinary = x.isfinite() & (x.abs() > 0)
    size = ops.where(is_ordinary, x.abs().astype("float64"), 0.5)
    # The logarithm is rounded, so near a power of two it may be off by one.
    power = size.log2().round().clip(max=1023)
    return (power + (size >= 2.0**power).astype("float64")).astype(x.dtype)


@spells("gcd")
@with_control_flow
def _gcd(x: Tensor, y: Tensor) -> Any:
    def step(a: Tensor, b: Tensor) -> list[Tensor]:
        return [ops.where(b > 0, b, a), a % b.clip(1)]

    pair = ops.broadcast_tensors([x.astype("int64").abs(), y.astype("int64").abs()])
    return while_loop(lambda _, b: (b > 0).any(), step, list(pair))[0].astype(x.dtype)


@spells("median")
def _median(x: Tensor, axis: int) -> Tensor:
    size = size_of(x, axis)
    middle = (ops.arange(-1, 1) + size) // 2
    order = take_at(ops.argsort(x, axis), [middle], (axis,))
    if not x.dtype.is_floating_point:
        return order
    first = x.isnan().astype("int32").argmax(axis, True)
    return ops.where(x.isnan().any(axis, True), first, order)


@spells("bincount")
def _bincount(x: Tensor, weights: Tensor | None, minlength: Any) -> Any:
    return emit("bincount", x=x.astype("int64"), weights=weights, minlength=fixed([minlength])[0])


@spells("isin")
def _isin(x: Tensor, among: Tensor) -> Tensor:
    x, among = (each.astype("int32") if each.dtype is DType.BOOL else each for each in (x, among))
    ordered = ops.sort(among.flatten())
    ordered = ordered[~ordered.isnan()] if ordered.dtype.is_floating_point else ordered
    bounds = [ops.searchsorted(ordered, x.flatten(), right=side) for side in (False, True)]
    return (bounds[0] < bounds[1]).reshape(sizes_of(x))


@spells("reduce_at")
def _reduce_at(x: Tensor, indices: Sequence[Tensor], value: Tensor, ufunc: str) -> Any:
    places = take_at(ops.arange(ops.numel(x)).reshape(sizes_of(x)), indices, tuple(range(x.ndim)))
    return emit(
        "put_along_axis",
        arr=x.flatten(),
        indices=places.flatten(),
        values=value.expand(sizes_of(places)).flatten(),
        axis=0,
        reduce={"multiply": "mul", "maximum": "amax", "minimum": "amin"}[ufunc],
    ).reshape(sizes_of(x))


@spells("diagonal_grad")
def _on_diagonal(part: Tensor, like: Tensor, *where: int) -> Tensor:
    places = ops.diagonal(ops.arange(ops.numel(like)).reshape(sizes_of(like)), *where)
    blank = ops.zeros([ops.numel(like)], part.dtype)
    return put_at(blank, [places], part, (0,)).reshape(sizes_of(like))
