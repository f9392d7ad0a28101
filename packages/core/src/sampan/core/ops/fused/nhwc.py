"""Ops on images that are laid out (batch, height, width, channel), for plans to use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sampan.core.dispatch.op import Op, Role, composite, registered_ops
from sampan.core.dispatch.shape_inference import Spec, require_same_dtype, shapes_match
from sampan.core.ops.concat_split import concat, stack
from sampan.core.ops.nn.activation import gelu, hardtanh, relu
from sampan.core.ops.nn.conv import (
    Steps,
    _infer_convolution,
    _infer_transpose,
    convolution,
    convolution_transpose,
)
from sampan.core.ops.nn.pool import Sizes, _infer_pool, avg_pool, max_pool
from sampan.core.ops.nn.window import Padding, to_channels_first, to_channels_last
from sampan.core.tensor import Tensor

__all__: list[str] = []

NHWC_FORMS: dict[Op[Any], Op[Any]] = {}
"""For an op of one NCHW image ``x``, the op that takes the same arguments with ``x`` as NHWC."""

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "": lambda x: x,
    "relu6": lambda x: hardtanh(x, 0.0, 6.0),
    "gelu": gelu,
}


def channels_last(infer: Callable[..., Spec]) -> Callable[..., Spec]:
    """Return the inference of a channels-first op, for images that have their channels last."""

    def infer_last(x: Spec, *others: Any) -> Spec:
        if x.ndim != 4:
            raise ValueError(f"x has shape {x.shape}, but must be 4-D.")
        batch, height, width, channels = x.shape
        y = infer(Spec([batch, channels, height, width], x.dtype), *others)
        return Spec([y.shape[0], *y.shape[2:], y.shape[1]], y.dtype)

    return infer_last


_infer_plain_convolution = channels_last(_infer_convolution)


def infer_convolution_last(
    x: Spec, weight: Spec, bias: Spec | None, residual: Spec | None, activation: str, *geometry: Any
) -> Spec:
    y = _infer_plain_convolution(x, weight, bias, *geometry[:4])
    require_same_dtype(x=x, residual=residual)
    if residual is not None and not shapes_match(residual.shape, y.shape):
        raise ValueError(f"residual has shape {residual.shape}, but the result has {y.shape}.")
    if activation in _ACTIVATIONS:
        return y
    op = registered_ops().get(activation)
    if op is None or [each.role for each in op.parameters] != [Role.TENSOR]:
        raise ValueError(f"activation is {activation!r}, but must name an op of one tensor.")
    return y


@composite(infer=infer_convolution_last)
def convolution_last(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    activation: str,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
    scale: float = 1.0,
    shift: float = 0.0,
) -> Tensor:
    """Convolve, add ``residual``, apply ``activation``, and last ``scale`` and ``shift``.

    The activation is empty, "relu6", "gelu", or the name of an op that has no attributes.
    """
    y = convolution(to_channels_first(x), weight, bias, stride, padding, dilation, groups)
    y = to_channels_last(y) if residual is None else to_channels_last(y) + residual
    y = (_ACTIVATIONS.get(activation) or registered_ops()[activation])(y)
    return y if (scale, shift) == (1, 0) else y * scale + shift


@composite(infer=channels_last(_infer_transpose))
def convolution_transpose_last(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
    output_size: Steps | None,
) -> Tensor:
    """Do `convolution_transpose` with the channels last."""
    geometry = stride, padding, dilation, groups, output_size
    return to_channels_last(convolution_transpose(to_channels_first(x), weight, bias, *geometry))


@composite(infer=channels_last(_infer_pool))
def max_pool_last(
    x: Tensor, size: Sizes, stride: Sizes, padding: Padding, ceil_mode: bool, adaptive: bool
) -> Tensor:
    """Do `max_pool` with the channels last."""
    return to_channels_last(
        max_pool(to_channels_first(x), size, stride, padding, ceil_mode, adaptive)
    )


@composite(infer=channels_last(_infer_pool))
def avg_pool_last(
    x: Tensor,
    size: Sizes,
    stride: Sizes,
    padding: Padding,
    ceil_mode: bool,
    adaptive: bool,
    exclusive: bool,
    divisor: float | None,
) -> Tensor:
    """Do `avg_pool` with the channels last."""
    windows = size, stride, padding, ceil_mode, adaptive
    return to_channels_last(avg_pool(to_channels_first(x), *windows, exclusive, divisor))


@composite(infer=channels_last(lambda x: Spec([*x.shape[:2], 1, 1], x.dtype)))
def global_average_last(x: Tensor) -> Tensor:
    """Average the pixels of each image."""
    return x.mean([1, 2], keepdim=True)


NHWC_FORMS.update({max_pool: max_pool_last, avg_pool: avg_pool_last})


def _infer_concat(x: Sequence[Spec], scale: Spec | None, shift: Spec | None, rectify: bool) -> Spec:
    if not x or not all(
        each.ndim == 4 and each.dtype is x[0].dtype and shapes_match(each.shape[:3], x[0].shape[:3])
        for each in x
    ):
        raise ValueError(f"x is {list(x)}, but must be images that differ only in their channels.")
    channels = sum(each.shape[3] for each in x)
    require_same_dtype(x=x[0], scale=scale, shift=shift)
    if (scale or shift or rectify) and not all(
        each and shapes_match(each.shape, [channels]) for each in (scale, shift)
    ):
        raise ValueError(f"scale is {scale} and shift is {shift}, but each must be [{channels}].")
    return Spec([*x[0].shape[:3], channels], x[0].dtype)


@composite(infer=_infer_concat)
def concat_last(
    x: Sequence[Tensor], scale: Tensor | None, shift: Tensor | None, rectify: bool
) -> Tensor:
    """Join the channels of images. If ``scale`` is given, apply it, ``shift``, and perhaps ReLU."""
    y = concat(x, 3)
    y = y if scale is None or shift is None else y * scale + shift
    return relu(y) if rectify else y


def _infer_interleave(x: Sequence[Spec]) -> Spec:
    if not all(shapes_match(each.shape, x[0].shape) for each in x):
        raise ValueError(f"x is {list(x)}, but must be images of one shape.")
    return _infer_concat(x, None, None, False)


@composite(infer=_infer_interleave)
def interleave_last(x: Sequence[Tensor]) -> Tensor:
    """Join images by taking a channel from each in turn, as a channel shuffle does its groups."""
    return stack(x, 4).flatten(3)
