"""Ops of Paddle 1.8 that later releases replaced or write in other ops."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.shape import known_size, size_of
from sampan.inference.convert.schema import define, defines

define("legacy_diag=diag(x/Diagonal)", ops.diag)
define("legacy_isfinite=isfinite(x)", lambda x: x.isfinite().all())
define("legacy_isinf=isinf(x)", lambda x: x.isinf().any())
define("legacy_isnan=isnan(x)", lambda x: x.isnan().any())
define("soft_relu(x; threshold:f=40.0)", lambda x, most: x.clip(-most, most).exp().log1p())
define(
    "clip_by_norm(x; max_norm:f)", lambda x, most: x * (most / x.square().sum().sqrt().clip(most))
)
define(
    "pad_constant_like(x y; pad_value:f=0.0)",
    lambda x, y, value: pad_axes(
        y, [(0, size_of(x, at) - size_of(y, at)) for at in range(x.ndim)], value=value
    ),
)


@defines("unique_with_counts(x; dtype:t) Out Index Count")
def unique_as_met(x: Tensor, dtype: str) -> tuple[Tensor, Tensor, Tensor]:
    """Return the distinct elements in the order of their first places, the inverse, and counts."""
    values, firsts, inverse, counts = ops.unique(x, True, True, True)
    order = ops.argsort(firsts)
    return values[order], ops.argsort(order)[inverse].astype(dtype), counts[order].astype(dtype)


@defines(
    "smooth_l1_loss(x y inside/InsideWeight outside/OutsideWeight; sigma:f=1.0) Out Diff?",
)
def _smooth_l1(x: Tensor, y: Tensor, inside: Any, outside: Any, sigma: float) -> Tensor:
    gap, knee = (x - y if inside is None else (x - y) * inside).abs(), sigma**-2
    each = ops.where(gap < knee, gap * gap / (2 * knee), gap - knee / 2)
    return (each if outside is None else each * outside).flatten(1).sum(1, keepdim=True)


@defines("add_position_encoding(x; alpha:f=1.0 beta:f=1.0)")
def _add_position_encoding(x: Tensor, alpha: float, beta: float) -> Tensor:
    if x.ndim != 3:
        raise ValueError("a position encoding over a LoD cannot be translated.")
    half = known_size("add_position_encoding", x, 2) // 2
    periods = 10000.0 ** (ops.arange(half).astype("float64") / max(half - 1, 1) + (half == 1))
    angles = ops.arange(size_of(x, 1)).unsqueeze(1) / periods
    return x * alpha + ops.concat([angles.sin(), angles.cos()], 1).astype(x.dtype) * beta


@defines("space_to_depth(x; blocksize:l)")
def _space_to_depth(x: Tensor, block: int) -> Tensor:
    """This is Darknet's reorg layer, which reads its input as if it had the result's layout."""
    _, channels, height, width = (size_of(x, axis) for axis in range(4))
    parts = x.reshape([-1, block, block, channels // block**2, height, width])
    shape = [-1, channels * block**2, height // block, width // block]
    return parts.transpose([0, 3, 4, 1, 5, 2]).reshape(shape)
