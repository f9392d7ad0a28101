"""Layers that make their own parameters."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

from paddle.fluid._adapting import Helper, activate, builds, named, operator
from paddle.fluid.layers._arithmetic import _aligned
from paddle.fluid.layers._shaping import _without_last_axis
from paddle.static import nn
from sampan.core import Tensor, ops, unique_name
from sampan.core.arguments import IntsLike, as_list, require_choice, require_rank
from sampan.core.dtypes import DTypeLike, Kind
from sampan.nn import functional as F
from sampan.nn.functional.arguments import as_per_axis
from sampan.nn.functional.detection.roi import deform_conv2d
from sampan.nn.initializer import Normal
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "batch_norm",
    "bilinear_tensor_product",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "deformable_conv",
    "embedding",
    "fc",
    "group_norm",
    "inplace_abn",
    "instance_norm",
    "layer_norm",
    "prelu",
    "spectral_norm",
]

_P = ParamSpec("_P")


def _adapted(function: Callable[_P, Tensor], steps: int = 0) -> Callable[_P, Tensor]:
    """Adapt a layer of `static.nn` that has kept Paddle 1.8's signature.

    The activation gets 1.8's defaults, and a convolution's bias an operator of its own. 1.8 makes
    ``steps`` temporaries before the result, which decides the result's name.
    """
    signature, kind = inspect.signature(function), function.__name__
    is_convolution = kind.startswith("conv")

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> Tensor:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given: dict[str, Any] = bound.arguments
        act, bias_attr = given["act"], given["bias_attr"]
        given.update(act=None, name=given["name"] or unique_name.generate(kind))
        if is_convolution:
            given["bias_attr"] = False
        if kind == "group_norm":  # It has only the parameters whose attrs are given.
            given.update(param_attr=given["param_attr"] or False, bias_attr=bias_attr or False)
        y = function(*bound.args, **bound.kwargs)
        if adds_bias := is_convolution and bias_attr is not False:
            bias = Helper(kind, given["name"], y.dtype).bias([given["num_filters"]], bias_attr)
            axis = 1 if given["data_format"].startswith("NC") else -1
            with operator("elementwise_add"):
                y = ops.add(*_aligned(kind, y, bias, axis))
        return named(activate(y, act), given["name"], steps + adds_bias + bool(act))

    return builds(call)


conv2d = _adapted(nn.conv2d)
conv2d_transpose = _adapted(nn.conv2d_transpose)
conv3d = _adapted(nn.conv3d)
conv3d_transpose = _adapted(nn.conv3d_transpose)
batch_norm = _adapted(nn.batch_norm, 2)
group_norm = _adapted(nn.group_norm, 2)
layer_norm = _adapted(nn.layer_norm, 2)
bilinear_tensor_product = _adapted(nn.bilinear_tensor_product)
spectral_norm = builds(nn.spectral_norm)
instance_norm = builds(nn.instance_norm)


@builds
def fc(
    input: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    param_attr: ParamAttrLike | Sequence[ParamAttrLike] = None,
    bias_attr: ParamAttrLike = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Map the axes from ``num_flatten_dims`` on to ``size`` features, adding up several inputs.

    Args:
        input: A variable, or a list of them that each get a weight.
        size: The number of outputs.
        num_flatten_dims: How many of the first axes stay. The others are flattened.
        param_attr, bias_attr: A `ParamAttr` for the weight, and for the bias or False for none.
        act: The name of an activation, such as "relu".
        name: Starts the names of the parameters and of the result.

    >>> paddle.enable_static()
    >>> image = paddle.fluid.layers.data("image", [28, 28])
    >>> list(paddle.fluid.layers.fc(image, 10, act="softmax").shape)
    [-1, 10]
    >>> paddle.disable_static()
    """
    for each in as_list(input):
        if isinstance(each, Tensor) and each.dtype.kind is not Kind.FLOATING:
            raise TypeError(f"fc: input is {each.dtype.label}, but must be floating. Cast it.")
    name = name or unique_name.generate("fc")
    y = nn.fc(input, size, num_flatten_dims, param_attr, bias_attr, None, name)
    sums = 0 if isinstance(input, Tensor) or len(input) == 1 else len(input)
    return named(activate(y, act), name, sums + (bias_attr is not False) + bool(act))


@builds
def embedding(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: ParamAttrLike = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Replace the last axis of ``input``, of size 1, with each id's row in a table of ``size``.

    ``is_sparse`` gives the table its gradient as rows. ``is_distributed`` is a hint: it is local.
    """
    helper = Helper("embedding", None, dtype)
    weight = helper.required_weight(size, param_attr)
    with operator("lookup_table"):
        ids = _without_last_axis("embedding", input)
        rows = F.embedding(ids, weight, padding_idx, sparse=is_sparse)
    return named(rows, helper.name)


@builds
def prelu(
    x: Tensor, mode: str, param_attr: ParamAttrLike = None, name: str | None = None
) -> Tensor:
    """Multiply negative elements by a learned slope: for "all", each "channel" or "element"."""
    return nn.prelu(x, mode, param_attr, name=name)


@builds
def inplace_abn(
    input: Tensor,
    act: str | None = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    data_layout: str = "NCHW",
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
    act_alpha: float = 1.0,
) -> Tensor:
    """Apply `batch_norm`, and "leaky_relu" or "elu" with ``act_alpha``. The input is kept."""
    require_choice("inplace_abn", "act", act or "identity", ("identity", "leaky_relu", "elu"))
    settings = is_test, momentum, epsilon, param_attr, bias_attr, data_layout, False
    names = name or unique_name.generate("inplace_abn"), moving_mean_name, moving_variance_name
    y = batch_norm(
        input, None, *settings, *names, do_model_average_for_mean_and_var, use_global_stats
    )
    if act in (None, "identity"):
        return y
    return F.elu(y, act_alpha) if act == "elu" else F.leaky_relu(y, act_alpha)


@builds
def deformable_conv(
    input: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    num_filters: int,
    filter_size: IntsLike,
    stride: IntsLike = 1,
    padding: IntsLike = 0,
    dilation: IntsLike = 1,
    groups: int | None = None,
    deformable_groups: int | None = None,
    im2col_step: int | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    modulated: bool = True,
    name: str | None = None,
) -> Tensor:
    """Convolve with taps that ``offset`` moves and ``mask`` scales. ``im2col_step`` is a hint."""
    require_rank("deformable_conv", input, [4])
    if modulated and mask is None:
        raise ValueError("deformable_conv: modulated is True, but there is no mask.")
    helper, groups = Helper("deformable_conv", name, input.dtype), groups or 1
    channels, window = (
        helper.channels(input, "NCHW"),
        as_per_axis(helper.kind, "filter_size", filter_size, 2),
    )
    initializer = Normal(0.0, math.sqrt(2 / (channels * math.prod(window))))
    weight = helper.required_weight(
        [num_filters, channels // groups, *window], param_attr, initializer
    )
    bias, geometry = helper.bias([num_filters], bias_attr), (stride, padding, dilation)
    with operator("deformable_conv" if modulated else "deformable_conv_v1"):
        shares = mask if modulated else None
        return deform_conv2d(
            input, offset, weight, bias, *geometry, deformable_groups or 1, groups, shares
        )
