"""Paddle's rules for the dtype in which mixed operands are computed.

A rule is an op's ``promote``. It takes the op's inputs, each a Spec, a Python number or None, and
returns the dtype that each is converted to. It may depend on a number's type but not its value.
"""

from __future__ import annotations

import functools
from typing import TypeAlias

from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import DType, Kind, dtype_or_default

Operand: TypeAlias = "Spec | complex | None"

_NUMBER_KINDS = {bool: Kind.BOOL, int: Kind.INTEGER, float: Kind.FLOATING, complex: Kind.COMPLEX}


def promote_types(a: DType, b: DType) -> DType:
    """Return the dtype that two tensors of dtypes ``a`` and ``b`` are computed in."""
    low, high = sorted((a, b), key=lambda dtype: (dtype.kind, dtype.itemsize))
    if high.is_complex and low is DType.FLOAT64:
        return DType.COMPLEX128
    if low is not high and low.kind is high.kind and low.itemsize == high.itemsize:
        return DType.FLOAT32 if low.is_floating_point else DType.INT16
    return high


def _default_for(kind: Kind) -> DType:
    if kind < Kind.FLOATING:
        return DType.BOOL if kind is Kind.BOOL else DType.INT64
    floating = dtype_or_default(None)
    return floating if kind is Kind.FLOATING else promote_types(floating, DType.COMPLEX64)


def result_type(*operands: Operand) -> DType:
    """Return the operands' common dtype.

    Tensors with dimensions decide it. A 0-D tensor, and after that a Python number, counts only
    if it is of a higher kind.
    """
    specs = [operand for operand in operands if isinstance(operand, Spec)]
    if len(specs) == len(operands) and len({spec.dtype for spec in specs}) == 1:
        return specs[0].dtype
    ranks = (
        [spec.dtype for spec in specs if spec.shape],
        [spec.dtype for spec in specs if not spec.shape],
        [_default_for(_NUMBER_KINDS[type(n)]) for n in operands if type(n) in _NUMBER_KINDS],
    )
    result, *weaker = (functools.reduce(promote_types, dtypes) for dtypes in ranks if dtypes)
    for dtype in weaker:
        if dtype.kind > result.kind:
            result = promote_types(result, dtype)
    return result


def common(*operands: Operand) -> list[DType]:
    """Convert every operand to their common dtype."""
    return [result_type(*operands)] * len(operands)


def common_floating(*operands: Operand) -> list[DType]:
    """Like `common`, with integers and booleans going to the default floating-point dtype."""
    dtype = result_type(*operands)
    return [dtype if dtype.is_differentiable else dtype_or_default(None)] * len(operands)
