"""Layers that make their own parameters."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

from paddle.fluid._adapting import Helper, activate, builds, operator
from paddle.fluid.layers._arithmetic import elementwise_add
from paddle.fluid.layers._shaping import _without_last_axis
from paddle.static import nn
from sampan.core import Tensor, unique_name
from sampan.core.dtypes import DTypeLike
from sampan.nn import functional as F
from sampan.nn._parameters import ParamAttrLike

__all__ = [
    "batch_norm",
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
]

_P = ParamSpec("_P")


def _adapted(function: Callable[_P, Tensor], is_convolution: bool = False) -> Callable[_P, Tensor]:
    """Adapt a layer of `static.nn` that has kept Paddle 1.8's signature.

    The activation gets 1.8's defaults, and a convolution's bias an operator of its own.
    """
    signature, kind = inspect.signature(function), function.__name__

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> Tensor:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given: dict[str, Any] = bound.arguments
        act, bias_attr = given["act"], given["bias_attr"]
        given.update(act=None, name=given["name"] or unique_name.generate(kind))
        if is_convolution:
            given["bias_attr"] = False
        y = function(*bound.args, **bound.kwargs)
        if is_convolution and bias_attr is not False:
            bias = Helper(kind, given["name"], y.dtype).bias([given["num_filters"]], bias_attr)
            y = elementwise_add(y, bias, 1 if given["data_format"].startswith("NC") else -1)
        return activate(y, act)

    return builds(call)


conv2d = _adapted(nn.conv2d, is_convolution=True)
conv2d_transpose = _adapted(nn.conv2d_transpose, is_convolution=True)
conv3d = _adapted(nn.conv3d, is_convolution=True)
conv3d_transpose = _adapted(nn.conv3d_transpose, is_convolution=True)
batch_norm = _adapted(nn.batch_norm)
group_norm = _adapted(nn.group_norm)
layer_norm = _adapted(nn.layer_norm)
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
    return activate(nn.fc(input, size, num_flatten_dims, param_attr, bias_attr, None, name), act)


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

    ``is_sparse`` and ``is_distributed`` are hints: the table and its gradient are dense and local.
    """
    weight = Helper("embedding", None, dtype).required_weight(size, param_attr)
    with operator("lookup_table"):
        return F.embedding(_without_last_axis("embedding", input), weight, padding_idx)


@builds
def prelu(
    x: Tensor, mode: str, param_attr: ParamAttrLike = None, name: str | None = None
) -> Tensor:
    """Multiply negative elements by a learned slope: for "all", each "channel" or "element"."""
    return nn.prelu(x, mode, param_attr, name=name)
