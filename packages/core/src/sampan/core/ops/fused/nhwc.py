"""Convolution and pooling of images laid out (batch, height, width, channel), for plans to use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core.dispatch.op import Role, composite, registered_ops
from sampan.core.dispatch.shape_inference import Spec, require_same_dtype, shapes_match
from sampan.core.ops.nn.conv import Steps, _infer_convolution, convolution
from sampan.core.ops.nn.pool import Sizes, _infer_pool, avg_pool, max_pool
from sampan.core.ops.nn.window import Padding, to_channels_first, to_channels_last
from sampan.core.tensor import Tensor

__all__: list[str] = []


def _last(infer: Callable[..., Spec]) -> Callable[..., Spec]:
    """Return the inference of a channels-first op, for images that have their channels last."""

    def infer_last(x: Spec, *others: Any) -> Spec:
        if x.ndim != 4:
            raise ValueError(f"x has shape {x.shape}, but must be 4-D.")
        batch, height, width, channels = x.shape
        y = infer(Spec([batch, channels, height, width], x.dtype), *others)
        return Spec([y.shape[0], *y.shape[2:], y.shape[1]], y.dtype)

    return infer_last


def infer_convolution_last(
    x: Spec, weight: Spec, bias: Spec | None, residual: Spec | None, activation: str, *geometry: Any
) -> Spec:
    y = _last(_infer_convolution)(x, weight, bias, *geometry)
    require_same_dtype(x=x, residual=residual)
    if residual is not None and not shapes_match(residual.shape, y.shape):
        raise ValueError(f"residual has shape {residual.shape}, but the result has {y.shape}.")
    op = registered_ops().get(activation)
    if activation and (op is None or [each.role for each in op.parameters] != [Role.TENSOR]):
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
) -> Tensor:
    """Convolve, add ``residual``, and apply the op named ``activation`` unless that is empty."""
    y = convolution(to_channels_first(x), weight, bias, stride, padding, dilation, groups)
    y = to_channels_last(y) if residual is None else to_channels_last(y) + residual
    return registered_ops()[activation](y) if activation else y


@composite(infer=_last(_infer_pool))
def max_pool_last(
    x: Tensor, size: Sizes, stride: Sizes, padding: Padding, ceil_mode: bool, adaptive: bool
) -> Tensor:
    """Do `max_pool` with the channels last."""
    return to_channels_last(
        max_pool(to_channels_first(x), size, stride, padding, ceil_mode, adaptive)
    )


@composite(infer=_last(_infer_pool))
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
