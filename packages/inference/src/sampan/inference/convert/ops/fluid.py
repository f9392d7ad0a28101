"""Ops of Paddle 1.8 that later releases replaced or write in other ops."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.sizes import known_size, size_of
from sampan.inference.convert.schema import (
    DTYPE,
    FLOAT32,
    INT64,
    Attr,
    Input,
    Output,
    import_op,
    imports,
)

import_op("legacy_diag", ops.diag, legacy="diag", inputs=[Input("x", legacy="Diagonal")])
import_op("legacy_isfinite", lambda x: x.isfinite().all(), legacy="isfinite", inputs=["x"])
import_op("legacy_isinf", lambda x: x.isinf().any(), legacy="isinf", inputs=["x"])
import_op("legacy_isnan", lambda x: x.isnan().any(), legacy="isnan", inputs=["x"])
import_op(
    "soft_relu",
    lambda x, most: x.clip(-most, most).exp().log1p(),
    inputs=["x"],
    attrs=[Attr("threshold", FLOAT32, 40.0)],
)
import_op(
    "clip_by_norm",
    lambda x, most: x * (most / x.square().sum().sqrt().clip(most)),
    inputs=["x"],
    attrs=[Attr("max_norm", FLOAT32)],
)
import_op(
    "pad_constant_like",
    lambda x, y, value: pad_axes(
        y, [(0, size_of(x, at) - size_of(y, at)) for at in range(x.ndim)], value=value
    ),
    inputs=["x", "y"],
    attrs=[Attr("pad_value", FLOAT32, 0.0)],
)


@imports(
    "unique_with_counts",
    inputs=["x"],
    attrs=[Attr("dtype", DTYPE)],
    outputs=["Out", "Index", "Count"],
)
def unique_in_order(x: Tensor, dtype: str) -> tuple[Tensor, Tensor, Tensor]:
    """Return the distinct elements in the order of their first places, the inverse, and counts."""
    values, firsts, inverse, counts = ops.unique(x, True, True, True)
    order = ops.argsort(firsts)
    return values[order], ops.argsort(order)[inverse].astype(dtype), counts[order].astype(dtype)


@imports(
    "smooth_l1_loss",
    inputs=[
        "x",
        "y",
        Input("inside", legacy="InsideWeight"),
        Input("outside", legacy="OutsideWeight"),
    ],
    attrs=[Attr("sigma", FLOAT32, 1.0)],
    outputs=["Out", Output("Diff", intermediate=True)],
)
def _import_smooth_l1_loss(x: Tensor, y: Tensor, inside: Any, outside: Any, sigma: float) -> Tensor:
    gap, knee = (x - y if inside is None else (x - y) * inside).abs(), sigma**-2
    each = ops.where(gap < knee, gap * gap / (2 * knee), gap - knee / 2)
    return (each if outside is None else each * outside).flatten(1).sum(1, keepdim=True)


@imports(
    "add_position_encoding",
    inputs=["x"],
    attrs=[Attr("alpha", FLOAT32, 1.0), Attr("beta", FLOAT32, 1.0)],
)
def _import_add_position_encoding(x: Tensor, alpha: float, beta: float) -> Tensor:
    if x.ndim != 3:
        raise ValueError("a position encoding over a LoD is not offered.")
    half = known_size("add_position_encoding", x, 2) // 2
    periods = 10000.0 ** (ops.arange(half).astype("float64") / max(half - 1, 1) + (half == 1))
    angles = ops.arange(size_of(x, 1)).unsqueeze(1) / periods
    return x * alpha + ops.concat([angles.sin(), angles.cos()], 1).astype(x.dtype) * beta


@imports("space_to_depth", inputs=["x"], attrs=[Attr("blocksize", INT64)])
def _import_space_to_depth(x: Tensor, block: int) -> Tensor:
    """This is Darknet's reorg layer, which reads its input as if it had the result's layout."""
    _, channels, height, width = (size_of(x, axis) for axis in range(4))
    parts = x.reshape([-1, block, block, channels // block**2, height, width])
    shape = [-1, channels * block**2, height // block, width // block]
    return parts.transpose([0, 3, 4, 1, 5, 2]).reshape(shape)
