"""The quantized forms of one layer, from its weight and the statistics of its input.

Paddle's files have one symmetric scale for an activation. So each channel is first centered and
rescaled, which the weights and the bias undo, as in SmoothQuant (Xiao et al., 2023). The integer
kernels do that step as they round.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from sampan import kernels
from sampan.core import DType, Tensor, ops, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.ops.nn.conv import convolution_transpose
from sampan.core.ops.nn.embedding import embedding
from sampan.core.ops.nn.norm import channel_shape
from sampan.inference.quantization.products import Product, as_product
from sampan.inference.quantization.rounding import (
    MIN_RANGE,
    TOP,
    Array,
    SumLimit,
    round_weight,
    smoothed_steps,
)
from sampan.nn.ops.quantization import dequantize, quantize
from sampan.static.ir.graph import Instruction, Value

TensorOf: TypeAlias = Callable[[Value], Tensor]
Form: TypeAlias = Callable[[TensorOf], Tensor]
"""Computes a layer's result, eagerly or in a graph."""

# A smaller weight would save fewer bytes than its scales and ops take.
_MIN_ELEMENTS = 2048
# Wider inputs' covariances would take too much memory, so their weights go to the nearest level.
_MAX_COVARIANCE = 1536
# A channel's range covers at least this many standard deviations.
_DEVIATIONS = 4
# The square of a smaller range's step would underflow in float32.
_MIN_REACH = 1e-15
# The steps that narrow weights can be added up over, and the shortest sums that this speeds up.
_NARROW_RUN, _MIN_NARROW_DEPTH = 4, 64


class Precision(enum.IntEnum):
    """How much of a layer is quantized."""

    FLOAT = 0
    INT8_WEIGHTS = 1
    """The file holds int8, and the layer computes in float32."""
    INT8 = 2
    INT8_NARROW = 3
    """Weights of about 6.5 bits, which x86 without VNNI multiplies a third faster."""


class Statistics:
    """The range and the moments of each channel of a layer's input."""

    def __init__(self) -> None:
        self.low: Any = math.inf
        self.high: Any = -math.inf
        self.sums: Any = 0.0
        self.squares: Any = 0.0
        self.products: Any = None
        self.count = 0
        # For each axis of an image, the products of neighbors along it, and how many there were.
        self._neighbors: Any = 0.0
        self._pairs: Any = 0

    def add(self, x: Tensor, axis: int, with_products: bool) -> None:
        """Take in a batch whose channels lie along ``axis``."""
        if not x.size:
            return
        x = x.reshape([math.prod(x.shape[:axis]), x.shape[axis], -1])
        self.low = np.minimum(self.low, x.min([0, 2]).numpy())
        self.high = np.maximum(self.high, x.max([0, 2]).numpy())
        self.sums += x.sum([0, 2]).numpy().astype(float)
        self.squares += (x * x).sum([0, 2]).numpy().astype(float)
        self.count += x.size // x.shape[1]
        if with_products:
            rows = x.transpose([1, 0, 2]).flatten(1)
            products = ops.matmul(rows, rows, False, True).numpy()
            self.products = products if self.products is None else self.products + products

    def add_neighbors(self, x: Tensor) -> None:
        """Take in how alike the neighboring pixels of a batch of images are."""
        lines = (x.moveaxis(axis, -1) for axis in range(2, x.ndim))
        products = [line[..., 1:] * line[..., :-1] for line in lines]
        self._neighbors += np.array([float(each.sum()) for each in products])
        self._pairs += np.array([each.size // x.shape[1] for each in products])

    def tap_covariance(self, window: Sequence[int], dilation: Sequence[int]) -> Array | None:
        """Return the correlations of a filter's taps, if they fall geometrically with distance."""
        of_means = np.square(self.sums / max(self.count, 1)).sum()
        variation = np.sum(self.squares) - self.count * of_means
        if not variation > 0 or not np.any(self._pairs):
            return None
        nearest = ((self._neighbors - self._pairs * of_means) / variation).clip(0, 1)
        axes = (
            correlation ** (gap * abs(np.subtract.outer(np.arange(size), np.arange(size))))
            for correlation, size, gap in zip(nearest, window, dilation, strict=True)
        )
        return np.asarray(functools.reduce(np.kron, axes))

    def covariance(self, is_centered: bool) -> Array | None:
        """Return the mean products of the channels, about their means or about zero."""
        if self.products is None:
            return None
        mean = self.sums / self.count * is_centered
        return np.asarray(self.products / self.count - np.outer(mean, mean))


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
    positions: int = 0
    """The most vectors, such as pixels, that one sample has sent through it."""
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
            self.positions = max(self.positions, vectors // len(result))

    def precisions(self) -> list[Precision]:
        """Return those that would gain something, the lowest first."""
        useful = [Precision.INT8_WEIGHTS] if self.size >= _MIN_ELEMENTS else []
        product = self.product
        # Rounding the input of a gate that sees one pixel saves no time.
        if product and product.repays_rounding() and self.positions > product.is_convolution:
            useful.insert(0, Precision.INT8)
            if self._gains_from_small_weights() and product.depth >= _MIN_NARROW_DEPTH:
                useful.insert(0, Precision.INT8_NARROW)
        return [*useful, Precision.FLOAT]

    def _gains_from_small_weights(self) -> bool:
        is_dense = self.product is not None and not self.product.is_depthwise
        return is_dense and not self.is_shared and kernels.has_narrow_int8_sums()

    def _sum_limit(self, precision: Precision, center: Array) -> SumLimit | None:
        if not self._gains_from_small_weights():
            return None
        # The kernel adds 128 to every level if any is negative.
        top = TOP if (self.statistics.low >= center).all() else 2 * TOP + 1
        return SumLimit(_NARROW_RUN if precision is Precision.INT8_NARROW else 1, 32767 // top)

    def _matrix(self) -> Array:
        """Return the weight as (outputs, inputs, taps)."""
        assert self.weight.constant is not None
        weight = np.moveaxis(self.weight.constant.numpy(), self.axis, 0)
        return weight.reshape(*weight.shape[:2], -1)

    def _input_encoding(self, product: Product, weight: Array) -> tuple[Array, Array]:
        """Return each input channel's center and step."""
        seen = self.statistics
        # Padding is zero in levels, so there zero must stay the center.
        padding = self.instruction.args.padding if product.is_convolution else ()
        is_padded = padding is None or any(padding)
        center = (seen.low + seen.high) / 2 * (not is_padded)
        mean = seen.sums / seen.count
        deviation = np.sqrt((seen.squares / seen.count - mean**2).clip(0))
        # Other inputs will pass the samples' extremes, so few or alike samples get more room.
        bounds = [seen.high - center, center - seen.low, abs(center)]
        reach = np.max([*bounds, abs(mean - center) + _DEVIATIONS * deviation], 0)
        reach = np.maximum(reach, MIN_RANGE * reach.max() or 1).clip(_MIN_REACH)
        if self.is_shared:
            return center, np.full(len(reach), reach.max() / TOP, np.float32)
        if product.is_depthwise:
            return center, np.sqrt(reach * reach.max()) / TOP
        power = deviation**2 + (mean - center) ** 2
        return center, smoothed_steps(weight, reach, power)

    def form(self, precision: Precision) -> Form:
        """Return the layer with its weight, and perhaps its input, rounded to int8."""
        if precision not in self._forms:
            self._forms[precision] = self._new_form(precision)
        return self._forms[precision]

    def _new_form(self, precision: Precision) -> Form:
        product, weight = self.product, self._matrix()
        center = step = correction = limit = None
        if product and precision >= Precision.INT8:
            center, step = self._input_encoding(product, weight)
            limit = self._sum_limit(precision, center)
        per_input = (-1, 1, 1) if product and product.is_depthwise else (1, -1, 1)
        # Layers that share a weight must round it alike, to store it once.
        factor = np.float32(1) if step is None or self.is_shared else step.reshape(per_input)
        is_dense = product and product.is_convolution and self.instruction.args.groups == 1
        is_corrected = bool(self.statistics.count and (is_dense or step is not None))
        covariance = self.statistics.covariance(is_corrected)
        if covariance is not None:
            covariance = covariance / np.outer(factor, factor)
        shape, of_taps = self.weight.spec.shape, None
        if product and product.is_convolution:
            of_taps = self.statistics.tap_covariance(shape[2:], self.instruction.args.dilation)
        levels, largest = round_weight(weight * factor, covariance, limit, of_taps)
        if is_corrected:
            # The bias makes up for the centers, and for what rounding does to the mean input.
            mean = (self.statistics.sums / self.statistics.count).reshape(per_input)
            centered = mean if center is None else mean - center.reshape(per_input)
            kept = levels.sum(2, keepdims=True) * (largest / TOP / factor)
            correction = (weight.sum(2, keepdims=True) * mean - kept * centered).sum((1, 2))
        if step is not None and self.is_shared:
            largest = largest * step[0]
        stored = np.moveaxis(levels.reshape(shape[self.axis], -1, *shape[2:]), 0, self.axis)
        tensors = to_tensor(np.ascontiguousarray(stored)), _floats(largest.ravel())
        return lambda tensor_of: self._compute(tensor_of, *tensors, center, step, correction)

    def _compute(self, tensor_of: TensorOf, levels: Tensor, scale: Tensor, *others: Any) -> Tensor:
        (center, step, correction), product = others, self.product
        replaced = {self.weight: dequantize(levels, scale, self.axis, 8)}
        if product and step is not None:
            shape = channel_shape(product.x.spec.ndim, product.channel_axis)
            x = tensor_of(product.x) * _floats((1 / step).reshape(shape))
            x = x + _floats((-center / step).reshape(shape)) if center.any() else x
            unit = _floats([TOP])
            replaced[product.x] = dequantize(quantize(x, unit, None, 8, True), unit, None, 8)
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
