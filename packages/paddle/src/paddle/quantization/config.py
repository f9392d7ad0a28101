"""Says which layers to quantize, and with what."""

from __future__ import annotations

from typing import Any, NamedTuple

from paddle.nn.quant.qat import QuantedConv2D, QuantedLinear
from paddle.nn.quant.stub import QuanterStub, Stub
from paddle.quantization.factory import QuanterFactory
from sampan.core.arguments import as_list
from sampan.nn import Conv2D, Layer, Linear

DEFAULT_QAT_LAYER_MAPPINGS: dict[type, type] = {
    Stub: QuanterStub,
    Linear: QuantedLinear,
    Conv2D: QuantedConv2D,
}

_Factory = QuanterFactory | None


class SingleLayerConfig(NamedTuple):
    """The factories of a layer's quanters. None leaves that tensor in floating point."""

    activation: _Factory
    weight: _Factory


def _checked(activation: _Factory, weight: _Factory) -> SingleLayerConfig:
    for each in (activation, weight):
        if each is not None and (isinstance(each, type) or not hasattr(each, "_instance")):
            raise TypeError(
                f"QuantConfig: {each!r} is not a factory of quanters, such as AbsmaxObserver()."
            )
    return SingleLayerConfig(activation, weight)


class QuantConfig:
    """A layer takes the setting for its name, or else for its type, or else that of its parent.

    The model itself has ``activation`` and ``weight``.
    """

    def __init__(self, activation: _Factory, weight: _Factory) -> None:
        is_empty = activation is None and weight is None
        self.global_config = None if is_empty else _checked(activation, weight)
        self.default_qat_layer_mapping = DEFAULT_QAT_LAYER_MAPPINGS
        self.qat_layer_mappings = dict(DEFAULT_QAT_LAYER_MAPPINGS)
        self.customized_leaves: list[type] = []
        self._by_name: dict[str, SingleLayerConfig] = {}
        self._by_type: dict[type, SingleLayerConfig] = {}
        self._layer2config: dict[Layer, SingleLayerConfig | None] = {}

    def add_layer_config(
        self, layer: Any, activation: _Factory = None, weight: _Factory = None
    ) -> None:
        """Set the quanters of a layer, or of each in a list, and so of its copies."""
        self.add_name_config([each.full_name() for each in as_list(layer)], activation, weight)

    def add_name_config(
        self, layer_name: Any, activation: _Factory = None, weight: _Factory = None
    ) -> None:
        """Set the quanters of the layer with this ``full_name``, or with any in a list."""
        self._by_name |= dict.fromkeys(as_list(layer_name), _checked(activation, weight))

    def add_type_config(
        self, layer_type: Any, activation: _Factory = None, weight: _Factory = None
    ) -> None:
        """Set the quanters of the layers of exactly this class, or of any in a list."""
        self._by_type |= dict.fromkeys(as_list(layer_type), _checked(activation, weight))

    def add_qat_layer_mapping(self, source: type, target: type) -> None:
        """Replace layers of the class ``source`` with ``target(layer, config)``."""
        self.qat_layer_mappings[source] = target

    def add_customized_leaf(self, layer_type: type) -> None:
        """Observe the input of layers of this class, and not those of their sublayers."""
        self.customized_leaves.append(layer_type)

    def _specify(self, model: Layer) -> None:
        """Work out the setting of each layer."""

        def visit(layer: Layer, inherited: SingleLayerConfig | None) -> None:
            config = self._by_name.get(layer.full_name(), self._by_type.get(type(layer), inherited))
            self._layer2config[layer] = config
            for child in layer.children():
                visit(child, config)

        self._layer2config = {}
        visit(model, self.global_config)

    def _get_config_by_layer(self, layer: Layer) -> SingleLayerConfig | None:
        return self._layer2config.get(layer)

    def details(self) -> str:
        """Return the setting of each layer of the model that was last quantized, or else all."""
        rows = (f"{layer.full_name()}: {each}" for layer, each in self._layer2config.items())
        return "\n".join(rows) or str(self)

    def __str__(self) -> str:
        settings = [
            ("Global config", self.global_config),
            *self._by_type.items(),
            *self._by_name.items(),
        ]
        return "\n".join(f"{key}: {config}" for key, config in settings)
