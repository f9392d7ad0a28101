"""Layers that normalise."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from paddle.fluid._adapting import activate, operator
from paddle.fluid.dygraph.layers import Layer
from paddle.static.nn.normalization import apply_spectral_norm, singular_vectors
from sampan import nn
from sampan.core import Tensor
from sampan.core.dtypes import DTypeLike
from sampan.nn import functional as F
from sampan.nn.initializer import Constant
from sampan.nn.parameters import ParamAttrLike

__all__ = ["BatchNorm", "GroupNorm", "InstanceNorm", "LayerNorm", "SpectralNorm"]


def _affine(
    layer: Layer, size: int, param_attr: ParamAttrLike, bias_attr: ParamAttrLike
) -> tuple[Tensor | None, Tensor | None]:
    return (
        layer.create_parameter([size], param_attr, layer._dtype, False, Constant(1.0)),
        layer.create_parameter([size], bias_attr, layer._dtype, is_bias=True),
    )


class BatchNorm(Layer, nn.BatchNorm):
    """Batch normalisation of any rank, followed by the activation that ``act`` names."""

    def _activation(self, act: str) -> Callable[[Tensor], Tensor]:
        return functools.partial(activate, act=act)


class InstanceNorm(Layer):
    """Normalises each channel of each sample."""

    def __init__(
        self,
        num_channels: int,
        epsilon: float = 1e-5,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._epsilon = epsilon
        self.scale, self.bias = _affine(self, num_channels, param_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        """Return the normalised ``input``."""
        with operator("instance_norm"):
            return F.instance_norm(input, weight=self.scale, bias=self.bias, eps=self._epsilon)


class LayerNorm(Layer):
    """Normalises over the last axes, which have ``normalized_shape``."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        scale: bool = True,
        shift: bool = True,
        epsilon: float = 1e-5,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        shape = normalized_shape if isinstance(normalized_shape, Sequence) else [normalized_shape]
        self._normalized_shape, self._epsilon, self._act = list(shape), epsilon, act
        attrs = param_attr if scale else False, bias_attr if shift else False
        self.weight, self.bias = _affine(self, math.prod(shape), *attrs)

    def forward(self, input: Tensor) -> Tensor:
        """Return the normalised and activated ``input``."""
        with operator("layer_norm"):
            y = F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)
        return activate(y, self._act)


class GroupNorm(Layer):
    """Normalises each sample's channels in groups. It has a weight or a bias if given its attr."""

    def __init__(
        self,
        channels: int,
        groups: int,
        epsilon: float = 1e-5,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        act: str | None = None,
        data_layout: str = "NCHW",
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._groups, self._epsilon, self._act, self._layout = groups, epsilon, act, data_layout
        self.weight, self.bias = _affine(self, channels, param_attr or False, bias_attr or False)

    def forward(self, input: Tensor) -> Tensor:
        """Return the normalised and activated ``input``."""
        with operator("group_norm"):
            affine = self.weight, self.bias
            y = F.group_norm(input, self._groups, self._epsilon, *affine, self._layout)
        return activate(y, self._act)


class SpectralNorm(Layer):
    """Divides a weight by an estimate of its largest singular value, with ``dim`` as the rows."""

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._settings = dim, power_iters, eps
        self.weight_u, self.weight_v = singular_vectors(self.full_name(), weight_shape, dim, dtype)

    def forward(self, weight: Tensor) -> Tensor:
        """Return the normalised ``weight``."""
        return apply_spectral_norm(weight, self.weight_u, self.weight_v, *self._settings)
