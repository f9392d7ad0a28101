"""Normalization and losses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.ops.nn.norm import channel_shape
from sampan.core.ops.nn.softmax import log_softmax
from sampan.core.ops.shape import squeeze_op
from sampan.core.ops.sizes import size_of
from sampan.inference.onnx.emit import emit, scalar
from sampan.inference.onnx.exporter import (
    exporter,
    exports,
    literal,
)
from sampan.inference.onnx.sizes import (
    sizes_of,
)
from sampan.nn.ops.loss import pick_class


def _working(x: Tensor) -> Tensor:
    return x.astype("float32") if x.dtype.is_half else x


def _standardized(x: Tensor, axes: list[int], epsilon: float) -> Tensor:
    """Spell a normalization as runtimes know it, so that they fuse it."""
    centered = x - x.mean(axes, keepdim=True)
    return centered / ((centered**2).mean(axes, keepdim=True) + epsilon).sqrt()


def _affine(y: Tensor, weight: Tensor | None, bias: Tensor | None, sizes: list[Any]) -> Tensor:
    y = y if weight is None else y * weight.astype(y.dtype).reshape(sizes)
    return y if bias is None else y + bias.astype(y.dtype).reshape(sizes)


def _or_filled(given: Tensor | None, value: float, size: Any, dtype: DType) -> Tensor:
    return ops.full([size], value, dtype) if given is None else given.astype(dtype)


@exports("layer_norm")
def _layer_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, shape: Sequence[int], epsilon: float
) -> Tensor:
    x, axis = _working(x), x.ndim - len(shape)
    sizes = sizes_of(x)[axis:]
    if exporter().opset < 17:
        y = _standardized(x, list(range(-len(shape), 0)), epsilon)
        return _affine(y, weight, bias, sizes)
    scale = _or_filled(weight, 1, math.prod(sizes), x.dtype).reshape(sizes)
    shift = [] if bias is None else [bias.astype(x.dtype).reshape(sizes)]
    return emit("LayerNormalization", x, scale, *shift, axis=axis, epsilon=epsilon, like=x)


@exports("batch_norm")
def _batch_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, axis: int, epsilon: float
) -> Tensor:
    x, others = _working(x), [at for at in range(x.ndim) if at != axis]
    y = _affine(_standardized(x, others, epsilon), weight, bias, channel_shape(x.ndim, axis))
    if any(x.shape[at] > 1 for at in others):
        return y
    return ops.where(ops.numel(x) == size_of(x, axis), x, y)


@exports("frozen_batch_norm")
def _frozen_batch_norm(x: Tensor, mean: Tensor, variance: Tensor, *rest: Any) -> Tensor:
    weight, bias, axis, epsilon = rest
    moved = (x if mean.dtype is x.dtype else _working(x)).moveaxis(axis, 1)
    given = [(weight, 1), (bias, 0), (mean, 0), (variance, 1)]
    vectors = [_or_filled(*pair, size_of(x, axis), moved.dtype) for pair in given]
    return emit("BatchNormalization", moved, *vectors, epsilon=epsilon, like=moved).moveaxis(
        1, axis
    )


@exports("pick_class")
def _pick_class(x: Tensor, label: Tensor, ignore_index: Any) -> Tensor:
    classes = label.astype("int64")
    is_kept = classes != scalar(ignore_index)
    picked = ops.take_along_axis(x, ops.where(is_kept, classes, 0).unsqueeze(-1), -1, False)
    return ops.where(is_kept, squeeze_op(picked, (label.ndim,)), literal(0, x.dtype))


@exports("cross_entropy")
def _cross_entropy(logits: Tensor, label: Tensor, ignore_index: Any, mean: bool) -> Tensor:
    losses = -pick_class(log_softmax(_working(logits), logits.ndim - 1), label, ignore_index)
    if not mean:
        return losses
    count = (label.astype("int64") != scalar(ignore_index)).sum()
    return losses.sum() / ops.maximum(count, ops.numel(label).clip(max=1)).astype(losses.dtype)


@exports("binary_cross_entropy")
def _binary_cross_entropy(chance: Tensor, label: Tensor) -> Tensor:
    yes, no = (x.clip(min=-100.0) for x in (chance.log(), (-chance).log1p()))
    label = label.astype(chance.dtype)
    return (label - 1) * no - label * yes
