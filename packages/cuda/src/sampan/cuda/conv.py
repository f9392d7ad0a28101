"""The kernels of convolution, around cuBLAS, and of pooling. Each has its op's parameters."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from sampan.core.ops.nn.conv import transposed_sizes
from sampan.core.ops.nn.pool import Windows
from sampan.core.ops.nn.window import padding_pairs, window_counts, window_spans
from sampan.cuda.arrays import Array
from sampan.cuda.nvrtc import dense, faults, kernel, numbers, per_element

# Patches are made for as many samples at a time as fit in this many elements, 256 MiB.
_PATCH_ELEMENTS = 1 << 26


def _three_axes(axes: Sequence[Sequence[int]], unit: Sequence[int]) -> Any:
    return numbers(n for axis in [*[unit] * (3 - len(axes)), *axes] for n in axis)


class _Patches:
    """The patches of images of ``shape``, as [samples, groups, a group's taps, windows]."""

    def __init__(self, xp: Any, shape: Sequence[int], weight: Array, *settings: Any) -> None:
        (stride, padding, dilation, self.groups), taps = settings, weight.shape[2:]
        spans = window_spans(taps, dilation)
        self.xp, self.shape = xp, tuple(shape)
        self.counts = window_counts(shape[2:], spans, stride, padding)
        before = [pair[0] for pair in padding_pairs(shape[2:], spans, stride, padding)]
        axes = zip(shape[2:], taps, self.counts, stride, before, dilation, strict=True)
        self._geometry = _three_axes(list(axes), (1, 1, 1, 1, 0, 1))
        self._layout = self.groups, math.prod(weight.shape[1:]), math.prod(self.counts)

    def batches(self) -> Iterator[slice]:
        step = max(_PATCH_ELEMENTS // max(math.prod(self._layout), 1), 1)
        return (slice(start, start + step) for start in range(0, self.shape[0], step))

    def filters(self, weight: Array) -> Array:
        return weight.reshape(self.groups, len(weight) // self.groups, self._layout[1])

    def outputs(self, y: Array) -> Array:
        return y.reshape(len(y), self.groups, y.shape[1] // self.groups, self._layout[2])

    def gather(self, x: Array) -> Array:
        made = self.xp.empty((len(x), *self._layout), "float32")
        per_element(
            "convolution.cu", "gather_patches", made.size, dense(x), made, made.size, self._geometry
        )
        return made

    def spread(self, y: Array, weight: Array) -> Array:
        """Return what the transposed convolution makes of ``y``."""
        x = self.xp.empty(self.shape, "float32")
        for batch in self.batches():
            patches, part = (
                dense(self.filters(weight).swapaxes(1, 2) @ self.outputs(y[batch])),
                x[batch],
            )
            per_element(
                "convolution.cu",
                "scatter_patches",
                part.size,
                patches,
                part,
                part.size,
                self._geometry,
            )
        return x


def _biased(y: Array, bias: Array | None) -> Array:
    if bias is not None:
        y += bias.reshape(-1, *[1] * (y.ndim - 2))
    return y


@kernel
def convolution(xp: Any, x: Array, weight: Array, bias: Array | None, *settings: Any) -> Array:
    patches = _Patches(xp, x.shape, weight, *settings)
    y = xp.empty((len(x), len(weight), *patches.counts), "float32")
    for batch in patches.batches():
        patches.outputs(y)[batch] = patches.filters(weight) @ patches.gather(x[batch])
    return _biased(y, bias)


@kernel
def convolution_transpose(
    xp: Any, x: Array, weight: Array, bias: Array | None, *settings: Any
) -> Array:
    stride, padding, dilation, groups, sizes = settings
    spans = window_spans(weight.shape[2:], dilation)
    shape = (
        len(x),
        weight.shape[1] * groups,
        *(sizes or transposed_sizes(x.shape[2:], spans, stride, padding)),
    )
    return _biased(_Patches(xp, shape, weight, *settings[:4]).spread(x, weight), bias)


@kernel
def convolution_input_grad(xp: Any, dy: Array, x: Array, weight: Array, *settings: Any) -> Array:
    return _Patches(xp, x.shape, weight, *settings).spread(dy, weight)


@kernel
def convolution_weight_grad(xp: Any, dy: Array, x: Array, weight: Array, *settings: Any) -> Array:
    patches = _Patches(xp, x.shape, weight, *settings)
    parts = (
        (patches.outputs(dy[batch]) @ patches.gather(x[batch]).swapaxes(2, 3)).sum(0)
        for batch in patches.batches()
    )
    return sum(parts, next(parts)).reshape(weight.shape)


def _pooling(x: Array, settings: Sequence[Any]) -> tuple[tuple[int, ...], Any]:
    """Return the result's shape, and the windows as the kernels take them."""
    windows, sizes = Windows(*settings[:5]), x.shape[2:]
    counts = windows.counts(sizes)
    if windows.adaptive:
        axes = [(size, count, 0, 0, 0) for size, count in zip(sizes, counts, strict=True)]
    else:
        pairs = padding_pairs(sizes, windows.size, windows.stride, windows.padding)
        before = [pair[0] for pair in pairs]
        axes = list(zip(sizes, counts, windows.size, windows.stride, before, strict=True))
    return (*x.shape[:2], *counts), _three_axes(axes, (1, 1, 1, 1, 0))


def _maxima(xp: Any, x: Array, settings: Sequence[Any]) -> tuple[Array, Array]:
    shape, geometry = _pooling(x, settings)
    y, places = xp.empty(shape, "float32"), xp.empty(shape, "int32")
    per_element("pooling.cu", "max_pool", y.size, dense(x), y, places, y.size, geometry)
    return y, places


@kernel
def max_pool(xp: Any, x: Array, *settings: Any) -> Array:
    return _maxima(xp, x, settings)[0]


@kernel
def argmax_pool(xp: Any, x: Array, *settings: Any) -> Array:
    return _maxima(xp, x, settings)[1]


@kernel
def unpool(xp: Any, values: Array, places: Array, like: Array) -> Array:
    x, sizes = xp.zeros(like.shape, "float32"), (math.prod(a.shape[2:]) for a in (values, like))
    arrays = dense(values), dense(places, "int32"), x, faults(x)
    per_element("pooling.cu", "unpool", values.size, *arrays, values.size, *sizes)
    return x


def _averaging(
    name: str, source: Array, target: Array, count: int, geometry: Any, settings: Sequence[Any]
) -> Array:
    exclusive, divisor = bool(settings[5]), float(settings[6] or 0)
    per_element(
        "pooling.cu", name, count, dense(source), target, count, geometry, exclusive, divisor
    )
    return target


@kernel
def avg_pool(xp: Any, x: Array, *settings: Any) -> Array:
    shape, geometry = _pooling(x, settings)
    return _averaging(
        "avg_pool", x, xp.empty(shape, "float32"), math.prod(shape), geometry, settings
    )


@kernel
def avg_pool_grad(xp: Any, dy: Array, like: Array, *settings: Any) -> Array:
    dx, geometry = xp.zeros(like.shape, "float32"), _pooling(like, settings)[1]
    return _averaging("avg_pool_grad", dy, dx, dy.size, geometry, settings)
