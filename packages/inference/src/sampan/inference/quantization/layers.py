"""The quantized forms of one layer, from its weight and the statistics of its input."""

from __future__ import annotations

import dataclasses
import enum
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from sampan import kernels
from sampan.core import DType, Tensor, ops, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.ops.nn.conv import convolution_transpose
from sampan.core.ops.nn.embedding import embedding
from sampan.core.ops.nn.norm import channel_shape
from sampan.inference.quantization.encoding import Encoding, InputLevels
from sampan.inference.quantization.products import Product, as_product
from sampan.inference.quantization.rounding import Array, round_weight, round_wide_weight
from sampan.inference.quantization.statistics import Statistics
from sampan.nn.ops.quantization import dequantize, max_level, quantize
from sampan.static.ir.graph import Instruction, Value

TensorOf: TypeAlias = Callable[[Value], Tensor]
Form: TypeAlias = Callable[[TensorOf], Tensor]
"""Computes a layer's result, eagerly or in a graph."""

# A smaller weight would save fewer bytes than its scales and ops take.
_MIN_ELEMENTS = 2048
# Wider inputs' covariances would take too much memory, so their weights go to the nearest level.
_MAX_COVARIANCE = 1536
# The steps that narrow weights can be added up over, and the shortest sums that this speeds up.
_NARROW_RUN, _MIN_NARROW_DEPTH = 4, 64
# The time of a multiply-add, where float32's is 1. All but the last are measured on AVX2, and that
# is from the rate of the dot-product instructions.
_NARROW_COST, _PAIRS_COST, _WORDS_COST, _DOT_COST = 0.44, 0.56, 0.68, 0.3
# In the same unit, the time that an element takes to round to int16, and to go through one of
# Winograd's transforms as a float or a level.
_ROUNDING_COST, _FLOAT_TRANSFORM_COST, _INT8_TRANSFORM_COST = 9, 36, 18


class Precision(enum.IntEnum):
    """How much of a layer is quantized."""

    FLOAT = 0
    INT16 = 1
    """Inputs of 13 bits and weights of up to 16, in place of float32 where that is slower."""
    INT8_WEIGHTS = 2
    """The file holds int8, and the layer computes in float32."""
    INT8 = 3
    INT8_NARROW = 4
    """Weights of about 6.5 bits, which x86 without VNNI multiplies a third faster."""


@dataclasses.dataclass(eq=False)
class Layer:
    """An instruction with a constant float32 weight, whose outputs lie along ``axis``."""

    position: int
    instruction: Instruction
    weight: Value
    axis: int
    product: Product | None
    name: str
    is_shared: bool = False
    statistics: Statistics = dataclasses.field(default_factory=Statistics)
    multiply_adds: int = 0
    extent: tuple[int, ...] = (0,)
    """The sizes, but for the channels, of the largest result that one sample has given."""
    _forms: dict[Precision, Form] = dataclasses.field(default_factory=dict)

    @property
    def size(self) -> int:
        """The elements of the weight."""
        return math.prod(self.weight.spec.shape)

    def observe(self, x: Tensor, result: Tensor) -> None:
        """Take in one batch's input and result."""
        if self.product and result.size:
            axis, shape = self.product.channel_axis, self.weight.spec.shape
            is_dense = shape[1 - self.axis] == x.shape[axis]
            is_small = x.shape[axis] <= _MAX_COVARIANCE
            self.statistics.add(x, axis, is_dense and is_small and not self.is_shared)
            if math.prod(shape[2:]) > 1 and not self.is_shared:
                self.statistics.add_neighbors(x)
            vectors = result.size // shape[self.axis]
            self.multiply_adds += vectors * self.size
            extent = (*result.shape[1:axis], *result.shape[axis + 1 :])
            self.extent = max(self.extent, extent, key=math.prod)

    def precisions(self) -> list[Precision]:
        """Return those that would gain something, starting with the one that gains the most."""
        useful = [Precision.INT8_WEIGHTS] if self.size >= _MIN_ELEMENTS else []
        product, integers = self.product, list[Precision]()
        # Rounding the input of a gate that sees one pixel saves no time.
        if (
            product
            and product.repays_rounding()
            and math.prod(self.extent) > product.is_convolution
        ):
            integers.append(Precision.INT8)
            narrow_gains = self.time(Precision.INT8_NARROW) < self.time(Precision.INT8)
            is_deep = product.depth >= _MIN_NARROW_DEPTH
            if narrow_gains and is_deep and self._gains_from_small_weights():
                integers.insert(0, Precision.INT8_NARROW)
            if kernels.has_fast_int16_products() and not (product.is_depthwise or self.is_shared):
                integers.append(Precision.INT16)
        faster = [each for each in integers if self.time(each) < self.time(Precision.FLOAT)]
        return [*faster, *useful, Precision.FLOAT]

    def time(self, precision: Precision) -> float:
        """Estimate its time on the samples, in multiply-adds of a float32 matrix product."""
        work, is_int8 = self.multiply_adds, precision >= Precision.INT8
        if not self.product or not work:
            return 0
        inputs = self.statistics.count * np.size(self.statistics.sums)
        if precision is Precision.INT16:
            return _WORDS_COST * work + _ROUNDING_COST * inputs
        if is_int8 and not kernels.has_narrow_int8_sums():
            return _DOT_COST * work
        if share := self.product.winograd_share(self.extent, is_int8):
            elements = inputs + work / self.product.depth
            if is_int8:
                return _WORDS_COST * share * work + _INT8_TRANSFORM_COST * elements
            return share * work + _FLOAT_TRANSFORM_COST * elements
        if is_int8:
            return (_NARROW_COST if precision is Precision.INT8_NARROW else _PAIRS_COST) * work
        return work

    def _gains_from_small_weights(self) -> bool:
        is_dense = self.product is not None and not self.product.is_depthwise
        return is_dense and not self.is_shared and kernels.has_narrow_int8_sums()

    def _matrix(self) -> Array:
        """Return the weight as (outputs, inputs, taps)."""
        assert self.weight.constant is not None
        weight = np.moveaxis(self.weight.constant.numpy(), self.axis, 0)
        return weight.reshape(*weight.shape[:2], -1)

    def _encoding(
        self, precision: Precision, weight: Array, *covariances: Array | None
    ) -> Encoding:
        assert self.product
        padding = self.instruction.args.padding if self.product.is_convolution else ()
        levels = InputLevels(self.statistics, is_padded=padding is None or any(padding))
        if self.is_shared:
            return levels.with_one_step()
        if self.product.is_depthwise:
            return levels.for_depthwise()
        if precision is Precision.INT16:
            return levels.for_int16()
        run = _NARROW_RUN if precision is Precision.INT8_NARROW else 1
        of_inputs, of_taps = covariances
        return levels.for_dense(
            weight, of_inputs, of_taps, run if self._gains_from_small_weights() else None
        )

    def _tap_covariance(self) -> Array | None:
        if not (self.product and self.product.is_convolution):
            return None
        window = self.weight.spec.shape[2:]
        return self.statistics.tap_covariance(window, self.instruction.args.dilation)

    def form(self, precision: Precision) -> Form:
        """Return the layer with its weight, and perhaps its input, rounded to integers."""
        if precision not in self._forms:
            self._forms[precision] = self._new_form(precision)
        return self._forms[precision]

    def _new_form(self, precision: Precision) -> Form:
        product, weight, shape = self.product, self._matrix(), self.weight.spec.shape
        is_wide, rounds_input = (
            precision is Precision.INT16,
            precision is not Precision.INT8_WEIGHTS,
        )
        is_dense = product and product.is_convolution and self.instruction.args.groups == 1
        is_corrected = bool(self.statistics.count and (is_dense or rounds_input))
        covariance = None if is_wide else self.statistics.covariance(is_corrected)
        of_taps = self._tap_covariance()
        encoding = self._encoding(precision, weight, covariance, of_taps) if rounds_input else None
        center, step, limit, bits = encoding or (None, None, None, 8)
        per_input = (-1, 1, 1) if product and product.is_depthwise else (1, -1, 1)
        # Layers that share a weight must round it alike, to store it once.
        factor = np.float32(1) if step is None or self.is_shared else step.reshape(per_input)
        if covariance is not None:
            covariance = covariance / np.outer(factor, factor)
        if is_wide:
            levels, largest = round_wide_weight(weight * factor, bits)
        else:
            levels, largest = round_weight(weight * factor, covariance, limit, of_taps)
        correction = None
        if is_corrected:
            # The bias makes up for the centers, and for what rounding does to the mean input.
            mean = self.statistics.mean.reshape(per_input)
            centered = mean if center is None else mean - center.reshape(per_input)
            kept = levels.sum(2, keepdims=True) * (largest / np.iinfo(levels.dtype).max / factor)
            correction = (weight.sum(2, keepdims=True) * mean - kept * centered).sum((1, 2))
        if step is not None and self.is_shared:
            largest = largest * step[0]
        stored = np.moveaxis(levels.reshape(shape[self.axis], -1, *shape[2:]), 0, self.axis)
        tensors = to_tensor(np.ascontiguousarray(stored)), _floats(largest.ravel())
        return lambda tensor_of: self._compute(tensor_of, *tensors, encoding, correction)

    def _compute(
        self,
        tensor_of: TensorOf,
        levels: Tensor,
        scale: Tensor,
        encoding: Encoding | None,
        correction: Array | None,
    ) -> Tensor:
        product, weight_bits = self.product, 8 if levels.dtype is DType.INT8 else 16
        replaced = {self.weight: dequantize(levels, scale, self.axis, weight_bits)}
        if product and encoding:
            center, step, _, bits = encoding
            shape = channel_shape(product.x.spec.ndim, product.channel_axis)
            x = tensor_of(product.x) * _floats((1 / step).reshape(shape))
            x = x + _floats((-center / step).reshape(shape)) if center.any() else x
            unit = _floats([max_level(bits)])
            replaced[product.x] = dequantize(quantize(x, unit, None, bits, True), unit, None, bits)
        if (
            product
            and product.bias
            and product.bias.constant is not None
            and correction is not None
        ):
            replaced[product.bias] = _floats(product.bias.constant.numpy() + correction)
            correction = None
        arguments = self.instruction.bind(lambda v: replaced[v] if v in replaced else tensor_of(v))
        y: Tensor = self.instruction.op(*arguments)
        if product is None or correction is None:
            return y
        return y + _floats(correction.reshape(channel_shape(y.ndim, product.channel_axis)))


def _floats(values: Any) -> Tensor:
    with using_mode(None):
        return to_tensor(np.asarray(values, np.float32))


def as_layer(position: int, instruction: Instruction) -> Layer | None:
    """Return the layer that an instruction is, if it has a weight to quantize."""
    if product := as_product(instruction):
        weight, axis = product.weight, product.output_axis
    elif instruction.op is embedding or instruction.op is convolution_transpose:
        weight, axis = instruction.args.weight, int(instruction.op is convolution_transpose)
    else:
        return None
    tensor = weight.constant
    if tensor is None or tensor.dtype is not DType.FLOAT32 or not tensor.size or tensor.ndim < 2:
        return None
    if not ops.isfinite(tensor).all():
        raise ValueError(f"The weight {weight.name} holds NaN or an infinity.")
    return Layer(position, instruction, weight, axis, product, weight.name)
