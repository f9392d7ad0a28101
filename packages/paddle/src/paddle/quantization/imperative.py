"""The older interface of quantization-aware training, which PaddleSlim and the toolkits call."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from paddle import _lazy
from paddle._refusals import refuse
from paddle.nn.quant import functional_layers, quant_layers
from paddle.quantization.quantize import is_computing_leaf, replace_sublayers
from sampan import jit
from sampan.core import Tensor, no_grad
from sampan.core.arguments import require_choice
from sampan.nn import Conv2D, Conv2DTranspose, Identity, Layer, Linear
from sampan.nn.functional.quantization import abs_max
from sampan.nn.ops.quantization import dequantize, quantize
from sampan.static.static_mode import eager_mode

_QUANTIZED: dict[Any, Any] = {
    Conv2D: quant_layers.QuantizedConv2D,
    Conv2DTranspose: quant_layers.QuantizedConv2DTranspose,
    Linear: quant_layers.QuantizedLinear,
}
# Paddle's default names the last two, which exist only under model parallelism.
_TYPES = ("Conv2D", "Linear", "Conv2DTranspose", "ColumnParallelLinear", "RowParallelLinear")
_ARITHMETIC = tuple(
    getattr(functional_layers, name) for name in ("add", "subtract", "multiply", "divide")
)


class _StoredWeight(Layer):
    """Stands in for the quanter of a weight that no longer changes."""

    levels: Tensor
    scale: Tensor

    def __init__(self, layer: Any, quanter: quant_layers.FakeQuantAbsMax) -> None:
        super().__init__()
        self._layout = axis, bits = quanter._quant_axis, quanter._quant_bits
        with eager_mode(), no_grad():
            weight = (layer._weight_preprocess or Identity())(layer.weight)
            self.register_buffer("scale", scale := abs_max(weight, axis))
            self.register_buffer("levels", quantize(weight, scale, axis, bits, False))

    def forward(self, weight: Tensor) -> Tensor:
        return dequantize(self.levels, self.scale, *self._layout)


class ImperativeQuantAware:
    """Edits a model so that it trains with rounded weights and activations.

    ``onnx_format`` is a hint: the export always has ops that either kind of reader takes.
    """

    def __init__(
        self,
        quantizable_layer_type: Sequence[Any] = _TYPES,
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "moving_average_abs_max",
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        fuse_conv_bn: bool = False,
        weight_preprocess_layer: Any = None,
        act_preprocess_layer: Any = None,
        weight_quantize_layer: Any = None,
        act_quantize_layer: Any = None,
        onnx_format: bool = False,
    ) -> None:
        name, kinds = type(self).__name__, quant_layers.QUANTIZE_TYPES
        if fuse_conv_bn:
            refuse(name, "fusing layers before they are quantized (fuse_conv_bn)")
        types = [getattr(each, "__name__", each) for each in quantizable_layer_type]
        for each in types:
            require_choice(name, "quantizable_layer_type", each, _TYPES)
        require_choice(name, "weight_quantize_type", weight_quantize_type, kinds)
        require_choice(name, "activation_quantize_type", activation_quantize_type, kinds[:2])
        self._classes = {old: new for old, new in _QUANTIZED.items() if old.__name__ in types}
        self._moving_rate = moving_rate
        self._settings = (
            *(
                weight_bits,
                activation_bits,
                moving_rate,
                weight_quantize_type,
                activation_quantize_type,
            ),
            *(
                weight_preprocess_layer,
                act_preprocess_layer,
                weight_quantize_layer,
                act_quantize_layer,
            ),
        )

    def _replacement(self, layer: Layer) -> Layer | None:
        if isinstance(layer, quant_layers.MAOutputScaleLayer):
            raise ValueError("ImperativeQuantAware.quantize: the model is already quantized.")
        if isinstance(layer, _ARITHMETIC):
            return quant_layers.FakeQuantMAOutputScaleLayer(layer, moving_rate=self._moving_rate)
        # A subclass with a forward of its own computes something else than the stand-in would.
        found = (
            new
            for old, new in self._classes.items()
            if isinstance(layer, old) and type(layer).forward is old.forward
        )
        if (kind := next(found, None)) and not getattr(layer, "skip_quant", False):
            layer = kind(layer, *self._settings)
        elif not is_computing_leaf(layer) or type(layer).__module__ == quant_layers.__name__:
            return None
        return quant_layers.MAOutputScaleLayer(layer, self._moving_rate)

    def quantize(self, model: Layer) -> Layer:
        """Edit the model, and return it. A layer whose ``skip_quant`` is true is not rounded."""
        replace_sublayers(model, self._replacement)
        return model

    def save_quantized_model(
        self, layer: Layer, path: str, input_spec: Any = None, **config: Any
    ) -> None:
        """Do ``jit.save``, with the weights stored as their levels."""
        # Paddle 3's predictor fails on a graph that quantizes its own weights.
        with contextlib.ExitStack() as stack:
            for each in layer.sublayers(include_self=True):
                quanter = each._sub_layers.get("_fake_quant_weight")
                if isinstance(quanter, quant_layers.FakeQuantAbsMax):
                    stack.callback(setattr, each, "_fake_quant_weight", quanter)
                    each._fake_quant_weight = _StoredWeight(each, quanter)
            with eager_mode():  # PaddleSlim switches to static mode first.
                jit.save(layer, path, input_spec, **config)


__getattr__, __dir__ = _lazy.attach(__name__)
