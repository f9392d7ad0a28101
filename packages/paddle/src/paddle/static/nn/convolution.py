"""Convolution layers. ``use_cudnn`` is a hint."""

from __future__ import annotations

import importlib
import math

from paddle.static.nn._helper import Helper, activate
from sampan.core import Tensor
from sampan.core.arguments import IntsLike, require_tensors
from sampan.nn.functional.arguments import as_padding, as_per_axis, is_channels_last
from sampan.nn.functional.conv import PaddingLike, convolve, convolve_transposed
from sampan.nn.initializer import Normal
from sampan.nn.parameters import ParamAttrLike
from sampan.static.static_mode import operator

__all__ = ["conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose"]


def _start(
    kind: str, x: Tensor, filters: int, groups: int, name: str | None, data_format: str
) -> tuple[Helper, int]:
    """Return the layer's helper, and the number of channels that it takes."""
    require_tensors(kind, input=x)
    helper = Helper(kind, name, x.dtype)
    channels = helper.channels(x, data_format)
    if groups < 1 or channels % groups or filters % groups:
        raise ValueError(
            f"{kind}: {channels} channels and {filters} filters do not divide into {groups} groups."
        )
    return helper, channels


def _implied_window(
    helper: Helper,
    x: Tensor,
    rank: int,
    output_size: IntsLike | None,
    padding: PaddingLike,
    stride: IntsLike,
    dilation: IntsLike,
    data_format: str,
) -> list[int]:
    """Return the filter size with which a transposed convolution gives ``output_size``."""
    kind = helper.kind
    if output_size is None:
        raise ValueError(f"{kind}: give filter_size or output_size.")
    is_last = is_channels_last(kind, data_format, rank)
    amounts = as_padding(kind, padding, rank, is_last) or (0, 0) * rank
    axes = zip(
        helper.sizes(x, 2 - is_last, 2 - is_last + rank),
        as_per_axis(kind, "output_size", output_size, rank),
        as_per_axis(kind, "stride", stride, rank),
        as_per_axis(kind, "dilation", dilation, rank),
        strict=True,
    )
    return [
        (wanted - (size - 1) * step + sum(amounts[2 * i : 2 * i + 2]) - 1) // gap + 1
        for i, (size, wanted, step, gap) in enumerate(axes)
    ]


def _convolve(
    rank: int,
    x: Tensor,
    filters: int,
    filter_size: IntsLike,
    geometry: tuple[IntsLike, PaddingLike, IntsLike, int],
    attrs: tuple[ParamAttrLike, ParamAttrLike],
    name: str | None,
    data_format: str,
) -> Tensor:
    kind, groups = f"conv{rank}d", geometry[-1]
    helper, channels = _start(kind, x, filters, groups, name, data_format)
    window = as_per_axis(kind, "filter_size", filter_size, rank)
    initializer = Normal(0.0, math.sqrt(2 / (channels * math.prod(window))))
    weight = helper.required_weight([filters, channels // groups, *window], attrs[0], initializer)
    bias = helper.bias([filters], attrs[1])
    with operator(kind):
        return convolve(rank, x, weight, bias, *geometry, data_format)


def _convolve_transposed(
    rank: int,
    x: Tensor,
    filters: int,
    sizes: tuple[IntsLike | None, IntsLike | None],
    geometry: tuple[IntsLike, PaddingLike, IntsLike, int],
    attrs: tuple[ParamAttrLike, ParamAttrLike],
    name: str | None,
    data_format: str,
) -> Tensor:
    kind, (output_size, window) = f"conv{rank}d_transpose", sizes
    stride, padding, dilation, groups = geometry
    helper, channels = _start(kind, x, filters, groups, name, data_format)
    if window is None:
        window = _implied_window(
            helper, x, rank, output_size, padding, stride, dilation, data_format
        )
    shape = [channels, filters // groups, *as_per_axis(kind, "filter_size", window, rank)]
    weight, bias = helper.required_weight(shape, attrs[0]), helper.bias([filters], attrs[1])
    with operator(kind):
        return convolve_transposed(
            rank, x, weight, bias, stride, padding, 0, dilation, groups, output_size, data_format
        )


def conv2d(
    input: Tensor,
    num_filters: int,
    filter_size: IntsLike,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Slide ``num_filters`` learned filters over images."""
    geometry = stride, padding, dilation, 1 if groups is None else groups
    attrs = param_attr, bias_attr
    y = _convolve(2, input, num_filters, filter_size, geometry, attrs, name, data_format)
    return activate(y, act)


def conv2d_transpose(
    input: Tensor,
    num_filters: int,
    output_size: IntsLike | None = None,
    filter_size: IntsLike | None = None,
    padding: PaddingLike = 0,
    stride: IntsLike = 1,
    dilation: IntsLike = 1,
    groups: int | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Apply the transpose of `conv2d`. ``output_size`` can imply ``filter_size``."""
    geometry = stride, padding, dilation, 1 if groups is None else groups
    sizes, attrs = (output_size, filter_size), (param_attr, bias_attr)
    y = _convolve_transposed(2, input, num_filters, sizes, geometry, attrs, name, data_format)
    return activate(y, act)


def conv3d(
    input: Tensor,
    num_filters: int,
    filter_size: IntsLike,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCDHW",
) -> Tensor:
    """Slide ``num_filters`` learned filters over volumes."""
    geometry = stride, padding, dilation, 1 if groups is None else groups
    attrs = param_attr, bias_attr
    y = _convolve(3, input, num_filters, filter_size, geometry, attrs, name, data_format)
    return activate(y, act)


def conv3d_transpose(
    input: Tensor,
    num_filters: int,
    output_size: IntsLike | None = None,
    filter_size: IntsLike | None = None,
    padding: PaddingLike = 0,
    stride: IntsLike = 1,
    dilation: IntsLike = 1,
    groups: int | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCDHW",
) -> Tensor:
    """Apply the transpose of `conv3d`. ``output_size`` can imply ``filter_size``."""
    geometry = stride, padding, dilation, 1 if groups is None else groups
    sizes, attrs = (output_size, filter_size), (param_attr, bias_attr)
    y = _convolve_transposed(3, input, num_filters, sizes, geometry, attrs, name, data_format)
    return activate(y, act)


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    num_filters: int,
    filter_size: IntsLike,
    stride: IntsLike = 1,
    padding: IntsLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    deformable_groups: int = 1,
    im2col_step: int = 1,
    weight_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    name: str | None = None,
) -> Tensor:
    """Convolve with taps that ``offset`` moves and any ``mask`` scales. The step is a hint."""
    geometry = filter_size, stride, padding, dilation, groups, deformable_groups, im2col_step
    result: Tensor = importlib.import_module("paddle.fluid.layers").deformable_conv(
        x, offset, mask, num_filters, *geometry, weight_attr, bias_attr, mask is not None, name
    )
    return result
