"""Resizing and grid sampling."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from sampan.core import DType, Tensor, ops
from sampan.core.ops.indexing import take_at
from sampan.core.ops.sizes import size_of
from sampan.inference.onnx.emit import emit, scalar, vector
from sampan.inference.onnx.exporter import (
    exporter,
    exports,
    literal,
)
from sampan.inference.onnx.sizes import (
    along,
    are_fixed,
    as_tensor,
    count_up,
    sizes_of,
)

_MODES = {"corners": "align_corners", "centers": "half_pixel", "origin": "asymmetric"}
_SLOPE = -0.75


def _scaled(size: Any, scale: float) -> Any:
    if are_fixed(size):
        return int(np.float32(size) * np.float32(scale))
    return (size.astype("float32") * scale).astype("int64")


def _resizes_alike(x: Tensor, new: list[Any], scales: Any, mode: str, alignment: str) -> bool:
    """Return whether Resize, which runtimes offer in part and round their own way, is exact."""
    old = sizes_of(x)[2:]
    if mode == "nearest":
        # Otherwise a position that falls on a boundary may be rounded to either side.
        factors = scales or (list(map(operator.truediv, new, old)) if are_fixed(*old, *new) else [])
        is_whole = bool(factors) and all(n in range(1, 33) for n in factors)
        return is_whole and alignment == "origin" and x.dtype.is_floating_point
    if mode == "cubic":
        # A result of one pixel has its own rule.
        is_wide = min(scales) >= 2 if scales else are_fixed(*new) and min(new) > 1
        return x.ndim == 4 and is_wide
    return True


def _resize_axis(x: Tensor, axis: int, count: Any, ratio: Tensor, mode: str, centers: bool) -> Any:
    steps = count_up(count).astype("float32")
    places = (steps + 0.5) * ratio - 0.5 if centers else steps * ratio
    below, last = places.floor(), size_of(x, axis) - 1
    terms = []
    for offset in (-1, 0, 1, 2) if mode == "cubic" else (0, 1):
        distance = (places - below - offset).abs()
        near = ((_SLOPE + 2) * distance - (_SLOPE + 3)) * distance * distance + 1
        far = _SLOPE * (((distance - 5) * distance + 8) * distance - 4)
        weights = 1 - distance if mode == "linear" else near if offset in (0, 1) else far
        taken = take_at(x, [(below.astype("int64") + offset).clip(0, last)], (axis,))
        terms.append(taken * along(weights.astype(x.dtype), axis, x.ndim))
    return functools.reduce(operator.add, terms)


@exports("interpolate")
def _interpolate(x: Tensor, sizes: Any, scales: Any, mode: str, alignment: str) -> Tensor:
    old, real = sizes_of(x)[2:], DType.FLOAT32
    new = list(map(scalar, sizes)) or [
        _scaled(n, scale) for n, scale in zip(old, scales, strict=True)
    ]
    is_plain = not (sizes and scales) and x.dtype is not DType.FLOAT64
    if is_plain and _resizes_alike(x, new, scales, mode, alignment):
        return _resize(x, new, scales, mode, alignment)
    keeps_size = ops.equal(vector(old), vector(new)).all()
    for axis, (size, count) in enumerate(zip(old, new, strict=True), 2):
        before, after = as_tensor(size, real), as_tensor(count, real)
        ratio = (before - 1) / (after - 1).clip(min=1) if alignment == "corners" else before / after
        if scales and alignment != "corners":
            ratio = ops.where(keeps_size, ratio, 1 / literal(scales[axis - 2], real))
        if alignment == "corners" or x.ndim == 4:
            ratio = ops.where(after == 1, 0.0, ratio)
        if mode != "nearest":
            x = _resize_axis(x, axis, count, ratio, mode, alignment == "centers")
            continue
        steps = count_up(count).astype(real)
        places = (steps + 0.5 * (alignment == "centers")) * ratio + 0.5 * (alignment == "corners")
        x = take_at(x, [places.astype("int64").clip(max=size - 1)], (axis,))
    return x


def _resize(x: Tensor, new: list[Any], scales: Any, mode: str, alignment: str) -> Tensor:
    is_image = x.ndim == 4 and alignment == "centers"
    unused = literal([], DType.FLOAT32) if exporter().opset < 13 else None
    if scales and alignment != "corners":
        target: list[Any] = [literal([1, 1, *scales], DType.FLOAT32)]
    else:
        target = [unused, [*sizes_of(x)[:2], *new]]
    return emit(
        "Resize",
        *(x, unused, *target),
        mode=mode,
        coordinate_transformation_mode="pytorch_half_pixel" if is_image else _MODES[alignment],
        nearest_mode="floor",
        cubic_coeff_a=_SLOPE,
    )


@exports("grid_sample")
def _grid_sample(x: Tensor, grid: Tensor, mode: str, padding: str, aligned: bool) -> Any:
    opset = exporter().opset
    if opset < (16 if x.ndim == 4 else 20) or x.dtype is DType.FLOAT64:
        return NotImplemented
    mode = mode.removeprefix("bi") if opset >= 20 else mode
    return emit("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=aligned)
