"""Convolution over one to three spatial axes of channels-first data, and its transpose.

A convolution is bilinear, so it and its two gradients make up all of one another's rules. The
weight's axes are (output channels, input channels of one group, *taps). A negative padding crops.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    any_below,
    dims_match,
    is_divisible,
    require_kind,
    require_same_dtype,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.nn.window import (
    Padding,
    padding_pairs,
    require_indexable,
    window_counts,
    window_spans,
)
from sampan.core.ops.shape import flatten, sum_like, unsqueeze
from sampan.core.symbolic import derive
from sampan.core.tensor import Tensor

__all__: list[str] = []

Steps: TypeAlias = tuple[int, ...]


@functools.lru_cache(64)
def _check_geometry(stride: Steps, padding: Padding, dilation: Steps, groups: int) -> None:
    rank = len(stride)
    if not (1 <= rank == len(dilation) <= 3) or (padding is not None and len(padding) != 2 * rank):
        raise ValueError(
            f"stride {stride}, dilation {dilation} and padding {padding} must cover the same one "
            "to three axes."
        )
    if any_below([*stride, *dilation, groups], 1):
        raise ValueError(
            f"stride {stride}, dilation {dilation} and groups {groups} must be over 0."
        )
    require_indexable(stride=stride, dilation=dilation, padding=padding)


def _check_operands(
    x: Spec, weight: Spec, stride: Steps, padding: Padding, dilation: Steps, groups: int
) -> None:
    require_kind(FLOATING, x=x)
    require_same_dtype(x=x, weight=weight)
    _check_geometry((*stride,), None if padding is None else (*padding,), (*dilation,), groups)
    rank = len(stride)
    if not x.ndim == weight.ndim == rank + 2:
        raise ValueError(
            f"x has shape {x.shape} and weight has shape {weight.shape}, but both must be "
            f"{rank + 2}-D."
        )
    if 0 in weight.shape[2:]:
        raise ValueError(f"weight has shape {weight.shape}, but a window cannot be empty.")
    if not is_divisible(weight.shape[0], groups):
        raise ValueError(
            f"weight has shape {weight.shape}, but groups ({groups}) must divide its first size."
        )


def _check_channels(x: Spec, weight: Spec, groups: int, wanted: int) -> None:
    if not dims_match(x.shape[1], wanted):
        raise ValueError(
            f"x has {x.shape[1]} channels, but a weight of shape {weight.shape} with "
            f"groups={groups} takes {wanted}."
        )


def _check_bias(bias: Spec | None, result: Spec) -> None:
    require_same_dtype(x=result, bias=bias)
    if bias is not None and not shapes_match(bias.shape, result.shape[1:2]):
        raise ValueError(
            f"bias has shape {bias.shape}, but there are {result.shape[1]} output channels."
        )


def _infer_convolution(
    x: Spec,
    weight: Spec,
    bias: Spec | None,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
) -> Spec:
    _check_operands(x, weight, stride, padding, dilation, groups)
    _check_channels(x, weight, groups, weight.shape[1] * groups)
    sizes = window_counts(x.shape[2:], window_spans(weight.shape[2:], dilation), stride, padding)
    result = Spec([x.shape[0], weight.shape[0], *sizes], x.dtype)
    _check_bias(bias, result)
    return result


def _transposed_size(size: int, step: int, reach: int) -> int:
    return size and max((size - 1) * step + reach, 0)


def transposed_sizes(
    sizes: Sequence[int], spans: Sequence[int], stride: Steps, padding: Padding
) -> list[int]:
    """Return the smallest spatial sizes that a convolution takes to ``sizes``."""
    pairs = padding_pairs(sizes, spans, stride, padding)
    result = [
        derive(_transposed_size, size, step, span - sum(pair))
        for size, span, step, pair in zip(sizes, spans, stride, pairs, strict=True)
    ]
    if result.count(0) > list(sizes).count(0):
        raise ValueError(
            f"the padding {pairs} crops the whole result for the spatial sizes {list(sizes)}."
        )
    return result


def _infer_transpose(
    x: Spec,
    weight: Spec,
    bias: Spec | None,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
    output_size: Steps | None,
) -> Spec:
    _check_operands(x, weight, stride, padding, dilation, groups)
    _check_channels(x, weight, groups, weight.shape[0])
    spans = window_spans(weight.shape[2:], dilation)
    sizes = transposed_sizes(x.shape[2:], spans, stride, padding)
    if output_size and len(output_size) != len(sizes):
        raise ValueError(f"output_size is {list(output_size)}, but must have {len(sizes)} sizes.")
    if output_size and not shapes_match(
        window_counts(output_size, spans, stride, padding), x.shape[2:]
    ):
        raise ValueError(
            f"output_size is {list(output_size)}, but must be at least {sizes}, and exceed that "
            f"by less than the stride, {list(stride)}."
        )
    result = Spec([x.shape[0], weight.shape[1] * groups, *(output_size or sizes)], x.dtype)
    _check_bias(bias, result)
    return result


def _check_y_grad(y_grad: Spec, x: Spec, weight: Spec, *geometry: Any) -> None:
    y = _infer_convolution(x, weight, None, *geometry)
    require_same_dtype(y_grad=y_grad, x=x)
    if not shapes_match(y_grad.shape, y.shape):
        raise ValueError(f"y_grad has shape {y_grad.shape}, but the result has shape {y.shape}.")


def _infer_input_grad(y_grad: Spec, x: Spec, weight: Spec, *geometry: Any) -> Spec:
    _check_y_grad(y_grad, x, weight, *geometry)
    return x


def _infer_weight_grad(y_grad: Spec, x: Spec, weight: Spec, *geometry: Any) -> Spec:
    _check_y_grad(y_grad, x, weight, *geometry)
    return weight


_Index: TypeAlias = tuple[Any, ...]


def _taps(
    sizes: Sequence[int], kernel: Sequence[int], stride: Steps, padding: Padding, dilation: Steps
) -> Iterator[tuple[_Index, _Index, _Index]]:
    """Yield indices of each tap, of the inputs that it meets, and of the outputs they go to."""
    spans = window_spans(kernel, dilation)
    pairs = padding_pairs(sizes, spans, stride, padding)
    counts = window_counts(sizes, spans, stride, padding)

    def along(axis: int) -> Iterator[tuple[int, slice, slice]]:
        step = stride[axis]
        for tap in range(kernel[axis]):
            shift = tap * dilation[axis] - pairs[axis][0]
            first = max(-(shift // step), 0)
            end = min(-((shift - sizes[axis]) // step), counts[axis])
            if first < end:
                yield tap, slice(first * step + shift, end * step + shift, step), slice(first, end)

    for parts in itertools.product(*map(along, range(len(sizes)))):
        tap, inputs, outputs = zip(*parts, strict=True)
        yield (..., *tap), (..., *inputs), (..., *outputs)


def _by_group(data: Array, groups: int) -> Array:
    """Return ``data`` with the axes (batch, group, channel, pixel)."""
    return data.reshape(len(data), groups, data.shape[1] // groups, math.prod(data.shape[2:]))


def _add_grouped_matmul(
    target: Array, matrix: Array, data: Array, groups: int, transposes: bool
) -> None:
    """Add to ``target`` the channels of ``data``, mixed by each group's rows of ``matrix``."""
    blocks = matrix.reshape(groups, len(matrix) // groups, matrix.shape[1])
    blocks = blocks.swapaxes(1, 2) if transposes else blocks
    target += (blocks @ _by_group(data, groups)).reshape(target.shape)


def _bias_or_zeros(xp: Xp, shape: Sequence[int], bias: Array | None, dtype: Any) -> Array:
    result = xp.zeros(shape, dtype)
    return result if bias is None else result + bias.reshape(len(bias), *[1] * (len(shape) - 2))


@op(infer=_infer_convolution, traits=Trait.GEMM | Trait.AUTOCAST_HALF)
def convolution(
    xp: Xp,
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
) -> Array:
    """Return the cross-correlation of ``x`` with each filter in ``weight``, plus ``bias``."""
    sizes, kernel = x.shape[2:], weight.shape[2:]
    counts = window_counts(sizes, window_spans(kernel, dilation), stride, padding)
    y = _bias_or_zeros(xp, (len(x), len(weight), *counts), bias, x.dtype)
    for tap, inputs, outputs in _taps(sizes, kernel, stride, padding, dilation):
        _add_grouped_matmul(y[outputs], weight[tap], x[inputs], groups, False)
    return y


def _add_transposed(
    x: Array, y: Array, weight: Array, stride: Steps, padding: Padding, dilation: Steps, groups: int
) -> Array:
    """Add to ``x`` what the transposed convolution makes of ``y``, and return it."""
    for tap, inputs, outputs in _taps(x.shape[2:], weight.shape[2:], stride, padding, dilation):
        _add_grouped_matmul(x[inputs], weight[tap], y[outputs], groups, True)
    return x


@op(infer=_infer_transpose, traits=Trait.AUTOCAST_HALF)
def convolution_transpose(
    xp: Xp,
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
    output_size: Steps | None,
) -> Array:
    """Apply the transpose of the convolution that takes ``output_size`` to the sizes of ``x``."""
    spans = window_spans(weight.shape[2:], dilation)
    sizes = output_size or transposed_sizes(x.shape[2:], spans, stride, padding)
    result = _bias_or_zeros(xp, (len(x), weight.shape[1] * groups, *sizes), bias, x.dtype)
    return (
        _add_transposed(result, x, weight, stride, padding, dilation, groups) if x.size else result
    )


@op(infer=_infer_input_grad, constants=["x"])
def convolution_input_grad(
    xp: Xp,
    y_grad: Array,
    x: Array,
    weight: Array,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
) -> Array:
    """Return a convolution's gradient for ``x``, which gives only its shape."""
    return _add_transposed(
        xp.zeros(x.shape, x.dtype), y_grad, weight, stride, padding, dilation, groups
    )


@op(infer=_infer_weight_grad, constants=["weight"])
def convolution_weight_grad(
    xp: Xp,
    y_grad: Array,
    x: Array,
    weight: Array,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
) -> Array:
    """Return a convolution's gradient for ``weight``, which gives only its shape."""
    result = xp.zeros(weight.shape, x.dtype)
    for tap, inputs, outputs in _taps(x.shape[2:], weight.shape[2:], stride, padding, dilation):
        products = _by_group(y_grad[outputs], groups) @ _by_group(x[inputs], groups).swapaxes(2, 3)
        result[tap] = products.sum(0).reshape(weight.shape[:2])
    return result


@convolution.gradient("x")
def _(
    grad: Tensor,
    like_x: Tensor,
    weight: Tensor,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
) -> Tensor:
    return convolution_input_grad(grad, like_x, weight, stride, padding, dilation, groups)


@convolution.gradient("weight")
def _(
    grad: Tensor,
    x: Tensor,
    like_weight: Tensor,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
) -> Tensor:
    return convolution_weight_grad(grad, x, like_weight, stride, padding, dilation, groups)


@convolution_transpose.gradient("x")
@convolution_input_grad.gradient("y_grad")
def _(
    grad: Tensor, weight: Tensor, stride: Steps, padding: Padding, dilation: Steps, groups: int
) -> Tensor:
    return convolution(grad, weight, None, stride, padding, dilation, groups)


@convolution_transpose.gradient("weight")
def _(
    grad: Tensor,
    x: Tensor,
    like_weight: Tensor,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
) -> Tensor:
    return convolution_weight_grad(x, grad, like_weight, stride, padding, dilation, groups)


@convolution_input_grad.gradient("weight")
def _(
    grad: Tensor,
    y_grad: Tensor,
    like_weight: Tensor,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
) -> Tensor:
    return convolution_weight_grad(y_grad, grad, like_weight, stride, padding, dilation, groups)


@convolution_weight_grad.gradient("y_grad")
def _(
    grad: Tensor, x: Tensor, stride: Steps, padding: Padding, dilation: Steps, groups: int
) -> Tensor:
    return convolution(x, grad, None, stride, padding, dilation, groups)


@convolution_weight_grad.gradient("x")
def _(
    grad: Tensor,
    y_grad: Tensor,
    like_x: Tensor,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
) -> Tensor:
    return convolution_input_grad(y_grad, like_x, grad, stride, padding, dilation, groups)


@convolution.gradient("bias")
@convolution_transpose.gradient("bias")
def _(grad: Tensor, like_bias: Tensor) -> Tensor:
    return flatten(sum_like(grad, unsqueeze(like_bias, [-1] * (grad.ndim - 2))))
