"""Pooling."""

from __future__ import annotations

import functools
import math
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.arguments import as_ints
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.nn import pool
from sampan.core.ops.nn.window import to_channels_first, to_channels_last
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.shape import reshape_like
from sampan.core.ops.sizes import fixed_size, pinned_size, positions, size_of
from sampan.inference.convert.attributes import sizes_of, static_ints
from sampan.inference.convert.exporter import UnsupportedExportError, emit, exports
from sampan.inference.convert.releases import PADDLE_2, RELEASE, SAMPAN
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    INT32_LIST,
    INT64_LIST,
    INT_ARRAY,
    STRING,
    Attr,
    import_op,
    imports,
)
from sampan.inference.convert.windows import (
    data_format_of,
    padding_of,
    padding_pairs,
    per_axis,
    window_attrs,
    with_height,
    without_height,
)
from sampan.nn.functional import pooling
from sampan.nn.functional.arguments import as_padding


def is_uneven(padding: Any) -> bool:
    """Return whether the two ends of an axis may be padded differently."""
    return padding is None or padding[::2] != padding[1::2]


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
            x = pad_axes(x, padding_pairs(x, *windows[:3]))
            windows = (*windows[:2], (0,) * (2 * len(size)), *windows[3:])
        y = pool.avg_pool(x, *windows, exclusive, divisor)
    return to_channels_last(y) if is_last else y


def _static(*settings: Any) -> list[Any]:
    """Return a window's settings as numbers. None stays, for the padding SAME."""
    return [each and tuple(static_ints(each)) for each in settings]


def _output_sizes(x: Tensor, size: Any) -> list[int]:
    """An adaptive pool keeps an axis whose size is given as UNKNOWN, which Paddle's ops do not."""
    return [fixed_size(x, at) if n == UNKNOWN else n for at, n in enumerate(static_ints(size), 2)]


def _adaptive(function: Any, x: Tensor, size: Any) -> Tensor:
    """Call ``function(x, sizes)``, with each kept axis of unknown size among the channels."""
    if UNKNOWN not in (sizes := _output_sizes(x, size)):
        return function(x, sizes)  # type: ignore[no-any-return]
    if len(sizes) == 1:
        return x
    sizes.pop(at := sizes.index(UNKNOWN))
    y = _adaptive(function, x.moveaxis(2 + at, 2).flatten(1, 2), sizes)
    return ops.unflatten(y, 1, [size_of(x, 1), size_of(x, 2 + at)]).moveaxis(2, 2 + at)


def _padded_fully(
    x: Tensor, size: Any, stride: Any, padding: Any, ceil: bool, value: float
) -> tuple[Tensor, list[Any]]:
    """Pad ``x`` so that every window fits. Return that, and the padding before each axis."""
    pairs = padding_pairs(x, size, stride, padding)[2:]
    pairs = [(a, b + (step - 1) * ceil) for (a, b), step in zip(pairs, stride, strict=True)]
    return pad_axes(x, [(0, 0), (0, 0), *pairs], value=value), [before for before, _ in pairs]


def _emit_pool(
    x: Tensor, size: Any, stride: Any, padding: Any, ceil: bool, adaptive: bool, **kind: Any
) -> Tensor:
    window = {**window_attrs(x, stride, padding), "kernel_size": per_axis(static_ints(size))}
    name = f"pool{max(x.ndim - 2, 2)}d"
    y = emit(name, x=with_height(x), ceil_mode=ceil, adaptive=adaptive, **window, **kind)
    return without_height(y, x)


@exports("avg_pool")
def _export_avg_pool(x: Tensor, *settings: Any) -> Any:
    *window, exclusive, divisor = settings
    size, stride, padding, ceil, adaptive = window
    size, stride, padding = _static(size, stride, padding)
    if adaptive:
        if divisor is not None:
            raise UnsupportedExportError
        rest = (), (), False, True
        return _adaptive(lambda y, sizes: _emit_pool(y, sizes, *rest, pooling_type="avg"), x, size)
    unpadded = (0,) * (2 * len(size))
    if divisor is not None:
        if ceil or is_uneven(padding):
            x, padding = _padded_fully(x, size, stride, padding, ceil, 0.0)[0], unpadded
        y = _emit_pool(x, size, stride, padding, False, False, pooling_type="avg", exclusive=False)
        return y * (math.prod(size) / divisor)
    if is_uneven(padding) and not exclusive:
        # Paddle and Sampan 0.1 count such padding differently, so it is written out.
        pairs = padding_pairs(x, size, stride, padding)
        y = _export_avg_pool(pad_axes(x, pairs), size, stride, unpadded, ceil, False, False, None)
        for axis, (width, step) in enumerate(zip(size, stride, strict=True), 2):
            before, after = pairs[axis]
            left = size_of(x, axis) + before - positions(y, axis) * step
            had, has = ((left + n).clip(1, width).astype(y.dtype) for n in (after, before))
            y = y * (had / has)
        return y
    return _emit_pool(
        x, size, stride, padding, ceil, False, pooling_type="avg", exclusive=exclusive
    )


def _with_index(x: Tensor, size: Any, stride: Any, padding: Any, adaptive: bool) -> Any:
    window = window_attrs(x, stride, padding)
    attrs = {name: window[name] for name in ("strides", "paddings")}
    attrs["kernel_size"] = per_axis(static_ints(size))
    name = f"max_pool{max(x.ndim - 2, 2)}d_with_index"
    return [without_height(y, x) for y in emit(name, x=with_height(x), adaptive=adaptive, **attrs)]


@exports("max_pool")
def _export_max_pool(x: Tensor, *window: Any) -> Any:
    if not window[-1]:
        return _emit_pool(x, *window, pooling_type="max")
    # Paddle's plain op averages when it is adaptive, whatever its type says.
    return _adaptive(lambda y, sizes: _with_index(y, sizes, (), (), True)[0], x, window[0])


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
def _export_argmax_pool(
    x: Tensor, size: Any, stride: Any, padding: Any, ceil: bool, adaptive: bool
) -> Any:
    size, stride, padding = _static(size, stride, padding)
    if adaptive:
        pairs = enumerate(size, 2)
        sizes = [pinned_size("adaptive_max_pool", x, at) if n == UNKNOWN else n for at, n in pairs]
        if UNKNOWN in sizes:
            raise UnsupportedExportError
        return _with_index(x, sizes, (), (), True)[1]
    if not (ceil or is_uneven(padding)):
        return _with_index(x, size, stride, padding, False)[1]
    # Paddle 2's op has neither of those, so this finds a place in a padded copy and maps it back.
    padded, befores = _padded_fully(x, size, stride, padding, ceil, -math.inf)
    places = _with_index(padded, size, stride, (0,) * (2 * len(size)), False)[1].astype("int64")
    index, is_empty = ops.zeros_like(places), ops.zeros_like(places, "bool")
    for axis, (width, step, before) in enumerate(zip(size, stride, befores, strict=True), 2):
        length, start = size_of(x, axis), positions(places, axis) * step - before
        place = places // math.prod(sizes_of(padded, axis + 1)) % size_of(padded, axis) - before
        index = index * length + place.clip(0, length - 1)
        is_empty = is_empty | (start >= length) | (start + width <= 0)
    return ops.where(is_empty, -1, index).astype("int32")


@imports(
    "lp_pool2d",
    inputs=["x"],
    attrs=[Attr("kernel_size", INT_ARRAY, legacy="ksize"), *_POOL, Attr("norm_type", FLOAT32, 2.0)],
)
def _import_lp_pool2d(
    x: Tensor, size: Any, stride: Any, pads: Any, algorithm: str, *rest: Any
) -> Tensor:
    _, _, ceil, _, _, layout, _, power = rest
    return pooling.lp_pool2d(x, power, size, stride, padding_of(pads, algorithm), ceil, layout)


def _fractional(function: Any, x: Tensor, size: Any, kernel: Any, u: float) -> Any:
    return function(x, size, kernel if any(kernel or ()) else None, u, True)


for _name in ("fractional_max_pool2d", "fractional_max_pool3d"):
    import_op(
        _name,
        functools.partial(_fractional, getattr(pooling, _name)),
        inputs=["x"],
        attrs=[
            Attr("output_size", INT32_LIST),
            Attr("kernel_size", INT32_LIST),
            Attr("random_u", FLOAT32, 0.0),
            Attr("return_mask", BOOL, True, unused=True),
        ],
        outputs=["Out", "Mask"],
    )


def _unpool(x: Tensor, indices: Tensor, size: Any, *window: Any) -> Any:
    function: Any = pooling.max_unpool2d if x.ndim == 4 else pooling.max_unpool3d
    is_given = isinstance(size, Tensor) or any(isinstance(n, Tensor) or n > 0 for n in size)
    return function(x, indices, *window, output_size=list(size) if is_given else None)


_UNPOOLED_SIZE = Attr("output_size", INT32_LIST, [])
_UNPOOL = [Attr("ksize", INT32_LIST), Attr("strides", INT32_LIST)]
import_op(
    "unpool",
    _unpool,
    inputs=["x", "indices", _UNPOOLED_SIZE],
    attrs=[
        *_UNPOOL,
        Attr("padding", INT32_LIST, legacy="paddings"),
        Attr("data_format", STRING, "NCHW", unused=True),
    ],
)
import_op(
    "unpool3d",
    _unpool,
    inputs=["x", "indices"],
    attrs=[
        _UNPOOLED_SIZE,
        *_UNPOOL,
        Attr("paddings", INT32_LIST),
        Attr("data_format", STRING, "NCDHW", unused=True),
    ],
)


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
