"""Replaces ``x * cos + concat([-second_half, first_half]) * sin`` with the rotary op.

It also finds the form that stacks neighbors. The turned copy must have no other reader.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sampan.core import DType, ops
from sampan.core.dispatch.op import Op
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.concat_split import concat_op, split_op
from sampan.core.ops.indexing import slice_op
from sampan.core.ops.nn.rotary import rotary_op
from sampan.core.symbolic import is_known
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.patterns import Producers, affine, either_order, replace_matches
from sampan.static.passes.shape_env import ShapeEnv


def _before_reshapes(value: Any, producers: Producers) -> Any:
    while (each := producers.sole(value)) and (
        Trait.RESHAPE in each.op.traits or each.op is ops.clone
    ):
        value = each.args.x
    return value


def _features(part: Value, x: Value, producers: Producers) -> range | None:
    """Return the positions along the last axis, if ``part`` is those of every row of ``x``."""
    each, last = producers.all.get(part), x.spec.ndim - 1
    if each is None or each.op not in (slice_op, split_op) or each.args.x is not x:
        return None
    if not part.shape or part.shape[:-1] != x.shape[:-1] or not is_known(part.shape[-1]):
        return None
    args, whole = each.args, range(x.shape[-1])
    if each.op is split_op:
        ends = {
            each.outputs[0]: whole[: part.shape[-1]],
            each.outputs[-1]: whole[-part.shape[-1] :],
        }
        return ends.get(part)
    if len(args.steps) != last + 1 or any(step != 1 for step in args.steps[:-1]):
        return None
    bounds = args.starts[last], args.stops[last], args.steps[last]
    return whole[slice(*bounds)] if is_known(*bounds) else None


def _pairing(turned: Value, x: Value, producers: Producers) -> bool | None:
    """Return whether the pairs are interleaved, if ``turned`` holds ``x`` with each pair turned."""
    joined = producers.sole(_before_reshapes(turned, producers), concat_op)
    if joined is None or len(joined.args.x) != 2:
        return None
    if joined.args.axis != joined.outputs[0].spec.ndim - 1:
        return None
    negated, first = (_before_reshapes(part, producers) for part in joined.args.x)
    second, scale, bias = affine(producers.sole(negated))
    if (scale, bias) != (-1, 0):
        return None
    found = [_features(_before_reshapes(part, producers), x, producers) for part in (first, second)]
    whole, half = range(x.shape[-1]), x.shape[-1] // 2
    # The parts take turns in runs of their last size, whatever the axes before that are.
    runs = [part.shape[-1] for part in joined.args.x]
    if found == [whole[:half], whole[half:]] and runs == [half, half]:
        return False
    return True if found == [whole[::2], whole[1::2]] and runs == [1, 1] else None


def _fits(x: Any, *others: Any) -> bool:
    """Return whether all are float32, with one last size that is even."""
    if not all(isinstance(v, Value) and v.spec.dtype is DType.FLOAT32 for v in (x, *others)):
        return False
    is_even = x.spec.ndim and is_known(x.shape[-1]) and x.shape[-1] % 2 == 0
    return bool(is_even) and all(v.shape[-1:] == x.shape[-1:] for v in others)


def _matches(
    each: Instruction, producers: Producers, sizes: ShapeEnv
) -> Iterator[tuple[Op[Any], list[Any]]]:
    for straight, crossed in either_order(each, ops.add):
        for x, cos in either_order(producers.sole(straight), ops.multiply):
            for turned, sin in either_order(producers.sole(crossed), ops.multiply):
                if not _fits(x, turned, sin, cos):
                    continue
                interleaved = _pairing(turned, x, producers)
                if interleaved is not None and sizes.same_shape(turned.shape, x.shape):
                    yield rotary_op, [x, sin, cos, interleaved, False]


def fuse_rotary(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Fuse each rotary embedding that is written out over the last axis."""
    return replace_matches(graph, _matches, sizes)
