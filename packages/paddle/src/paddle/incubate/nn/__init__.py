"""Layers that Paddle fuses for GPUs. Here they are composed, and plans fuse what they can."""

from __future__ import annotations

from paddle import _layer_methods, _lazy
from paddle._refusals import not_offered
from paddle.incubate.nn import functional
from paddle.incubate.nn._transformer import (
    FusedBiasDropoutResidualLayerNorm,
    FusedFeedForward,
    FusedMultiHeadAttention,
    FusedTransformerEncoderLayer,
)
from sampan.core import Tensor
from sampan.nn import Layer
from sampan.nn.layers.functional_layer import FunctionalLayer
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "FusedBiasDropoutResidualLayerNorm",
    "FusedDropoutAdd",
    "FusedFeedForward",
    "FusedLinear",
    "FusedMultiHeadAttention",
    "FusedTransformerEncoderLayer",
]

FusedMultiTransformer = not_offered("FusedMultiTransformer", "the GPU kernels for serving")


class FusedDropoutAdd(FunctionalLayer, function=functional.fused_dropout_add, inputs=2):
    """Computes `functional.fused_dropout_add`."""


class FusedLinear(Layer):
    """A Linear, whose weight may be stored transposed."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        transpose_weight: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.transpose_weight = transpose_weight
        shape = [out_features, in_features] if transpose_weight else [in_features, out_features]
        self.weight = self.create_parameter(shape, weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        """Map the last axis of ``input``."""
        return functional.fused_linear(input, self.weight, self.bias, self.transpose_weight)


__getattr__, __dir__ = _lazy.attach(__name__)
