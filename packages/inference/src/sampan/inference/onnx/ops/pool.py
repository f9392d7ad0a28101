"""Pooling: ONNX's ops where they place and count the windows alike, and else gathers."""

from __future__ import annotations

import math
import operator
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.nn.pool import Windows
from sampan.core.ops.shape import broadcast_like, squeeze_op
from sampan.core.ops.sizes import positions, size_of
from sampan.inference.onnx.emit import emit, scalar
from sampan.inference.onnx.exporter import (
    export_op,
    exports,
    literal,
    result_spec,
)
from sampan.inference.onnx.ops.conv import as_pads, padding_of
from sampan.inference.onnx.sizes import (
    along,
    are_fixed,
    as_tensor,
    count_up,
    expand_to,
    larger,
    reshape_to,
    sizes_of,
    smaller,
)


def _standard(x: Tensor, windows: Windows, counts_padding: bool) -> dict[str, Any] | None:
    """Return the attributes of ONNX's pooling op, or None if it has no such windows."""
    sizes, counts = sizes_of(x)[2:], result_spec().shape[2:]
    if windows.adaptive:
        if not are_fixed(*sizes, *counts) or 0 in counts or any(map(operator.mod, sizes, counts)):
            return None
        spans = list(map(operator.floordiv, sizes, counts))
        return {"kernel_shape": spans, "strides": spans}
    if not are_fixed(*windows.size, *windows.stride):
        return None
    pairs = padding_of(sizes, windows.size, windows.stride, windows.padding)
    if not are_fixed(*as_pads(pairs)):
        return None
    ceil_mode = windows.ceil_mode
    if are_fixed(*sizes):
        rows = zip(pairs, sizes, counts, windows.size, windows.stride, strict=True)
        ends = [(a, b, (count - 1) * step + span - n - a) for (a, b), n, count, span, step in rows]
        pairs, ceil_mode = [(a, max(b, needed)) for a, b, needed in ends], False
    for (before, after), span, step in zip(pairs, windows.size, windows.stride, strict=True):
        # ONNX has no window that holds only padding.
        if max(before, after + (step - 1) * ceil_mode) >= span:
            return None
    # At the end of an axis, Paddle counts as much padding as there is at its start.
    counts_padding = counts_padding and any(before for before, _ in pairs)
    if counts_padding and (ceil_mode or any(after > before for before, after in pairs)):
        return None
    settings = {"kernel_shape": windows.size, "strides": windows.stride, "pads": as_pads(pairs)}
    return (
        settings | {"ceil_mode": ceil_mode} | ({"count_include_pad": 1} if counts_padding else {})
    )


def _is_global(windows: Windows) -> bool:
    return windows.adaptive and all(size == 1 for size in windows.size)


def _taps(x: Tensor, axis: int, windows: Windows) -> tuple[Tensor, Tensor, Tensor]:
    """Return each window's positions along an axis, which are inside, and its padded length."""
    size, at = size_of(x, axis), axis - 2
    span = scalar(windows.size[at])
    if windows.adaptive:
        count = ops.where(as_tensor(span) < 0, as_tensor(size), span)
        numbers = count_up(count)
        count = count.clip(min=1)
        begin, end = numbers * size // count, ((numbers + 1) * size + count - 1) // count
        span = ops.concat([end - begin, literal([1])]).max()
    else:
        step, padding = (
            scalar(windows.stride[at]),
            windows.padding and windows.padding[2 * at :][:2],
        )
        ((before, after),) = padding_of([size], [span], [step], padding)
        room = size + before + after - span
        count = larger((room + step - 1) // step + 1, 0)
        count = count if windows.ceil_mode else larger(room // step + 1, smaller(count, 1))
        begin = count_up(count) * step - before
        end = (begin + span).clip(max=size + before)
    taps = begin.unsqueeze(1) + count_up(span)
    is_inside = (taps >= 0) & (taps < end.clip(max=size).unsqueeze(1))
    return taps.clip(0, size - 1), is_inside, end - begin


def _gathered(x: Tensor, axis: int, taps: Tensor, is_inside: Tensor, fill: float) -> Tensor:
    """Return ``x`` with an axis for the windows, and after it one for their elements."""
    return ops.where(along(is_inside, axis, x.ndim + 1), take_at(x, [taps], (axis,)), fill)


@exports("max_pool")
def _max_pool(x: Tensor, *geometry: Any) -> Tensor:
    if _is_global(windows := Windows(*geometry)):
        return emit("GlobalMaxPool", x)
    if settings := _standard(x, windows, False):
        return emit("MaxPool", x, **settings)
    for axis in range(2, x.ndim):
        x = _gathered(x, axis, *_taps(x, axis, windows)[:2], -math.inf).max(axis + 1)
    return x


@exports("avg_pool")
def _avg_pool(x: Tensor, *attributes: Any) -> Tensor:
    windows, (exclusive, divisor) = Windows(*attributes[:5]), attributes[5:]
    if not divisor and _is_global(windows):
        return emit("GlobalAveragePool", x)
    if not divisor and (settings := _standard(x, windows, not exclusive)):
        return emit("AveragePool", x, **settings)
    for axis in range(2, x.ndim):
        taps, is_inside, lengths = _taps(x, axis, windows)
        x = _gathered(x, axis, taps, is_inside, 0.0).sum(axis + 1)
        if not divisor:
            counts = (is_inside.sum(1) if exclusive else lengths).clip(min=1)
            x = x / along(counts.astype(x.dtype), axis, x.ndim)
    return x / as_tensor(divisor, x.dtype) if divisor else x


@exports("argmax_pool")
def _argmax_pool(x: Tensor, *geometry: Any) -> Tensor:
    sizes = sizes_of(x)[2:]
    places = broadcast_like(reshape_to(count_up(math.prod(sizes)), sizes), x)
    for axis in reversed(range(2, x.ndim)):
        taps, is_inside, _ = _taps(x, axis, Windows(*geometry))
        values = _gathered(x, axis, taps, is_inside, -math.inf)
        best = values.argmax(axis + 1, keepdim=True)
        x, places = (
            squeeze_op(ops.take_along_axis(each, best, axis + 1, False), (axis + 1,))
            for each in (values, _gathered(places, axis, taps, is_inside.any(1, True), -1))
        )
    return places


def _lines(x: Tensor) -> Tensor:
    """Return each channel as a line that ends in a zero, which the index -1 stands for."""
    lines = x.flatten(2)
    return ops.concat([lines, expand_to(literal(0, x.dtype), [*sizes_of(x)[:2], 1])], 2)


def _key(indices: Tensor) -> list[Tensor]:
    return [positions(indices, 0), positions(indices, 1), indices]


export_op("pick_pooled", lambda x, indices: take_at(_lines(x), _key(indices), (0, 1, 2)))


@exports("unpool")
def _unpool(values: Tensor, indices: Tensor, like: Tensor) -> Tensor:
    zeros = _lines(ops.zeros_like(like, values.dtype))
    return reshape_to(
        put_at(zeros, _key(indices), values, (0, 1, 2), True)[..., :-1], sizes_of(like)
    )
