"""Fully connected layers, embeddings, PReLU and bilinear products."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from paddle import _lazy
from paddle.static.nn._helper import Helper, activate
from sampan.core import Tensor, ops
from sampan.core.arguments import as_list, require_tensors
from sampan.core.dtypes import DTypeLike
from sampan.nn import functional as F
from sampan.nn.initializer import Constant
from sampan.nn.parameters import ParamAttrLike
from sampan.static.static_mode import operator

__all__ = ["bilinear_tensor_product", "embedding", "fc", "prelu"]


def fc(
    x: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: ParamAttrLike | Sequence[ParamAttrLike] = None,
    bias_attr: ParamAttrLike = None,
    activation: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Map the axes from ``num_flatten_dims`` on to ``size`` features.

    Several inputs each get a weight, and their products are added.
    """
    inputs, attrs = as_list(x) or [x], as_list(weight_attr) or [None]
    if len(attrs) not in (1, len(inputs)):
        raise ValueError(f"fc: there are {len(inputs)} inputs but {len(attrs)} weight attrs.")
    for each in inputs:
        require_tensors("fc", x=each)
    helper, products = Helper("fc", name, inputs[0].dtype), []
    for each, attr in zip(inputs, attrs * (len(inputs) // len(attrs)), strict=True):
        axis = each.ndim - 1 if num_flatten_dims == -1 else num_flatten_dims
        weight = helper.required_weight([math.prod(helper.sizes(each, axis)), size], attr)
        with operator("mul"):
            products.append(F.linear(each.flatten(axis) if each.ndim > axis + 1 else each, weight))
    with operator("sum"):
        y: Tensor = functools.reduce(ops.add, products)
    if (bias := helper.bias([size], bias_attr)) is not None:
        with operator("elementwise_add"):
            y = y + bias
    return activate(y, activation)


def embedding(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: ParamAttrLike = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Look up each id in a table of shape ``size``, along a new last axis.

    ``is_sparse`` gives the table its gradient as rows. ``is_distributed`` is a hint: it is local.
    """
    weight = Helper("embedding", None, dtype).required_weight(size, param_attr)
    with operator("lookup_table_v2"):
        return F.embedding(input, weight, padding_idx, sparse=is_sparse)


def prelu(
    x: Tensor,
    mode: str,
    param_attr: ParamAttrLike = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Multiply negative elements by a learned slope: for "all", each "channel" or "element"."""
    require_tensors("prelu", x=x)
    helper = Helper("prelu", name, x.dtype)
    if mode == "all":
        shape = [1]
    elif mode == "channel":
        channels = helper.channels(x, data_format)
        shape = [1, channels, 1, 1] if data_format.startswith("NC") else [1, 1, 1, channels]
    elif mode == "element":
        shape = [1, *helper.sizes(x, 1)]
    else:
        raise ValueError(f"prelu: mode is {mode!r}, but must be 'all', 'channel' or 'element'.")
    slopes = helper.required_weight(shape, param_attr, Constant(0.25))
    return apply_prelu(x, slopes, mode, data_format)


def apply_prelu(x: Tensor, slopes: Tensor, mode: str, data_format: str = "NCHW") -> Tensor:
    """Compute `prelu` with given slopes."""
    require_tensors("prelu", x=x)
    with operator("prelu"):
        if mode == "element":
            return F.prelu(x.flatten(1), slopes.flatten()).reshape([-1, *slopes.shape[1:]])
        return F.prelu(x, slopes.flatten(), data_format)


def bilinear_tensor_product(
    x: Tensor,
    y: Tensor,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
) -> Tensor:
    """Return ``x @ weight[k] @ y + bias[k]`` for each pair of rows, and ``size`` values of k."""
    require_tensors("bilinear_tensor_product", x=x, y=y)
    helper = Helper("bilinear_tensor_product", name, x.dtype)
    weight = helper.required_weight([size, *helper.sizes(x, 1), *helper.sizes(y, 1)], param_attr)
    return activate(apply_bilinear(x, y, weight, helper.bias([1, size], bias_attr)), act)


def apply_bilinear(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Compute `bilinear_tensor_product` with given parameters."""
    with operator("bilinear_tensor_product"):
        return F.bilinear(x, y, weight, bias)


__getattr__, __dir__ = _lazy.attach(__name__)
