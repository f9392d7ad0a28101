"""Puts quanters into a model, and later fixes their scales for export."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from typing import Any

from paddle._refusals import refuse
from paddle.nn.quant.format import ConvertibleQuantedLayer, LinearQuanterDequanter
from paddle.nn.quant.quant_layers import is_float_tensor
from paddle.quantization.config import QuantConfig
from paddle.quantization.factory import BaseQuanter
from sampan.nn import Identity, Layer


def replace_sublayers(model: Layer, replace: Callable[[Any], Layer | None]) -> None:
    """Put ``replace(layer)`` in each sublayer's place, or if that is None, look inside the layer.

    A layer that has several places is replaced by one layer.
    """
    made: dict[Layer, Layer | None] = {}

    def visit(parent: Layer) -> None:
        for name, layer in list(parent._sub_layers.items()):
            if layer is not None and layer not in made:
                made[layer] = replace(layer)
                if made[layer] is None:
                    visit(layer)
            if layer is not None and (new := made[layer]) is not None:
                parent._sub_layers[name] = new

    visit(model)


class ObserveWrapper(Layer):
    """Passes a layer's first input, or else its output, through an observer."""

    def __init__(self, observer: Layer | None, observed: Layer, observe_input: bool = True) -> None:
        super().__init__()
        self._observer, self._observed, self._observe_input = observer, observed, observe_input

    def _observe(self, x: Any) -> Any:
        return self._observer(x) if self._observer is not None and is_float_tensor(x) else x

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Call the layer."""
        if not self._observe_input:
            return self._observe(self._observed(*inputs, **kwargs))
        if inputs:
            inputs = (self._observe(inputs[0]), *inputs[1:])
        return self._observed(*inputs, **kwargs)


class Quantization:
    """What QAT and PTQ share. PaddleSlim calls the private steps."""

    def __init__(self, config: QuantConfig) -> None:
        self._config = copy.deepcopy(config)

    def _convert_to_quant_layers(self, model: Layer, config: QuantConfig) -> None:
        def replace(layer: Layer) -> Any:
            settings = config._get_config_by_layer(layer)
            kind = config.qat_layer_mappings.get(type(layer))
            return None if settings is None or kind is None else kind(layer, settings)

        replace_sublayers(model, replace)

    def _insert_activation_observers(self, model: Layer, config: QuantConfig) -> None:
        def replace(layer: Layer) -> Layer | None:
            if type(layer) in config.qat_layer_mappings.values():
                return layer
            settings = config._get_config_by_layer(layer)
            is_leaf = type(layer) in config.customized_leaves or is_computing_leaf(layer)
            if not is_leaf or settings is None or settings.activation is None:
                return None
            return ObserveWrapper(settings.activation._instance(layer), layer)

        replace_sublayers(model, replace)

    def _insert_quanters(self, model: Layer) -> Layer:
        if any(
            isinstance(each, (BaseQuanter, LinearQuanterDequanter)) for each in model.sublayers()
        ):
            raise ValueError(f"{type(self).__name__}.quantize: the model is already quantized.")
        self._config._specify(model)
        self._convert_to_quant_layers(model, self._config)
        self._insert_activation_observers(model, self._config)
        return model

    def convert(self, model: Layer, inplace: bool = False, remain_weight: bool = False) -> Layer:
        """Return the model with fixed scales, ready for ``jit.save``.

        Weights are stored as their levels, unless ``remain_weight``. A tensor that its observer
        never saw stays in floating point.
        """
        model = model if inplace else copy.deepcopy(model)
        quanters = [each for each in model.sublayers() if isinstance(each, BaseQuanter)]
        if quanters and all(each.scales() is None for each in quanters):
            warnings.warn(
                "convert: no observer has seen any data, so nothing is quantized. Run samples "
                "through the model that quantize returned first.",
                stacklevel=2,
            )
        # Checked first, so that a bad scale leaves the model as it was.
        fixed = {each: LinearQuanterDequanter.from_quanter(each) for each in quanters}
        for layer in model.sublayers(include_self=True):
            if isinstance(layer, ConvertibleQuantedLayer) and not layer.converted:
                layer._convert(remain_weight)
        replace_sublayers(
            model, lambda layer: (fixed[layer] or Identity()) if layer in fixed else None
        )
        return model


def is_computing_leaf(layer: Layer) -> bool:
    """Return whether a layer has no sublayers, and is not a container that happens to be empty."""
    return not layer._sub_layers and not hasattr(layer, "__len__")


class QAT(Quantization):
    """Quantization-aware training: `quantize` a model, train it, and `convert` it."""

    def quantize(self, model: Layer, inplace: bool = False) -> Layer:
        """Return the model with quanters, which round its weights and activations."""
        if not model.training:
            raise ValueError("QAT.quantize: the model is in evaluation mode. Call train() first.")
        return self._insert_quanters(model if inplace else copy.deepcopy(model))


class PTQ(Quantization):
    """Post-training quantization: `quantize` a model, run samples through it, and `convert` it."""

    def quantize(
        self, model: Layer, inplace: bool = False, fuse: bool = False, fuse_list: Any = None
    ) -> Layer:
        """Return the model in evaluation mode, with observers."""
        if fuse or fuse_list:
            refuse("PTQ.quantize", "fusing layers before they are quantized (fuse, fuse_list)")
        model = model if inplace else copy.deepcopy(model)
        model.eval()
        return self._insert_quanters(model)
