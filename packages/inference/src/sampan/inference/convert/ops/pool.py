"""Pooling."""

from __future__ import annotations

import math
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.arguments import as_ints
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.nn import pool
from sampan.core.ops.nn.window import to_channels_first, to_channels_last
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.shape import positions, reshape_like, size_of
from sampan.inference.convert.attributes import static_ints
from sampan.inference.convert.exporter import UnsupportedExportError, emit, exports
from sampan.inference.convert.releases import PADDLE_2, RELEASE, SAMPAN
from sampan.inference.convert.schema import (
    BOOL,
    INT32_LIST,
    INT64_LIST,
    STRING,
    Attr,
    import_op,
    imports,
)
from sampan.inference.convert.windows import (
    data_format_of,
    padding_of,
    per_axis,
    window_attrs,
    with_height,
    without_height,
)
from sampan.nn.functional.arguments import as_padding


def is_uneven(padding: Any) -> bool:
    """Return whether the two ends of an axis may be padded differently."""
    return padding is None or padding[::2] != padding[1::2]


def pool_padding(x: Tensor, size: Any, stride: Any, padding: Any) -> list[Any]:
    """Return a pair of widths for each axis of ``x``, which under SAME may be tensors."""
    if padding is not None:
        return [(0, 0), (0, 0), *zip(padding[::2], padding[1::2], strict=True)]
    pairs: list[Any] = [(0, 0), (0, 0)]
    for axis, (width, step) in enumerate(zip(size, stride, strict=True), 2):
        total = width - 1 - (size_of(x, axis) - 1) % step
        total = total.clip(0) if isinstance(total, Tensor) else max(total, 0)
        pairs.append((total // 2, total - total // 2))
    return pairs


def _windows(
    x: Tensor, size: Any, stride: Any, pads: Any, is_whole: bool, adaptive: bool, ceil: bool
) -> Any:
    rank = x.ndim - 2
    sizes = (1,) * rank if is_whole else as_ints("pool", "the size", size)
    if is_whole or adaptive:
        return sizes, (), (), False, True
    return sizes, tuple(stride), as_padding("pool", pads, rank), ceil, False


_POOL = [
    Attr("strides", INT64_LIST, legacy_type=INT32_LIST),
    Attr("paddings", INT64_LIST, legacy_type=INT32_LIST),
    Attr("padding_algorithm", STRING, "EXPLICIT"),
    Attr("global_pooling", BOOL, False),
    Attr("adaptive", BOOL, False),
    Attr("ceil_mode", BOOL, False),
    Attr("exclusive", BOOL, True),
    Attr("pooling_type", STRING),
    Attr("data_format", STRING, "NCHW"),
    RELEASE,
]


@imports(
    "pool2d",
    inputs=["x", Attr("kernel_size", INT64_LIST, legacy="ksize", legacy_type=INT32_LIST)],
    attrs=_POOL,
)
@imports(
    "pool3d",
    inputs=["x"],
    attrs=[Attr("kernel_size", INT64_LIST, legacy="ksize", legacy_type=INT32_LIST), *_POOL],
)
def _import_pool2d(
    x: Tensor, size: Any, stride: Any, pads: Any, algorithm: str, *rest: Any
) -> Tensor:
    *flags, exclusive, kind, layout, release = rest
    is_last = data_format_of(x, layout).endswith("C")
    x = to_channels_first(x) if is_last else x
    windows = _windows(x, size, stride, padding_of(pads, algorithm), *flags)
    if kind == "max":
        y = pool.max_pool(x, *windows)
    else:
        exclusive = exclusive or windows[-1]
        # Before Paddle 2, the whole window counts.
        is_old = release < PADDLE_2 and not exclusive and (windows[3] or is_uneven(windows[2]))
        divisor = math.prod(size) if is_old else None
        if release == SAMPAN and not exclusive and is_uneven(windows[2]):
            # Sampan 0.1 counted all the padding, and Paddle only as much as comes first.
            x = pad_axes(x, pool_padding(x, *windows[:3]))
            windows = (*windows[:2], (0,) * (2 * len(size)), *windows[3:])
        y = pool.avg_pool(x, *windows, exclusive, divisor)
    return to_channels_last(y) if is_last else y


def _emit_pool(
    x: Tensor, size: Any, stride: Any, padding: Any, ceil: bool, adaptive: bool, **kind: Any
) -> Tensor:
    window = {**window_attrs(x, stride, padding), "kernel_size": per_axis(static_ints(size))}
    name = f"pool{max(x.ndim - 2, 2)}d"
    return without_height(
        emit(name, x=with_height(x), ceil_mode=ceil, adaptive=adaptive, **window, **kind), x
    )


@exports("avg_pool")
def _export_avg_pool(x: Tensor, *settings: Any) -> Any:
    *window, exclusive, divisor = settings
    size, stride, padding, ceil, adaptive = window
    if divisor is not None and (ceil or adaptive):
        raise UnsupportedExportError
    if not adaptive and is_uneven(padding) and (divisor is not None or not exclusive):
        # Paddle and Sampan 0.1 count such padding differently, so it is written out.
        pairs, unpadded = pool_padding(x, size, stride, padding), (0,) * (2 * len(size))
        y = _export_avg_pool(
            pad_axes(x, pairs), size, stride, unpadded, ceil, False, False, divisor
        )
        for axis, (width, step) in enumerate(zip(size, stride, strict=True), 2):
            if divisor is None:
                before, after = pairs[axis]
                left = size_of(x, axis) + before - positions(y, axis) * step
                had, has = ((left + n).clip(1, width).astype(y.dtype) for n in (after, before))
                y = y * (had / has)
        return y
    if divisor is None:
        return _emit_pool(x, *window, pooling_type="avg", exclusive=exclusive)
    return _emit_pool(x, *window, pooling_type="avg", exclusive=False) * (
        math.prod(window[0]) / divisor
    )


def _with_index(x: Tensor, size: Any, stride: Any, padding: Any, ceil: bool, adaptive: bool) -> Any:
    window = window_attrs(x, stride, padding)
    if ceil or padding is None or len(window["paddings"]) > len(window["strides"]):
        raise UnsupportedExportError
    sizes = {
        "kernel_size": per_axis(static_ints(size)),
        "strides": window["strides"],
        "paddings": window["paddings"],
    }
    name = f"max_pool{max(x.ndim - 2, 2)}d_with_index"
    return [without_height(y, x) for y in emit(name, x=with_height(x), adaptive=adaptive, **sizes)]


@exports("max_pool")
def _export_max_pool(x: Tensor, *window: Any) -> Any:
    # Paddle's plain op averages when it is adaptive, whatever its type says.
    return _with_index(x, *window)[0] if window[-1] else _emit_pool(x, *window, pooling_type="max")


def _import_max_pool2d_with_index(x: Tensor, *settings: Any) -> tuple[Tensor, Tensor]:
    windows = _windows(x, *settings)
    return pool.max_pool(x, *windows), pool.argmax_pool(x, *windows).astype("int32")


for _name in ("max_pool2d_with_index", "max_pool3d_with_index"):
    import_op(
        _name,
        _import_max_pool2d_with_index,
        inputs=["x"],
        attrs=[
            Attr("kernel_size", INT32_LIST, legacy="ksize"),
            Attr("strides", INT32_LIST),
            Attr("paddings", INT32_LIST),
            Attr("global_pooling", BOOL, False),
            Attr("adaptive", BOOL, False),
            Attr("ceil_mode", BOOL, False, pir_only=True),
        ],
        outputs=["Out", "Mask"],
    )


@exports("argmax_pool")
def _export_argmax_pool(x: Tensor, *window: Any) -> Any:
    return _with_index(x, *window)[1]


# Ops of Sampan's that are exported as several of Paddle's, or as none.


@exports("pick_pooled")
def _export_pick_pooled(x: Tensor, indices: Tensor) -> Tensor:
    return take_at(x.flatten(2), [positions(indices, 0), positions(indices, 1), indices], (0, 1, 2))


@exports("unpool")
def _export_unpool(values: Tensor, indices: Tensor, like: Tensor) -> Tensor:
    places = [positions(indices, 0), positions(indices, 1), indices]
    blank = ops.zeros_like(like, values.dtype).flatten(2)
    return reshape_like(
        put_at(blank, places, ops.where(indices < 0, 0.0, values), (0, 1, 2), True), like
    )
