"""The layers of a converted model, whose scales are fixed."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any

import numpy as np

from paddle._refusals import refuse
from sampan.core import Parameter, Tensor, no_grad, unique_name
from sampan.nn import Layer, ParamAttr
from sampan.nn.initializer import Assign
from sampan.nn.ops.quantization import dequantize, quantize

__all__ = ["ConvertibleQuantedLayer", "LinearDequanter", "LinearQuanter", "LinearQuanterDequanter"]


class _Linear(Layer):
    """``scales`` is one number, one for each index of ``quant_axis``, or a matrix of them.

    A matrix has a row for each group of ``group_size`` rows of the input.
    """

    def __init__(
        self,
        scales: Any,
        zero_point: Any = None,
        quant_axis: int | None = None,
        bit_length: int = 8,
        group_size: int = 128,
    ) -> None:
        super().__init__()
        name, values = type(self).__name__, np.asarray(scales, np.float32)
        if not isinstance(bit_length, int):
            refuse(name, f"quantizing to floating point (bit_length={bit_length})")
        if zero_point is not None and np.asarray(zero_point, np.float32).any():
            refuse(name, "asymmetric quantization (a zero_point other than 0)")
        if not np.isfinite(values).all():
            raise ValueError(f"{name}: the scales are {values}. The data had NaN or infinity.")
        self._scales, self._zero_point = (
            self.create_parameter(
                each.shape, ParamAttr(initializer=Assign(each), trainable=False), "float32"
            )
            for each in (values, np.zeros_like(values))
        )
        self._quant_axis = -1 if quant_axis is None else quant_axis
        self._bit_length, self._group_size = bit_length, group_size

    @classmethod
    def from_quanter(cls, quanter: Any) -> Any:
        """Return one with the scales that a quanter or an observer has found."""
        settings = quanter.zero_points(), quanter.quant_axis(), quanter.bit_length()
        return cls(quanter.scales(), *settings, getattr(quanter, "group_size", 128))

    def _by_scale(self, function: Callable[..., Tensor], x: Tensor, *settings: Any) -> Tensor:
        scales, size, bits = self._scales, self._group_size, self._bit_length
        if scales.ndim < 2:
            axis = None if self._quant_axis < 0 else self._quant_axis
            return function(x, scales, axis, bits, *settings)
        groups = x.reshape([-1, size, x.shape[1]]).swapaxes(0, 1)
        y = function(groups.flatten(1), scales.flatten(), 1, bits, *settings)
        return y.reshape(groups.shape).swapaxes(0, 1).reshape(x.shape)


class LinearQuanter(_Linear):
    """Rounds to levels, which it returns as floats."""

    def forward(self, input: Tensor) -> Tensor:
        """Return the nearest levels, with ties going to the even one."""
        return self._by_scale(quantize, input, True)


class LinearDequanter(_Linear):
    """Undoes a LinearQuanter, but for the rounding."""

    def forward(self, input: Tensor) -> Tensor:
        """Return the values that the levels stand for."""
        return self._by_scale(dequantize, input)


class LinearQuanterDequanter(Layer):
    """A quanter and a dequanter, either of which may be None."""

    def __init__(self, quanter: Layer | None, dequanter: Layer | None) -> None:
        super().__init__()
        self._quanter, self._dequanter = quanter, dequanter

    def forward(self, input: Tensor) -> Any:
        """Apply both."""
        levels = input if self._quanter is None else self._quanter(input)
        return levels if self._dequanter is None else self._dequanter(levels)

    @staticmethod
    def from_quanter(quanter: Any) -> Any:
        """Return one with the scales that a quanter has found, or None if it has found none."""
        if quanter is None or quanter.scales() is None:
            return None
        return LinearQuanterDequanter(
            LinearQuanter.from_quanter(quanter), LinearDequanter.from_quanter(quanter)
        )


class ConvertibleQuantedLayer(Layer, metaclass=abc.ABCMeta):
    """The base of layers with quanters, which names them so that they can be converted."""

    def __init__(self) -> None:
        super().__init__()
        self.converted = False

    @abc.abstractmethod
    def weights_to_quanters(self) -> list[tuple[str, str]]:
        """Return the attribute name of each weight, with that of its quanter."""

    @abc.abstractmethod
    def activation_quanters(self) -> list[str]:
        """Return the attribute names of the other quanters."""

    def _fix(self, name: str) -> Any:
        setattr(self, name, fixed := LinearQuanterDequanter.from_quanter(getattr(self, name, None)))
        return fixed

    def _convert(self, remain_weight: bool = False) -> None:
        """Fix the scales, and unless ``remain_weight``, store the weights as their levels."""
        for weight_name, name in self.weights_to_quanters():
            weight, fixed = getattr(self, weight_name), self._fix(name)
            # A weight that a hook computes for each call has to be quantized then.
            if fixed is not None and isinstance(weight, Parameter) and not remain_weight:
                with no_grad():
                    levels, fixed._quanter = fixed._quanter(weight), None
                # A new parameter, since another layer may share the old one.
                label = unique_name.generate(f"{weight.name}.quantized")
                setattr(self, weight_name, Parameter(levels, label, trainable=weight.trainable))
        for name in self.activation_quanters():
            self._fix(name)
        self.converted = True
