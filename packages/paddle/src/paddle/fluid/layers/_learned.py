"""Layers that make their own parameters."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

from paddle.fluid._adapting import Helper, activate, builds, named, operator
from paddle.fluid.layers._arithmetic import _aligned
from paddle.fluid.layers._shaping import _without_last_axis
from paddle.static import nn
from sampan.core import Tensor, ops, unique_name
from sampan.core.dtypes import DTypeLike
from sampan.nn import functional as F
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "batch_norm",
    "bilinear_tensor_product",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "embedding",
    "fc",
    "group_norm",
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
    """Map the axes from ``num_flatten_dims`` on to ``size`` features, adding up several inputs."""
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
