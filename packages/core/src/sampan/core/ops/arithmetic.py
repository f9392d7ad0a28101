"""The arithmetic operators."""

from __future__ import annotations

from sampan.core._tensor import Tensor, method, operators
from sampan.core.dispatch import Array, Xp, op
from sampan.core.inference import NUMERIC, Spec, elementwise, require_fit
from sampan.core.promotion import common, common_floating

__all__ = ["add", "divide", "multiply", "neg", "subtract"]


@method
@op(infer=elementwise(), promote=common)
def add(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x + y``."""
    return x + y


@add.gradient("x", "y")
def _(grad: Tensor) -> tuple[Tensor, Tensor]:
    return grad, grad


@method
@op(infer=elementwise(), promote=common)
def subtract(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x - y``."""
    return x ^ y if x.dtype == bool else x - y


@subtract.gradient("x")
def _(grad: Tensor) -> Tensor:
    return grad


@subtract.gradient("y")
def _(grad: Tensor) -> Tensor:
    return -grad


@method
@op(infer=elementwise(), promote=common)
def multiply(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x * y``."""
    return x * y


@multiply.gradient("x")
def _(grad: Tensor, y: Tensor) -> Tensor:
    return grad * y


@multiply.gradient("y")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * x


@method
@op(infer=elementwise(), promote=common_floating)
def divide(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x / y``, in floating point even for integers."""
    return x / y


@divide.gradient("x")
def _(grad: Tensor, y: Tensor) -> Tensor:
    return grad / y


@divide.gradient("y")
def _(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # Dividing twice, since y * y overflows or underflows long before the result does.
    return -grad * (x / y / y)


@method
@op(infer=elementwise(NUMERIC))
def neg(xp: Xp, x: Array) -> Array:
    """Return ``-x``."""
    return -x


@neg.gradient("x")
def _(grad: Tensor) -> Tensor:
    return -grad


def _infer_accumulate(total: Spec, addend: Spec) -> list[Spec]:
    require_fit(addend, total)
    return []


@op(infer=_infer_accumulate, mutates=["total"])
def accumulate(xp: Xp, total: Array, addend: Array) -> None:
    """Add ``addend`` into the memory of ``total``, which it does not overlap."""
    total[...] = total + addend


operators(add, "add")
operators(subtract, "sub")
operators(multiply, "mul")
operators(divide, "truediv")
method(neg, "__neg__")
