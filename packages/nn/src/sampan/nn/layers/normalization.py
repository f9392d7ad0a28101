"""Layers that normalise each sample by its own statistics.

They then multiply by a weight, which starts at 1, and add a bias. False as an attr leaves one out.
"""

from __future__ import annotations

import math
from typing import Any

from sampan.core import Tensor
from sampan.core.arguments import IntsLike, as_shape
from sampan.core.dtypes import DTypeLike
from sampan.core.functional._checks import require_rank
from sampan.core.functional.normalization import group_norm, instance_norm
from sampan.core.ops.normalization import layer_norm
from sampan.nn._layer import Layer
from sampan.nn._parameters import ParamAttrLike
from sampan.nn.initializer import Constant

__all__ = ["GroupNorm", "InstanceNorm1D", "InstanceNorm2D", "InstanceNorm3D", "LayerNorm"]


def weight_and_bias(
    layer: Layer,
    size: int,
    weight_attr: ParamAttrLike,
    bias_attr: ParamAttrLike,
    dtype: DTypeLike | None = None,
) -> tuple[Any, Any]:
    """Make the two parameters of a normalisation layer."""
    weight = layer.create_parameter([size], weight_attr, dtype, default_initializer=Constant(1.0))
    return weight, layer.create_parameter([size], bias_attr, dtype, is_bias=True)


class LayerNorm(Layer):
    """Normalises over the last axes, whose sizes are ``normalized_shape``. Parameters are flat."""

    def __init__(
        self,
        normalized_shape: IntsLike,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._normalized_shape = list(as_shape("LayerNorm", normalized_shape))
        self._epsilon, self._weight_attr, self._bias_attr = epsilon, weight_attr, bias_attr
        size = math.prod(self._normalized_shape)
        self.weight, self.bias = weight_and_bias(self, size, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        """Return the normalised ``input``."""
        shape = tuple(self._normalized_shape)
        return layer_norm(input, self.weight, self.bias, shape, self._epsilon)[0]

    def extra_repr(self) -> str:
        """Return the settings."""
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"


class GroupNorm(Layer):
    """Normalises the channels in ``num_groups`` equal, consecutive groups."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_groups, self._num_channels, self._epsilon = num_groups, num_channels, epsilon
        self._weight_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        self.weight, self.bias = weight_and_bias(self, num_channels, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        """Return the normalised ``input``."""
        return group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )

    def extra_repr(self) -> str:
        """Return the settings."""
        return (
            f"num_groups={self._num_groups}, num_channels={self._num_channels}, "
            f"epsilon={self._epsilon}"
        )


class _InstanceNorm(Layer):
    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._epsilon, self._momentum = num_features, epsilon, momentum
        self._weight_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        self.scale, self.bias = weight_and_bias(self, num_features, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        require_rank(type(self).__name__, input, self._ranks)
        return instance_norm(
            input,
            weight=self.scale,
            bias=self.bias,
            eps=self._epsilon,
            data_format=self._data_format,
        )

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, epsilon={self._epsilon}"


class InstanceNorm1D(_InstanceNorm):
    """Like `InstanceNorm2D`, for sequences."""

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format, name)


class InstanceNorm2D(_InstanceNorm):
    """Normalises each channel of each image. The weight is named ``scale``.

    As in Paddle, it keeps no running statistics, so ``momentum`` has nothing to act on.
    """

    _ranks = (4,)


class InstanceNorm3D(_InstanceNorm):
    """Like `InstanceNorm2D`, for volumes."""

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format, name)
