"""Replaces ``x * rsqrt(mean(x ** 2) + epsilon) * weight`` with the RMS norm op.

The steps must have no other reader, so a graph that keeps them for its gradient stays as it is.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sampan.core import DType, ops
from sampan.core.dispatch.op import Op
from sampan.core.ops.binary import pow_op
from sampan.core.ops.nn.rms_norm import rms_norm_op
from sampan.core.ops.reduction import mean_op
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.patterns import Producers, affine, either_order, number, replace_matches
from sampan.static.passes.shape_env import ShapeEnv


def _as_power(each: Instruction | None, producers: Producers) -> tuple[Any, float]:
    """Return the base and the exponent of a result, through any chain of roots and reciprocals."""
    if each is None:
        return None, 1
    if each.op is pow_op:
        return each.args.x, number(each.args.y)
    if each.op is ops.multiply and each.args.x is each.args.y:
        return each.args.x, 2
    if each.op is ops.reciprocal or (each.op is ops.divide and number(each.args.x) == 1):
        inner = each.args.x if each.op is ops.reciprocal else each.args.y
        base, exponent = _as_power(producers.sole(inner), producers)
        return base, -exponent
    exponents: dict[Op[Any], float] = {ops.square: 2, ops.sqrt: 0.5, ops.rsqrt: -0.5}
    return (each.args.x, exponents[each.op]) if each.op in exponents else (None, 1)


def _epsilon(x: Value, factor: Any, power: float, producers: Producers) -> float | None:
    """Return epsilon, if ``factor`` is ``(mean(x ** 2) + epsilon) ** power``."""
    base, exponent = _as_power(producers.sole(factor), producers)
    averaged, scale, epsilon = affine(producers.sole(base))
    mean = producers.sole(averaged, mean_op)
    if mean is None or (exponent, scale) != (power, 1) or not epsilon >= 0:
        return None
    is_by_row = mean.args.keepdim and tuple(mean.args.axes) == (x.spec.ndim - 1,)
    is_of_squares = _as_power(producers.sole(mean.args.x), producers) == (x, 2)
    return epsilon if is_by_row and is_of_squares else None


def _is_float32(x: Any) -> bool:
    return isinstance(x, Value) and x.spec.dtype is DType.FLOAT32


def _matches(
    each: Instruction, producers: Producers, sizes: ShapeEnv
) -> Iterator[tuple[Op[Any], list[Any]]]:
    products = list(either_order(each, ops.multiply))
    forms = [(x, factor, -0.5) for x, factor in products]
    if each.op is ops.divide:
        forms.append((each.args.x, each.args.y, 0.5))
    for x, factor, power in forms:
        if _is_float32(x) and (epsilon := _epsilon(x, factor, power, producers)) is not None:
            yield rms_norm_op, [x, None, epsilon]
    for y, weight in products:
        norm = producers.sole(y, rms_norm_op)
        is_plain = norm and norm.args.weight is None and _is_float32(y) and _is_float32(weight)
        if norm and is_plain and sizes.same_shape(weight.shape, y.shape[-1:]):
            yield rms_norm_op, [norm.args.x, weight, norm.args.epsilon]


def fuse_rms_norm(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Fuse each RMS norm that is written out over the last axis."""
    return replace_matches(graph, _matches, sizes)
