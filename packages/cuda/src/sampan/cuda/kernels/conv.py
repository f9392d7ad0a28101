"""Convolution: by cuDNN, or else as im2col around a matrix product."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sampan.core.dtypes import DType
from sampan.core.ops.nn.window import Padding, padding_pairs, window_spans
from sampan.cuda import cudnn, nvrtc
from sampan.cuda.backend import REAL, kernel
from sampan.cuda.cublas import gemm
from sampan.cuda.elementwise import apply, copy, dense
from sampan.cuda.launcher import Launcher, divisor
from sampan.cuda.library import UnsupportedError
from sampan.cuda.views import WIDEST_ACCESS, Shape, View
from sampan.cuda.workspace import MOST_BYTES

_ALL = slice(None)
# Half of the workspace is left for the copy of the results that the weight's gradient needs.
_COLUMN_BYTES = MOST_BYTES // 2
_LARGEST_STEP = 2**15


class _Window(NamedTuple):
    stride: Shape
    before: Shape
    after: Shape
    dilation: Shape


class _Convolution(NamedTuple):
    """The three tensors of ``y = convolution(x, weight)``, of which a kernel computes one."""

    x: View
    weight: View
    y: View
    window: _Window
    groups: int

    @classmethod
    def of(
        cls,
        x: View,
        weight: View,
        y: View,
        stride: Shape,
        padding: Padding,
        dilation: Shape,
        groups: int,
    ) -> _Convolution:
        spans = window_spans(weight.shape[2:], dilation)
        before, after = zip(*padding_pairs(x.shape[2:], spans, stride, padding), strict=True)
        return cls(x, weight, y, _Window(tuple(stride), before, after, tuple(dilation)), groups)


# By cuDNN


def _build(graph: Any, settings: tuple[str, _Window], *tensors: Any) -> list[Any]:
    name, window = settings
    add = getattr(graph, name)
    stride, before, after, dilation = map(list, window)
    return [add(*tensors, pre_padding=before, post_padding=after, stride=stride, dilation=dilation)]


def _by_cudnn(
    go: Launcher, name: str, window: _Window, first: View, second: View, out: View
) -> None:
    """The frontend finds the groups from the shapes."""
    if min(*window.before, *window.after) < 0:
        raise UnsupportedError("cuDNN does not crop.")
    if max(map(max, window)) > _LARGEST_STEP:
        raise UnsupportedError("cuDNN accepts a vast window, but finds positions in 32 bits.")
    views = [dense(go, each, alignment=WIDEST_ACCESS) for each in (first, second, out)]
    if out.ndim == 3:  # It has two or three spatial axes.
        views = [each.reshape(*each.shape[:2], 1, -1) for each in views]
        window = _Window(*((unit, *each) for unit, each in zip((1, 0, 0, 1), window, strict=True)))
    cudnn.run(go, _build, (name, window), views[:2], views[2:])


def _forward_by_cudnn(go: Launcher, each: _Convolution) -> None:
    _by_cudnn(go, "conv_fprop", each.window, each.x, each.weight, each.y)


def _input_grad_by_cudnn(go: Launcher, each: _Convolution) -> None:
    _by_cudnn(go, "conv_dgrad", each.window, each.y, each.weight, each.x)


def _weight_grad_by_cudnn(go: Launcher, each: _Convolution) -> None:
    _by_cudnn(go, "conv_wgrad", each.window, each.x, each.y, each.weight)


# By im2col


class _Columns:
    """The im2col matrix of as many samples at a time as fit in the workspace."""

    def __init__(self, go: Launcher, convolution: _Convolution) -> None:
        x, weight, y, window, self._groups = convolution
        self._go, self._samples, self._pixels = go, x.shape[0], math.prod(y.shape[2:])
        self._rows = x.shape[1] * math.prod(weight.shape[2:])
        sample = max(self._rows, y.shape[1]) * self._pixels * x.dtype.itemsize
        self.step = min(max(_COLUMN_BYTES // sample, 1), self._samples)
        moves = {*weight.shape[2:], *window.stride} != {1} or any(window.before + window.after)
        self.is_image = not moves
        """Whether the images are their own matrix, as for a filter of one tap."""
        sizes = x.shape[2:], weight.shape[2:], y.shape[2:]
        axes = list(zip(*sizes, window.stride, window.before, window.dilation, strict=True))
        axes = [(1, 1, 1, 1, 0, 1)] * (3 - len(axes)) + axes
        self._axes = [(*map(divisor, axis[:4]), *axis[4:]) for axis in axes]
        self._source = nvrtc.source("convolution.cu", T=x.dtype)
        self._memory: View | None = None

    def batches(self) -> Iterator[slice]:
        return (slice(at, at + self.step) for at in range(0, self._samples, self.step))

    def matrix(self, x: View) -> View:
        """Return room for that of ``x``, as [groups, a group's rows, samples, pixels]."""
        size = self._rows * self._pixels
        self._memory = self._memory or self._go.workspace([size * self.step], x.dtype)
        room = self._memory.narrow(0, 0, size * x.shape[0])
        return room.reshape(self._groups, -1, x.shape[0], self._pixels)

    def _move(self, name: str, x: View, source: View, target: View) -> None:
        geometry = divisor(x.shape[0]), divisor(x.shape[1]), self._axes
        self._go.launch_threads(
            self._source, name, target.size, source, target, target.size, geometry
        )

    def gather(self, x: View) -> View:
        self._move("im2col", x, x, matrix := self.matrix(x))
        return matrix

    def scatter(self, matrix: View, x: View) -> None:
        self._move("col2im", x, matrix, x)


def _grouped(data: View, groups: int) -> View:
    """Return dense images as [samples, groups, a group's channels, pixels]."""
    return data.reshape(data.shape[0], groups, data.shape[1] // groups, -1)


def _filters(weight: View, groups: int) -> View:
    return weight.reshape(groups, weight.shape[0] // groups, -1)


def _forward_by_im2col(go: Launcher, each: _Convolution) -> None:
    x, groups, columns = dense(go, each.x), each.groups, _Columns(go, each)
    filters = _filters(dense(go, each.weight), groups)
    for batch in columns.batches():
        images = x.select(batch)
        matrix = (
            _grouped(images, groups)
            if columns.is_image
            else columns.gather(images).permute(2, 0, 1, 3)
        )
        gemm(go, _grouped(each.y.select(batch), groups), filters, matrix)


def _input_grad_by_im2col(go: Launcher, each: _Convolution) -> None:
    dy, groups, columns = dense(go, each.y), each.groups, _Columns(go, each)
    filters = _filters(dense(go, each.weight), groups).transposed()
    for batch in columns.batches():
        dx, grads = each.x.select(batch), _grouped(dy.select(batch), groups)
        if columns.is_image:
            gemm(go, _grouped(dx, groups), filters, grads)
            continue
        matrix = columns.matrix(dx)
        if groups == 1:
            gemm(go, matrix.permute(2, 0, 1, 3), filters, grads)
        else:
            flat = dense(go, grads.permute(1, 2, 0, 3)).reshape(groups, grads.shape[2], -1)
            gemm(go, matrix.reshape(groups, matrix.shape[1], -1), filters, flat)
        columns.scatter(matrix, dx)


def _weight_grad_by_im2col(go: Launcher, each: _Convolution) -> None:
    x, dy, groups, columns = dense(go, each.x), dense(go, each.y), each.groups, _Columns(go, each)
    is_split = columns.step < x.shape[0] and x.dtype.is_half
    sums = go.scratch(each.weight.shape, DType.FLOAT32) if is_split else each.weight
    room = go.workspace([columns.step * dy.select(0).size], dy.dtype)
    for batch in columns.batches():
        grads = _grouped(dy.select(batch), groups).permute(1, 2, 0, 3)
        copy(go, flat := room.narrow(0, 0, grads.size).reshape(*grads.shape), grads)
        matrix = columns.gather(x.select(batch))
        left, right = (m.reshape(*m.shape[:2], -1) for m in (flat, matrix))
        gemm(go, _filters(sums, groups), left, right.transposed(), adds=batch.start > 0)
    if is_split:
        copy(go, each.weight, sums)


def _add_bias(go: Launcher, bias: View | None) -> None:
    if bias is not None:
        (y,) = go.outputs
        apply(go, "bias", [(y, "y + bias")], y=y, bias=bias.select(_ALL, *[None] * (y.ndim - 2)))


_Method = Callable[[Launcher, _Convolution], None]


def _register(forward: _Method, input_grad: _Method, weight_grad: _Method) -> None:
    @kernel(dtypes=REAL)
    def convolution(go: Launcher, x: View, weight: View, bias: View | None, *settings: Any) -> None:
        forward(go, _Convolution.of(x, weight, go.outputs[0], *settings))
        _add_bias(go, bias)

    @kernel(dtypes=REAL)
    def convolution_transpose(
        go: Launcher, x: View, weight: View, bias: View | None, *settings: Any
    ) -> None:
        input_grad(go, _Convolution.of(go.outputs[0], weight, x, *settings[:4]))
        _add_bias(go, bias)

    @kernel(dtypes=REAL)
    def convolution_input_grad(
        go: Launcher, dy: View, x: View, weight: View, *settings: Any
    ) -> None:
        input_grad(go, _Convolution.of(go.outputs[0], weight, dy, *settings))

    @kernel(dtypes=REAL)
    def convolution_weight_grad(
        go: Launcher, dy: View, x: View, weight: View, *settings: Any
    ) -> None:
        weight_grad(go, _Convolution.of(x, go.outputs[0], dy, *settings))


_register(_forward_by_cudnn, _input_grad_by_cudnn, _weight_grad_by_cudnn)
_register(_forward_by_im2col, _input_grad_by_im2col, _weight_grad_by_im2col)
