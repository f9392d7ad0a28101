"""The primitive of group and instance normalization, with the channels on the second axis."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec, is_divisible, product
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.nn import norm
from sampan.core.ops.shape import reshape, reshape_like

__all__: list[str] = []


def _rows(x: Tensor, groups: int) -> Tensor:
    return reshape(x, [0, groups, -1])


def _by_channel(vector: Tensor, x: Tensor) -> Tensor:
    return reshape(vector, norm.channel_shape(x.ndim, 1))


def _infer(
    x: Spec, weight: Spec | None, bias: Spec | None, groups: int, epsilon: float
) -> list[Spec]:
    norm.require_channels(x, 1, epsilon, weight=weight, bias=bias)
    if groups < 0 or not is_divisible(x.shape[1], groups or 1):
        raise ValueError(f"x has shape {x.shape}, whose channels do not make {groups} groups.")
    return [x, Spec([3, product([x.shape[0], groups or x.shape[1]])], norm.working_dtype(x))]


@composite(infer=_infer, auxiliary=1, traits=Trait.AUTOCAST_FLOAT32 | Trait.AUTOCAST_MIXED)
def group_norm_op(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, epsilon: float
) -> list[Tensor]:
    """Normalize ``groups`` sets of channels in each sample, or with 0 each channel."""
    rows, moments = norm.layer_norm(_rows(x, groups), None, None, (UNKNOWN,), epsilon)
    y = reshape_like(rows, x)
    y = y if weight is None else y * _by_channel(weight, x)
    return [(y if bias is None else y + _by_channel(bias, x)).astype(x.dtype), moments]


def _infer_grad(
    grad: Spec, x: Spec, weight: Spec | None, moments: Spec, groups: int, epsilon: float
) -> list[Spec]:
    return norm.gradient_specs(grad, moments, _infer(x, weight, None, groups, epsilon), x.shape[1])


@group_norm_op.gradient("x", "weight", "bias")
@composite(infer=_infer_grad, constants=["auxiliary"])
def group_norm_grad_op(
    grad: Tensor, x: Tensor, weight: Tensor | None, auxiliary: Tensor, groups: int, epsilon: float
) -> list[Tensor]:
    wide = norm.working_dtype(x)
    grad, rows, axes = grad.astype(wide), _rows(x.astype(wide), groups), [0, *range(2, x.ndim)]
    scaled = _rows(grad if weight is None else grad * _by_channel(weight, x), groups)
    dx = norm.layer_norm_grad_op(scaled, rows, None, auxiliary, 1, epsilon)[0]
    y = reshape_like(norm.layer_norm(rows, None, None, (UNKNOWN,), epsilon)[0], x)
    return [reshape_like(dx, x).astype(x.dtype), (grad * y).sum(axes), grad.sum(axes)]
