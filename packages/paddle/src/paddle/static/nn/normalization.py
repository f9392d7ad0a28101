"""Normalisation layers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from paddle.static.nn._helper import Helper, activate
from sampan.core import DType, Tensor, no_grad
from sampan.core.arguments import as_axis, require_tensors
from sampan.core.dtypes import DTypeLike
from sampan.core.promotion import promote_types
from sampan.nn import functional as F
from sampan.nn.functional.norm import spectrally_normalized
from sampan.nn.initializer import Constant, Normal
from sampan.nn.parameters import ParamAttr, ParamAttrLike
from sampan.static.static_mode import operator

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "spectral_norm"]


def _helper(kind: str, name: str | None, x: Tensor) -> Helper:
    require_tensors(kind, input=x)
    return Helper(kind, name, promote_types(x.dtype, DType.FLOAT32))


def _affine(
    helper: Helper, size: int, param_attr: ParamAttrLike, bias_attr: ParamAttrLike
) -> tuple[Tensor | None, Tensor | None]:
    return helper.weight([size], param_attr, Constant(1.0)), helper.bias([size], bias_attr)


def batch_norm(
    input: Tensor,
    act: str | None = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Tensor:
    """Normalise each channel by the batch's statistics, or in testing by the running ones.

    ``in_place`` is a hint: the input is never overwritten.
    """
    helper = _helper("batch_norm", name, input)
    channels = helper.channels(input, data_layout)
    weight, bias = _affine(helper, channels, param_attr, bias_attr)

    def statistic(name: str | None, value: float) -> Tensor:
        average = do_model_average_for_mean_and_var
        attr = ParamAttr(name, Constant(value), trainable=False, do_model_average=average)
        return helper.required_weight([channels], attr)

    running = statistic(moving_mean_name, 0.0), statistic(moving_variance_name, 1.0)
    training = not (is_test or use_global_stats)
    with operator("batch_norm"):
        y = F.batch_norm(input, *running, weight, bias, training, momentum, epsilon, data_layout)
    return activate(y, act)


def layer_norm(
    input: Tensor,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-5,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalise over the axes from ``begin_norm_axis`` on."""
    helper = _helper("layer_norm", name, input)
    shape = helper.sizes(input, begin_norm_axis)
    attrs = param_attr if scale else False, bias_attr if shift else False
    weight, bias = _affine(helper, math.prod(shape), *attrs)
    with operator("layer_norm"):
        y = F.layer_norm(input, shape, weight, bias, epsilon)
    return activate(y, act)


def group_norm(
    input: Tensor,
    groups: int,
    epsilon: float = 1e-5,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each sample's channels in ``groups`` equal groups."""
    helper = _helper("group_norm", name, input)
    weight, bias = _affine(helper, helper.channels(input, data_layout), param_attr, bias_attr)
    with operator("group_norm"):
        y = F.group_norm(input, groups, epsilon, weight, bias, data_layout)
    return activate(y, act)


def instance_norm(
    input: Tensor,
    epsilon: float = 1e-5,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    name: str | None = None,
) -> Tensor:
    """Normalise each channel of each sample."""
    helper = _helper("instance_norm", name, input)
    weight, bias = _affine(helper, helper.channels(input, "NCHW"), param_attr, bias_attr)
    with operator("instance_norm"):
        return F.instance_norm(input, weight=weight, bias=bias, eps=epsilon)


def spectral_norm(
    weight: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: str | None = None
) -> Tensor:
    """Divide ``weight`` by an estimate of its largest singular value, with ``dim`` as the rows."""
    helper = _helper("spectral_norm", name, weight)
    u, v = singular_vectors(helper.name, helper.sizes(weight, 0), dim, weight.dtype)
    return apply_spectral_norm(weight, u, v, dim, power_iters, eps)


def singular_vectors(scope: str, shape: Sequence[int], dim: int, dtype: DTypeLike) -> list[Tensor]:
    """Make the two vectors from which the power iteration of `spectral_norm` starts."""
    rows = shape[as_axis("spectral_norm", dim, len(shape), "dim")]
    helper, attr = Helper("spectral_norm", scope, dtype), ParamAttr(trainable=False)
    sizes = rows, math.prod(shape) // rows
    return [helper.required_weight([size], attr, Normal()) for size in sizes]


def apply_spectral_norm(
    weight: Tensor, u: Tensor, v: Tensor, dim: int, power_iters: int, eps: float
) -> Tensor:
    """Compute `spectral_norm` from given vectors, which stay as they are."""
    with operator("spectral_norm"):
        return spectrally_normalized(weight, u, v, dim, power_iters, eps)[0]
