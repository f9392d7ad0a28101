"""Layers that simulate quantization while they train, which `ImperativeQuantAware` inserts."""

from __future__ import annotations

from typing import Any

from paddle._refusals import refuse
from paddle.nn.quant._weighted import Weighted, WeightedConv, WeightedConvTranspose
from sampan.core import Tensor, ops, unique_name
from sampan.core.arguments import IntsLike, require_choice
from sampan.core.dtypes import DTypeLike
from sampan.core.ops.copy import overwrite
from sampan.nn import Layer, ParamAttr
from sampan.nn.functional.quantization import abs_max, fake_quantize, moving_abs_max, tracked
from sampan.nn.initializer import Constant

__all__ = [
    "FakeQuantAbsMax",
    "FakeQuantChannelWiseAbsMax",
    "FakeQuantMAOutputScaleLayer",
    "FakeQuantMovingAverageAbsMax",
    "MAOutputScaleLayer",
    "MovingAverageAbsMaxScale",
    "QuantStub",
    "QuantizedConv2D",
    "QuantizedConv2DTranspose",
    "QuantizedLinear",
    "QuantizedMatmul",
]

QUANTIZE_TYPES = ("abs_max", "moving_average_abs_max", "channel_wise_abs_max")


class _Scaled(Layer):
    """Keeps its statistics in parameters that do not train, as Paddle's checkpoints have them."""

    def __init__(self, name: str | None, dtype: DTypeLike, reduce_type: str | None) -> None:
        super().__init__(dtype=dtype)
        if reduce_type is not None:
            refuse(type(self).__name__, f"scales that processes share ({reduce_type=})")
        self._name = name or "quant_dequant"

    def _statistic(self, kind: str, first: float, size: int = 1) -> Any:
        name = unique_name.generate(f"{self._name}.{kind}")
        return self.create_parameter(
            [size], ParamAttr(name, Constant(first), trainable=False), self._dtype
        )


class FakeQuantAbsMax(_Scaled):
    """Rounds its input to levels that span the input's own largest magnitude."""

    _quant_axis: int | None = None

    def __init__(
        self,
        name: str | None = None,
        quant_bits: int = 8,
        dtype: DTypeLike = "float32",
        quant_on_weight: bool = False,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(name, dtype, reduce_type)
        self._quant_bits = quant_bits
        self._scale = self._statistic("scale", 0.001) if quant_on_weight else None

    def forward(self, input: Tensor) -> Tensor:
        """Return ``input``, rounded."""
        scale = abs_max(input, self._quant_axis)
        if self.training and self._scale is not None:
            overwrite(self._scale, scale.astype(self._scale.dtype))
        return fake_quantize(input, scale, self._quant_axis, self._quant_bits)


class FakeQuantChannelWiseAbsMax(FakeQuantAbsMax):
    """Like FakeQuantAbsMax, with a scale for each index along ``quant_axis``."""

    def __init__(
        self,
        name: str | None = None,
        channel_num: int | None = None,
        quant_bits: int = 8,
        quant_axis: int = 0,
        dtype: DTypeLike = "float32",
        quant_on_weight: bool = False,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(name, quant_bits, dtype, False, reduce_type)
        self._quant_axis = quant_axis
        if quant_on_weight and channel_num is not None:
            self._scale = self._statistic("scale", 0, channel_num)


class MovingAverageAbsMaxScale(_Scaled):
    """Returns its input, and while training averages the input's largest magnitude."""

    _first_values = 0.0, 0.0, 0.0

    def __init__(
        self,
        name: str | None = None,
        moving_rate: float = 0.9,
        dtype: DTypeLike = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(name, dtype, reduce_type)
        self._moving_rate = moving_rate
        self._scale, self._state, self._accum = map(
            self._statistic, ("scale", "state", "accum"), self._first_values
        )

    def _observe(self, x: Tensor) -> Any:
        if not self.training:
            return self._scale
        return tracked(self._scale, moving_abs_max, x, self._accum, self._state, self._moving_rate)

    def forward(self, input: Tensor) -> Tensor:
        """Return ``input``."""
        self._observe(input)
        return input


QuantStub = MovingAverageAbsMaxScale


class FakeQuantMovingAverageAbsMax(MovingAverageAbsMaxScale):
    """Rounds its input to levels that span a moving average of its largest magnitude."""

    _first_values = 0.001, 1.0, 1.0

    def __init__(
        self,
        name: str | None = None,
        moving_rate: float = 0.9,
        quant_bits: int = 8,
        dtype: DTypeLike = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(name, moving_rate, dtype, reduce_type)
        self._quant_bits = quant_bits

    def forward(self, input: Tensor) -> Tensor:
        """Return ``input``, rounded."""
        return fake_quantize(input, self._observe(input), None, self._quant_bits)


def _fake_quanter(
    kind: str, name: str | None, bits: int, rate: float, weight: Tensor | None = None, axis: int = 0
) -> Layer:
    """Return the layer for a weight, whose channels lie along ``axis``, or for an activation."""
    require_choice(
        "quantize", "the quantize_type", kind, QUANTIZE_TYPES[: 2 if weight is None else 3]
    )
    if kind == "moving_average_abs_max":
        return FakeQuantMovingAverageAbsMax(name, rate, bits)
    if kind == "abs_max" or weight is None:
        return FakeQuantAbsMax(name, bits, quant_on_weight=weight is not None)
    return FakeQuantChannelWiseAbsMax(name, weight.shape[axis], bits, axis, quant_on_weight=True)


def _through(first: Layer | None, second: Layer, x: Tensor) -> Any:
    return second(x if first is None else first(x))


class _Quantized(Weighted):
    """The last four arguments make layers, which run before the quanters or replace them."""

    _channel_axis = 1

    def __init__(
        self,
        layer: Any,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "abs_max",
        weight_pre_layer: Any = None,
        act_pre_layer: Any = None,
        weight_quant_layer: Any = None,
        act_quant_layer: Any = None,
    ) -> None:
        super().__init__(layer)
        weight = self.weight
        self._fake_quant_weight = (
            weight_quant_layer()
            if weight_quant_layer
            else _fake_quanter(
                weight_quantize_type,
                weight.name,
                weight_bits,
                moving_rate,
                weight,
                self._channel_axis,
            )
        )
        self._fake_quant_input = (
            act_quant_layer()
            if act_quant_layer
            else _fake_quanter(
                activation_quantize_type, layer.full_name(), activation_bits, moving_rate
            )
        )
        self._act_preprocess = act_pre_layer and act_pre_layer()
        self._weight_preprocess = weight_pre_layer and weight_pre_layer()

    def _operands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = _through(self._act_preprocess, self._fake_quant_input, x)
        return x, _through(self._weight_preprocess, self._fake_quant_weight, self.weight)

    def forward(self, input: Tensor) -> Tensor:
        return self._compute(*self._operands(input))


class QuantizedLinear(_Quantized):
    """A Linear whose input and weight are rounded."""


class QuantizedConv2D(_Quantized, WeightedConv):
    """A Conv2D whose input and weight are rounded."""

    _channel_axis = 0


class QuantizedConv2DTranspose(_Quantized, WeightedConvTranspose):
    """A Conv2DTranspose whose input and weight are rounded."""

    def forward(self, input: Tensor, output_size: IntsLike | None = None) -> Tensor:
        """Do as Conv2DTranspose does."""
        return self._compute(*self._operands(input), output_size)


class QuantizedMatmul(Layer):
    """A `matmul` of two rounded activations. It has no weight for the other settings to bear on."""

    def __init__(
        self,
        layer: Any = None,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "abs_max",
        weight_pre_layer: Any = None,
        act_pre_layer: Any = None,
        weight_quant_layer: Any = None,
        act_quant_layer: Any = None,
    ) -> None:
        super().__init__()
        settings = activation_quantize_type, None, activation_bits, moving_rate
        self._fake_quant_x, self._fake_quant_y = (
            act_quant_layer() if act_quant_layer else _fake_quanter(*settings) for _ in "xy"
        )
        self._act_preprocess_x, self._act_preprocess_y = (
            act_pre_layer and act_pre_layer() for _ in "xy"
        )

    def forward(
        self,
        x: Tensor,
        y: Tensor,
        transpose_x: bool = False,
        transpose_y: bool = False,
        name: str | None = None,
    ) -> Tensor:
        """Return the product."""
        x = _through(self._act_preprocess_x, self._fake_quant_x, x)
        y = _through(self._act_preprocess_y, self._fake_quant_y, y)
        return ops.matmul(x, y, transpose_x, transpose_y)


def is_float_tensor(x: Any) -> bool:
    """Return whether ``x`` can be quantized, unlike ids, masks and lists."""
    return isinstance(x, Tensor) and x.dtype.is_floating_point


class MAOutputScaleLayer(Layer):
    """Wraps a layer, and averages the largest magnitude of its output."""

    def __init__(
        self,
        layer: Any = None,
        moving_rate: float = 0.9,
        name: str | None = None,
        dtype: DTypeLike = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        self._layer = layer
        name = name or layer.full_name()
        self._ma_output_scale = MovingAverageAbsMaxScale(name, moving_rate, dtype, reduce_type)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Return what the layer does."""
        out = self._layer(*inputs, **kwargs)
        is_seen = self.training and is_float_tensor(out) and 0 not in out.shape
        return self._ma_output_scale(out) if is_seen else out


class FakeQuantMAOutputScaleLayer(Layer):
    """Wraps a layer, and rounds its output. The layer's weights stay as they are."""

    def __init__(
        self,
        layer: Any,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        name: str | None = None,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        self._layer = layer
        self._fake_quant_output = FakeQuantMovingAverageAbsMax(
            name or layer.full_name(), moving_rate, activation_bits, reduce_type=reduce_type
        )

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Return the layer's output, rounded."""
        out = self._layer(*inputs, **kwargs)
        return self._fake_quant_output(out) if is_float_tensor(out) else out
