"""Functions that are constant between steps."""

from __future__ import annotations

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import as_int
from sampan.core.dispatch import Array, Xp, op
from sampan.core.inference import NUMERIC, REAL, Spec, elementwise, require_kind, same_as_first
from sampan.core.ops.complex_numbers import imag
from sampan.core.ops.creation import zeros_like
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where

__all__ = [
    "ceil",
    "ceil_",
    "floor",
    "floor_",
    "frac",
    "frac_",
    "round",
    "round_",
    "sign",
    "trunc",
    "trunc_",
]


@method
@op(infer=elementwise(REAL))
def floor(xp: Xp, x: Array) -> Array:
    """Return the largest whole number that is at most ``x``."""
    return xp.floor(x) if x.dtype.kind == "f" else x


@method
@op(infer=elementwise(REAL))
def ceil(xp: Xp, x: Array) -> Array:
    """Return the smallest whole number that is at least ``x``."""
    return xp.ceil(x) if x.dtype.kind == "f" else x


@method
@op(infer=elementwise(REAL))
def trunc(xp: Xp, input: Array) -> Array:
    """Return ``input`` rounded towards zero."""
    return xp.trunc(input) if input.dtype.kind == "f" else input


def _infer_round(x: Spec, decimals: int) -> Spec:
    require_kind(NUMERIC, x=x)
    as_int("round", "decimals", decimals)
    return x


@method
@op(infer=_infer_round)
def round(xp: Xp, x: Array, decimals: int = 0) -> Array:
    """Round ``x`` to ``decimals`` places, with halves going to the even neighbour."""
    rounded = xp.round(x, decimals)
    # The power of ten overflows only when every digit is kept, or none.
    return xp.where(
        xp.isfinite(rounded), rounded, x if decimals >= 0 else xp.where(xp.isfinite(x), 0, x)
    )


@method
@op(infer=same_as_first)
def sign(xp: Xp, x: Array) -> Array:
    """Return ``x / abs(x)``, and 0 for 0."""
    if x.dtype.kind == "c":
        return x / xp.where(x == 0, 1, xp.abs(x))
    return x if x.dtype == bool else xp.sign(x)


@floor.gradient("x")
@ceil.gradient("x")
@trunc.gradient("input")
@round.gradient("x")
def _(grad: Tensor) -> Tensor:
    return zeros_like(grad)


@sign.gradient("x", survives_edits=True)
def _(grad: Tensor, x: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        return zeros_like(grad)
    # Only a change of angle moves the result, along the unit circle.
    is_zero = x == 0
    return where(is_zero, 0, imag(grad * sign(x)) * 1j / where(is_zero, 1, x))


@method
def frac(x: Tensor, name: str | None = None) -> Tensor:
    """Return the fractional part of ``x``, with its sign."""
    return x - trunc(x)


ceil_ = in_place(ceil)
floor_ = in_place(floor)
frac_ = in_place(frac)
round_ = in_place(round)
trunc_ = in_place(trunc)
