"""Stand-ins for Linear and the convolutions, which compute with a weight that they are given."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor
from sampan.core.arguments import IntsLike
from sampan.core.ops.pad import pad_axes
from sampan.nn import Layer
from sampan.nn import functional as F


class Weighted(Layer):
    """Takes over a layer's parameters and hooks, so that its checkpoints keep their keys."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        for name, parameter in layer._parameters.items():
            self.add_parameter(name, parameter)
        self.weight, self.bias = layer.weight, layer.bias
        self._forward_pre_hooks = layer._forward_pre_hooks
        self._forward_post_hooks = layer._forward_post_hooks

    def _compute(self, x: Tensor, weight: Tensor) -> Tensor:
        return F.linear(x, weight, self.bias)


class WeightedConv(Weighted):
    """Stands in for a Conv2D."""

    def __init__(self, layer: Any) -> None:
        super().__init__(layer)
        self._stride, self._dilation, self._groups = layer._stride, layer._dilation, layer._groups
        self._padding_mode, self._data_format = layer._padding_mode, layer._data_format
        self._pairs = layer._padding_pairs()
        self._padding = 0 if self._pairs else layer._padding

    def _compute(self, x: Tensor, weight: Tensor) -> Tensor:
        x = pad_axes(x, self._pairs, self._padding_mode) if self._pairs else x
        settings = self._stride, self._padding, self._dilation, self._groups, self._data_format
        return F.conv2d(x, weight, self.bias, *settings)


class WeightedConvTranspose(WeightedConv):
    """Stands in for a Conv2DTranspose."""

    def __init__(self, layer: Any) -> None:
        super().__init__(layer)
        self._output_padding = layer.output_padding

    def _compute(self, x: Tensor, weight: Tensor, output_size: IntsLike | None = None) -> Tensor:
        extra = self._output_padding if output_size is None else 0
        return F.conv2d_transpose(
            x,
            weight,
            self.bias,
            self._stride,
            self._padding,
            extra,
            dilation=self._dilation,
            groups=self._groups,
            output_size=output_size,
            data_format=self._data_format,
        )
