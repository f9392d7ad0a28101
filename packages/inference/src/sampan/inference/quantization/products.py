"""A common view of the instructions that multiply by a weight: convolutions and linear layers."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

from sampan import kernels
from sampan.core import DType, ops
from sampan.core.ops.matmul import linear_op
from sampan.core.ops.nn.conv import convolution
from sampan.core.symbolic import is_known
from sampan.nn.ops.int8 import MAX_DEPTH
from sampan.static.ir.graph import Instruction, Value

# With fewer channels, gathering a patch costs more than int8 saves in multiplying it, unless the
# patch is large.
_MIN_CHANNELS, _MIN_PATCH = 8, 128
# With shorter sums, rounding and rescaling take as long as int8 saves.
_MIN_DEPTH = 16


@dataclasses.dataclass(frozen=True)
class Product:
    """A float32 instruction, with the axis of ``weight`` that its outputs lie along."""

    instruction: Instruction
    x: Value
    weight: Value
    bias: Value | None
    output_axis: int

    @property
    def is_convolution(self) -> bool:
        """Whether channels are the second axis of the input and the result, and not the last."""
        return self.instruction.op is convolution

    @property
    def is_depthwise(self) -> bool:
        """Whether each channel has one filter of its own."""
        groups = self.instruction.args.groups if self.is_convolution else 1
        return groups > 1 and self.weight.spec.shape[:2] == [groups, 1]

    @property
    def channel_axis(self) -> int:
        """The axis of the input and of the result that has the channels."""
        return 1 if self.is_convolution else self.x.spec.ndim - 1

    @property
    def depth(self) -> int:
        """How many products a sum has."""
        shape: list[int] = self.weight.spec.shape
        return math.prod(size for at, size in enumerate(shape) if at != self.output_axis)

    def is_faster_in_int8(self) -> bool:
        """Return whether an integer kernel takes it and gains. No timing decides, so it repeats."""
        shape: list[int] = self.weight.spec.shape
        args = self.instruction.args
        outputs = shape[self.output_axis]
        if not outputs or not 0 < self.depth <= MAX_DEPTH:
            return False
        if not self.is_convolution:
            return min(shape) >= _MIN_CHANNELS
        if len(shape) != 4 or args.groups > 1:
            return len(shape) == 4 and self.is_depthwise and outputs >= _MIN_CHANNELS
        return outputs >= _MIN_CHANNELS and (shape[1] >= _MIN_CHANNELS or self.depth >= _MIN_PATCH)

    def winograd_share(self, image: Sequence[int], is_int8: bool) -> float:
        """Return the share of its multiplications that Winograd's method leaves, or 0 if unused."""
        args, (outputs, inputs, *window) = self.instruction.args, self.weight.spec.shape
        if window != [3, 3] or math.prod([*args.stride, *args.dilation, args.groups]) > 1:
            return 0
        height, width = image
        if not (side := kernels.winograd_tile(height, width, inputs, outputs, is_int8)):
            return 0
        tiles = math.ceil(height / side) * math.ceil(width / side)
        return tiles * (side + 2) ** 2 / (9 * height * width)

    def repays_rounding(self) -> bool:
        """Return whether int8 is faster even if the input must be rounded for it."""
        return self.is_faster_in_int8() and (self.is_depthwise or self.depth >= _MIN_DEPTH)


def as_product(instruction: Instruction) -> Product | None:
    """Return the view of a convolution, or of a product with a matrix on the right."""
    op, args = instruction.op, instruction.args
    if op is convolution or op is linear_op:
        product = Product(instruction, args.x, args.weight, args.bias, int(op is linear_op))
    elif op is ops.matmul and args.y.spec.ndim == 2 and not args.transpose_x:
        product = Product(instruction, args.x, args.y, None, int(not args.transpose_y))
    else:
        return None
    shape, bias = product.weight.shape, product.bias
    if bias and (bias.constant is None or bias.shape != (shape[product.output_axis],)):
        return None
    is_fixed = is_known(*shape) and not instruction.dynamic_ints()
    return product if is_fixed and product.x.spec.dtype is DType.FLOAT32 else None
