"""Replaces all of a tensor's elements in place."""

from __future__ import annotations

from sampan.core._tensor import Tensor, method
from sampan.core.ops.creation import full_like, zeros_like
from sampan.core.ops.inplace import become, is_recorded
from sampan.core.ops.logic import where

__all__: list[str] = []


def refill(name: str, x: Tensor, value: Tensor) -> Tensor:
    """Give ``x`` the elements of ``value``, so that its old ones get a gradient of zero."""
    return become(name, x, where(True, value, x) if is_recorded(x) else value)


@method
def fill_(x: Tensor, value: complex) -> Tensor:
    """Set every element of ``x`` to ``value``, and return it."""
    return refill("fill_", x, full_like(x, value))


@method
def zero_(x: Tensor) -> Tensor:
    """Set every element of ``x`` to zero, and return it."""
    return refill("zero_", x, zeros_like(x))
