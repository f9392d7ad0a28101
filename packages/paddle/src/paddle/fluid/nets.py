"""Common stacks of layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.fluid import layers
from paddle.fluid._adapting import layer
from sampan.core import Tensor
from sampan.core.arguments import IntsLike
from sampan.nn import functional as F
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "glu",
    "img_conv_group",
    "scaled_dot_product_attention",
    "sequence_conv_pool",
    "simple_img_conv_pool",
]


def simple_img_conv_pool(
    input: Tensor,
    num_filters: int,
    filter_size: IntsLike,
    pool_size: IntsLike,
    pool_stride: IntsLike,
    pool_padding: IntsLike = 0,
    pool_type: str = "max",
    global_pooling: bool = False,
    conv_stride: IntsLike = 1,
    conv_padding: IntsLike = 0,
    conv_dilation: IntsLike = 1,
    conv_groups: int = 1,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    act: str | None = None,
    use_cudnn: bool = True,
) -> Tensor:
    """Apply `conv2d` and then `pool2d`."""
    geometry = conv_stride, conv_padding, conv_dilation, conv_groups
    y = layers.conv2d(input, num_filters, filter_size, *geometry, param_attr, bias_attr, act=act)
    return layers.pool2d(y, pool_size, pool_type, pool_stride, pool_padding, global_pooling)


def img_conv_group(
    input: Tensor,
    conv_num_filter: Sequence[int],
    pool_size: IntsLike,
    conv_padding: IntsLike = 1,
    conv_filter_size: IntsLike = 3,
    conv_act: str | None = None,
    param_attr: ParamAttrLike | Sequence[ParamAttrLike] = None,
    conv_with_batchnorm: bool | Sequence[bool] = False,
    conv_batchnorm_drop_rate: float | Sequence[float] = 0.0,
    pool_stride: IntsLike = 1,
    pool_type: str = "max",
    use_cudnn: bool = True,
) -> Tensor:
    """Apply several convolutions, with batch norm and dropout if asked, and then `pool2d`.

    A setting of the convolutions is one for all, or a list with one for each.
    """

    def each(name: str, setting: Any) -> Sequence[Any]:
        if not isinstance(setting, (list, tuple)):
            return [setting] * len(conv_num_filter)
        if len(setting) != len(conv_num_filter):
            raise ValueError(
                f"img_conv_group: {name} is {setting}, but there are {len(conv_num_filter)} layers."
            )
        return setting

    y = input
    for filters, size, padding, attr, is_normalised, rate in zip(
        conv_num_filter,
        each("conv_filter_size", conv_filter_size),
        each("conv_padding", conv_padding),
        each("param_attr", param_attr),
        each("conv_with_batchnorm", conv_with_batchnorm),
        each("conv_batchnorm_drop_rate", conv_batchnorm_drop_rate),
        strict=True,
    ):
        act = None if is_normalised else conv_act
        y = layers.conv2d(y, filters, size, padding=padding, param_attr=attr, act=act)
        if is_normalised:
            y = layers.batch_norm(y, conv_act)
            y = layers.dropout(y, rate) if rate else y
    return layers.pool2d(y, pool_size, pool_type, pool_stride)


def sequence_conv_pool(
    input: Tensor,
    num_filters: int,
    filter_size: int,
    param_attr: ParamAttrLike = None,
    act: str | None = "sigmoid",
    pool_type: str = "max",
    bias_attr: ParamAttrLike = None,
) -> Tensor:
    """Apply `sequence_conv` and then `sequence_pool`."""
    y = layers.sequence_conv(
        input, num_filters, filter_size, bias_attr=bias_attr, param_attr=param_attr, act=act
    )
    return layers.sequence_pool(y, pool_type)


@layer()
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Multiply the first half of ``input`` along ``dim`` by the sigmoid of the second."""
    return F.glu(input, dim)


def scaled_dot_product_attention(
    queries: Tensor, keys: Tensor, values: Tensor, num_heads: int = 1, dropout_rate: float = 0.0
) -> Tensor:
    """Attend over [batch, length, features] inputs. Several heads first project each input."""
    shapes = [x.shape for x in (queries, keys, values)]
    if any(len(shape) != 3 or shape[-1] < 0 or shape[-1] % num_heads for shape in shapes):
        raise ValueError(
            f"scaled_dot_product_attention: the inputs have shapes {shapes}, but each needs three "
            f"axes, and a known last size that divides into {num_heads} heads."
        )

    def heads(x: Tensor) -> Tensor:
        x = x if num_heads == 1 else layers.fc(x, x.shape[-1], 2)
        split = layers.reshape(x, [0, 0, num_heads, x.shape[-1] // num_heads])
        return layers.transpose(split, [0, 2, 1, 3])

    q, k, v = map(heads, (queries, keys, values))
    weights = layers.softmax(layers.matmul(q, k, transpose_y=True, alpha=k.shape[-1] ** -0.5))
    weights = layers.dropout(weights, dropout_rate) if dropout_rate else weights
    mixed = layers.transpose(layers.matmul(weights, v), [0, 2, 1, 3])
    return layers.reshape(mixed, [0, 0, values.shape[-1]])
