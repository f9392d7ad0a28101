"""Comparisons, logical and bitwise ops, and choosing between elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, overload

import numpy as np

from sampan.core.arguments import as_element, require_tensors
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import INTEGRAL, REAL, Spec, elementwise
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, Kind
from sampan.core.ops.complex import imag
from sampan.core.ops.copy import astype
from sampan.core.ops.indexing import nonzero
from sampan.core.ops.inplace import in_place
from sampan.core.promotion import Operand, common, result_type
from sampan.core.tensor import Tensor, method, operators

__all__ = [
    "allclose",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "equal",
    "equal_all",
    "greater_equal",
    "greater_than",
    "is_complex",
    "is_empty",
    "is_floating_point",
    "is_integer",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "isreal",
    "less_equal",
    "less_than",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "masked_fill",
    "masked_fill_",
    "not_equal",
    "where",
]

_OPERANDS = (Tensor, int, float, complex, np.ndarray, np.number, np.bool_)

_predicate = elementwise(returns=DType.BOOL)
_ordering = elementwise(REAL, returns=DType.BOOL)


def _comparable(x: Operand, y: Operand) -> list[DType]:
    """Like `common`, but widens short integers beside a number, as in ``pixels != -1``."""
    dtype = result_type(x, y)
    is_short = dtype.kind is Kind.INTEGER and dtype.itemsize < 4
    return [DType.INT64 if is_short and int in (type(x), type(y)) else dtype] * 2


@method
@op(infer=_predicate, promote=_comparable)
def equal(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x == y``."""
    return x == y


@method
@op(infer=_predicate, promote=_comparable)
def not_equal(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x != y``."""
    return x != y


@method
@op(infer=_ordering, promote=_comparable)
def less_than(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x < y``."""
    return x < y


@method
@op(infer=_ordering, promote=_comparable)
def less_equal(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x <= y``."""
    return x <= y


@method
@op(infer=_ordering, promote=_comparable)
def greater_than(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x > y``."""
    return x > y


@method
@op(infer=_ordering, promote=_comparable)
def greater_equal(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x >= y``."""
    return x >= y


@method
@op(infer=_predicate, promote=common)
def logical_and(xp: Xp, x: Array, y: Array) -> Array:
    """Return where both ``x`` and ``y`` are non-zero."""
    return (x != 0) & (y != 0)


@method
@op(infer=_predicate, promote=common)
def logical_or(xp: Xp, x: Array, y: Array) -> Array:
    """Return where ``x`` or ``y`` is non-zero."""
    return (x != 0) | (y != 0)


@method
@op(infer=_predicate, promote=common)
def logical_xor(xp: Xp, x: Array, y: Array) -> Array:
    """Return where exactly one of ``x`` and ``y`` is non-zero."""
    return (x != 0) ^ (y != 0)


@method
@op(infer=_predicate)
def logical_not(xp: Xp, x: Array) -> Array:
    """Return where ``x`` is zero."""
    return x == 0


@method
@op(infer=elementwise(INTEGRAL), promote=common)
def bitwise_and(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x & y``."""
    return x & y


@method
@op(infer=elementwise(INTEGRAL), promote=common)
def bitwise_or(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x | y``."""
    return x | y


@method
@op(infer=elementwise(INTEGRAL), promote=common)
def bitwise_xor(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x ^ y``."""
    return x ^ y


@method
@op(infer=elementwise(INTEGRAL))
def bitwise_not(xp: Xp, x: Array) -> Array:
    """Return ``~x``."""
    return ~x


@method
@op(infer=elementwise([Kind.INTEGER]), promote=common)
def bitwise_left_shift(xp: Xp, x: Array, y: Array, is_arithmetic: bool = True) -> Array:
    """Return ``x << y``, for which the arithmetic and the logical shift are the same."""
    return x << y


@method
@op(infer=elementwise([Kind.INTEGER]), promote=common)
def bitwise_right_shift(xp: Xp, x: Array, y: Array, is_arithmetic: bool = True) -> Array:
    """Return ``x >> y``, shifting in the sign if ``is_arithmetic`` and zeros otherwise."""
    unsigned = f"u{x.itemsize}"
    return x >> y if is_arithmetic else x.astype(unsigned) >> y.astype(unsigned)


@method
@op(infer=_predicate)
def isnan(xp: Xp, x: Array) -> Array:
    """Return where ``x`` is NaN."""
    return xp.isnan(x)


@method
@op(infer=_predicate)
def isinf(xp: Xp, x: Array) -> Array:
    """Return where ``x`` is infinite."""
    return xp.isinf(x)


@method
def isposinf(x: Tensor, name: str | None = None) -> Tensor:
    """Return whether ``x`` is positive infinity."""
    return x.isinf() & (x > 0)


@method
def isneginf(x: Tensor, name: str | None = None) -> Tensor:
    """Return whether ``x`` is negative infinity."""
    return x.isinf() & (x < 0)


@method
@op(infer=_predicate)
def isfinite(xp: Xp, x: Array) -> Array:
    """Return where ``x`` is neither infinite nor NaN."""
    return xp.isfinite(x)


@method
def isreal(x: Tensor, name: str | None = None) -> Any:
    """Return whether the imaginary part of ``x`` is 0."""
    return imag(x) == 0


def _infer_isclose(x: Spec, y: Spec, rtol: float, atol: float, equal_nan: bool) -> Spec:
    if not all(isinstance(each, (int, float)) and each >= 0 for each in (rtol, atol)):
        raise ValueError(f"rtol is {rtol!r} and atol is {atol!r}, but both must be at least 0.")
    return _predicate(x, y)


@method
@op(infer=_infer_isclose, promote=common)
def isclose(
    xp: Xp, x: Array, y: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    """Return where ``abs(x - y) <= atol + rtol * abs(y)``."""
    return xp.isclose(x, y, rtol, atol, equal_nan)


@method
@op(infer=lambda *arguments: Spec([], _infer_isclose(*arguments).dtype), promote=common)
def allclose(
    xp: Xp, x: Array, y: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    """Return whether `isclose` holds everywhere."""
    return xp.allclose(x, y, rtol, atol, equal_nan)


@method
@op(infer=lambda x, y: Spec([], DType.BOOL), promote=common)
def equal_all(xp: Xp, x: Array, y: Array) -> Array:
    """Return whether ``x`` and ``y`` have the same shape and elements."""
    return xp.array_equal(x, y)


@method
@op(infer=lambda x: Spec([], DType.BOOL))
def is_empty(xp: Xp, x: Array) -> Array:
    """Return whether ``x`` has no elements, as a 0-D tensor."""
    return xp.asarray(x.size == 0)


def _kind_of(name: str, x: Tensor) -> Kind:
    require_tensors(name, x=x)
    return x.dtype.kind


@method
def is_floating_point(x: Tensor) -> bool:
    """Return whether ``x`` has a real floating-point dtype."""
    return _kind_of("is_floating_point", x) is Kind.FLOATING


@method
def is_complex(x: Tensor) -> bool:
    """Return whether ``x`` has a complex dtype."""
    return _kind_of("is_complex", x) is Kind.COMPLEX


@method
def is_integer(x: Tensor) -> bool:
    """Return whether ``x`` has an integer dtype, which bool is not."""
    return _kind_of("is_integer", x) is Kind.INTEGER


def _promote_branches(condition: Operand, x: Operand, y: Operand) -> list[DType]:
    return [DType.BOOL, *common(x, y)]


@op(
    infer=lambda condition, x, y: elementwise()(x, y, condition),
    promote=_promote_branches,
    traits=Trait.ELEMENTWISE | Trait.NO_ARITHMETIC,
)
def where_op(xp: Xp, condition: Array, x: Array, y: Array) -> Array:
    return xp.where(condition, x, y)


@where_op.gradient("x")
def _(grad: Tensor, condition: Tensor) -> Tensor:
    return where_op(condition, grad, 0)


@where_op.gradient("y")
def _(grad: Tensor, condition: Tensor) -> Tensor:
    return where_op(condition, 0, grad)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(
    condition: Tensor | bool, x: Tensor | complex, y: Tensor | complex, name: str | None = None
) -> Tensor: ...
def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    """Take ``x`` where ``condition`` is non-zero and ``y`` elsewhere. Either may be a number.

    Without them, return the indices at which ``condition`` holds, a tensor for each axis.

    Args:
        condition, x, y: The mask and the two choices, which broadcast together.

    >>> x = paddle.to_tensor([-1, 2])
    >>> paddle.where(x > 0, x, 0).tolist()
    [0, 2]
    """
    if x is not None and y is not None:
        return where_op(condition, x, y)
    if x is not None or y is not None:
        raise ValueError("where: either both or neither of x and y must be given.")
    return nonzero(condition, as_tuple=True)


@method
def masked_fill(
    x: Tensor, mask: Tensor, value: Tensor | complex, name: str | None = None
) -> Tensor:
    """Return ``x`` with ``value``, converted to its dtype, where ``mask`` is non-zero."""
    require_tensors("masked_fill", x=x, mask=mask)
    if isinstance(value, Tensor):
        value = astype(value, x.dtype)
    else:
        value = as_element("masked_fill", "value", value, x.dtype)
    return where_op(astype(mask, DType.BOOL), value, x)


def _equality(compare: Callable[[Tensor, Any], Tensor]) -> Callable[[Tensor, object], Any]:
    # Python then falls back on identity, which makes `x == None` False.
    return lambda x, y: compare(x, y) if isinstance(y, _OPERANDS) else NotImplemented


masked_fill_ = in_place(masked_fill)

method(where)
method(_equality(equal), "__eq__")
method(_equality(not_equal), "__ne__")
method(less_than, "__lt__")
method(less_equal, "__le__")
method(greater_than, "__gt__")
method(greater_equal, "__ge__")
method(bitwise_not, "__invert__")
operators(bitwise_and, "and")
operators(bitwise_or, "or")
operators(bitwise_xor, "xor")
operators(bitwise_left_shift, "lshift")
operators(bitwise_right_shift, "rshift")
