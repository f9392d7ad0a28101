"""Fuses a concatenation of NHWC images, the batch norm after it and a ReLU into one copy.

A concatenation that has other readers is repeated for each, which costs a reader nothing: it has to
read every part anyway. So the nested ones of a DenseNet are never made.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from sampan.core import DType, no_grad, ops
from sampan.core.dispatch.modes import using_mode
from sampan.core.ops.concat_split import concat_op
from sampan.core.ops.fused.nhwc import concat_last
from sampan.core.ops.nn.activation import relu
from sampan.core.ops.nn.norm import frozen_batch_norm
from sampan.core.symbolic import is_known
from sampan.static.ir.constants import constant
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.dce import dce
from sampan.static.passes.fold_batch_norm import channel_map
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.shape_env import ShapeEnv

# Fewer channels would leave most of a vector idle.
_MIN_CHANNELS = 8
# It bounds the size of the plan of a long chain of concatenations.
_MAX_PARTS = 64


class _Joined(NamedTuple):
    """The arguments of `concat_last`, with tensors for the scale and the shift."""

    parts: list[Value]
    scale: Any = None
    shift: Any = None
    rectify: bool = False


def _is_image(value: Value) -> bool:
    if value.spec.ndim != 4 or value.spec.dtype is not DType.FLOAT32:
        return False
    return is_known(value.shape[3]) and value.shape[3] >= _MIN_CHANNELS


def _reads_images(each: Instruction) -> bool:
    if each.op is not concat_op and each.op is not frozen_batch_norm:
        return False
    images = each.args.x if each.op is concat_op else [each.args.x]
    return each.args.axis == 3 and all(map(_is_image, images))


class _Fuser:
    def __init__(self, uses: Uses) -> None:
        self._uses = uses
        self._joined: dict[Value, _Joined] = {}
        self._biased: dict[Value, Instruction] = {}

    def _parts(self, image: Value) -> list[Value]:
        found = self._joined.get(image)
        is_plain = found and found.scale is None and len(found.parts) < _MAX_PARTS
        return found.parts if found and is_plain else [image]

    def _normalized(self, norm: Instruction) -> _Joined | None:
        x = norm.args.x
        if (pair := channel_map(norm, x, 3)) is None:
            return None
        scale, shift = pair
        if add := self._biased.get(x):
            inner = add.args.y if add.args.x.constant is not None else add.args.x
            if inner.shape == x.shape and (bias := channel_map(add, inner, 3)):
                x, shift = inner, bias[1] * scale + shift
        return (
            _Joined(self._parts(x), scale, shift) if ops.isfinite((scale + shift).sum()) else None
        )

    def fuse(self, each: Instruction) -> Instruction:
        """Return a `concat_last` that does the work of the instruction, or else that itself."""
        joined = None
        if _reads_images(each):
            if each.op is concat_op:
                joined = _Joined([part for image in each.args.x for part in self._parts(image)])
            else:
                joined = self._normalized(each)
        elif each.op is relu and self._uses[each.args.x] == 1:
            found = self._joined.get(each.args.x)
            joined = found._replace(rectify=True) if found and found.scale is not None else None
        elif each.op is ops.add and self._uses[each.outputs[0]] == 1:
            self._biased[each.outputs[0]] = each
        if joined is None:
            return each
        self._joined[each.outputs[0]] = joined
        scale, shift = (None if x is None else constant(x) for x in (joined.scale, joined.shift))
        arguments = [joined.parts, scale, shift, joined.rectify]
        return Instruction(concat_last, arguments, each.outputs, False, each.location)


def _fuse(instructions: Sequence[Instruction], uses: Uses, _: ShapeEnv) -> list[Instruction]:
    return list(map(_Fuser(uses).fuse, instructions))


def fuse_channels(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Replace concatenations and batch norms on the last axis, in a graph that edits nothing."""
    if not any(map(_reads_images, graph.instructions)):
        return graph
    with using_mode(None), no_grad():
        return dce(rewrite(graph, _fuse, sizes))
