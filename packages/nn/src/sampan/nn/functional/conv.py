"""Convolutions and their transposes.

``stride`` and ``dilation`` are one integer, or one for each spatial axis. ``padding`` is "SAME",
"VALID", one amount, one or two for each spatial axis, or a pair for each axis of ``x``. As in
Paddle, "SAME" also sets the dilation to 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from sampan.core import Tensor
from sampan.core.arguments import IntsLike, as_int, require_tensors
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.ops.nn.conv import convolution, convolution_transpose
from sampan.core.ops.nn.window import (
    SAME,
    Padding,
    padding_pairs,
    to_channels_first,
    to_channels_last,
)
from sampan.core.ops.shape import flatten
from sampan.core.ops.sizes import pinned_size
from sampan.core.symbolic import certainly
from sampan.nn.functional.arguments import as_padding, as_per_axis, is_channels_last

__all__ = ["conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose"]

PaddingLike: TypeAlias = "str | IntsLike | Sequence[Sequence[int]]"
_Geometry: TypeAlias = "tuple[tuple[int, ...], Padding, tuple[int, ...], int]"


def _geometry(
    op: str,
    rank: int,
    stride: IntsLike,
    padding: PaddingLike,
    dilation: IntsLike,
    groups: int,
    channels_last: bool,
) -> _Geometry:
    amounts = as_padding(op, padding, rank, channels_last)
    steps = as_per_axis(op, "dilation", dilation, rank)
    if certainly((groups := as_int(op, "groups", groups)) < 1):
        raise ValueError(f"{op}: groups is {groups}, but must be at least 1.")
    strides = as_per_axis(op, "stride", stride, rank)
    return strides, amounts, (1,) * rank if amounts is SAME else steps, groups


def _operands(
    op: str, rank: int, x: Tensor, weight: Tensor, bias: Tensor | None, channels_last: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    require_tensors(op, x=x, weight=weight)
    if not x.ndim == weight.ndim == rank + 2:
        raise ValueError(
            f"{op}: x has shape {x.shape} and weight has shape {weight.shape}, but both must be "
            f"{rank + 2}-D."
        )
    if isinstance(bias, Tensor) and bias.ndim != 1:
        bias = flatten(bias)
    return to_channels_first(x) if channels_last else x, weight, bias


def convolve(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: IntsLike,
    padding: PaddingLike,
    dilation: IntsLike,
    groups: int,
    data_format: str,
) -> Tensor:
    """Return the convolution over ``rank`` spatial axes."""
    op = f"conv{rank}d"
    channels_last = is_channels_last(op, data_format, rank)
    y = convolution(
        *_operands(op, rank, x, weight, bias, channels_last),
        *_geometry(op, rank, stride, padding, dilation, groups, channels_last),
    )
    return to_channels_last(y) if channels_last else y


def _same_amounts(op: str, x: Tensor, weight: Tensor, stride: Sequence[int]) -> tuple[int, ...]:
    """Return the amounts that Paddle takes "SAME" for, which it works out from the input."""
    if UNKNOWN in x.shape[2:] + weight.shape[2:]:
        raise ValueError(
            f"{op}: x has shape {x.shape}, but its spatial sizes and the window's must be known to "
            "combine the padding 'SAME' with output_padding or output_size."
        )
    sides, spans = ([pinned_size(op, each, at) for at in range(2, x.ndim)] for each in (x, weight))
    return sum(padding_pairs(sides, spans, stride, SAME), ())


def convolve_transposed(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: IntsLike,
    padding: PaddingLike,
    output_padding: IntsLike,
    dilation: IntsLike,
    groups: int,
    output_size: IntsLike | None,
    data_format: str,
) -> Tensor:
    """Return the transposed convolution over ``rank`` spatial axes."""
    op = f"conv{rank}d_transpose"
    channels_last = is_channels_last(op, data_format, rank)
    x, weight, bias = _operands(op, rank, x, weight, bias, channels_last)
    stride, amounts, dilation, groups = _geometry(
        op, rank, stride, padding, dilation, groups, channels_last
    )
    extra = as_per_axis(op, "output_padding", output_padding, rank, least=0)
    sizes = None if output_size is None else as_per_axis(op, "output_size", output_size, rank)
    if sizes and any(extra):
        raise ValueError(f"{op}: give output_padding {extra} or output_size {sizes}, not both.")
    if any(n >= max(steps) for n, *steps in zip(extra, stride, dilation, strict=True)):
        raise ValueError(
            f"{op}: output_padding is {output_padding}, but must be less than the stride, "
            f"{list(stride)}, or the dilation, {list(dilation)}."
        )
    if sizes or any(extra):
        # The padding crops the result, so less of it at the end of an axis lengthens that.
        amounts = amounts or _same_amounts(op, x, weight, stride)
        amounts = tuple([n - i % 2 * extra[i // 2] for i, n in enumerate(amounts)])
    y = convolution_transpose(x, weight, bias, stride, amounts, dilation, groups, sizes)
    return to_channels_last(y) if channels_last else y


def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Slide filters over sequences. ``weight`` is [out, in / groups, length]."""
    return convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format)


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Slide filters over images. ``weight`` is [out, in / groups, height, width].

    Args:
        x: Images, in ``data_format``.
        weight: The filters.
        bias: A value for each output channel.
        stride: The step between windows, as one number or as height and width.
        padding: Zeros around the image: one width, one for each axis, ``[top, bottom, left,
            right]``, "SAME" or "VALID".
        dilation: The step between a filter's elements.
        groups: The number of groups of channels. An output sees only the inputs of its group.
        data_format: "NCHW", or "NHWC" for channels last.

    >>> paddle.nn.functional.conv2d(paddle.ones([1, 1, 2, 3]), paddle.ones([1, 1, 2, 2])).tolist()
    [[[[4.0, 4.0]]]]
    """
    return convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format)


def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Slide filters over volumes. ``weight`` is [out, in / groups, depth, height, width]."""
    return convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format)


def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    output_padding: IntsLike = 0,
    groups: int = 1,
    dilation: IntsLike = 1,
    output_size: IntsLike | None = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Apply the transpose of `conv1d`. ``weight`` is [in, out / groups, length].

    A stride maps several sizes to one. ``output_padding`` or ``output_size`` picks among them.
    """
    settings = stride, padding, output_padding, dilation, groups, output_size, data_format
    return convolve_transposed(1, x, weight, bias, *settings)


def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    output_padding: IntsLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    output_size: IntsLike | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Apply the transpose of `conv2d`. ``weight`` is [in, out / groups, height, width].

    A stride maps several sizes to one. ``output_padding`` or ``output_size`` picks among them.
    """
    settings = stride, padding, output_padding, dilation, groups, output_size, data_format
    return convolve_transposed(2, x, weight, bias, *settings)


def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    output_padding: IntsLike = 0,
    groups: int = 1,
    dilation: IntsLike = 1,
    output_size: IntsLike | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Apply the transpose of `conv3d`. ``weight`` is [in, out / groups, depth, height, width].

    A stride maps several sizes to one. ``output_padding`` or ``output_size`` picks among them.
    """
    settings = stride, padding, output_padding, dilation, groups, output_size, data_format
    return convolve_transposed(3, x, weight, bias, *settings)
