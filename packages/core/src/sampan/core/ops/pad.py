"""Extends a tensor past its edges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core.arguments import as_element, as_int, as_ints, as_operand, require_tensors
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec, any_below, shapes_match
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.ops.assertions import checked
from sampan.core.ops.copy import clone
from sampan.core.ops.creation import ones_like, zeros_like
from sampan.core.ops.indexing import put_at, slice_along, slice_bounds, take_at, view_of
from sampan.core.ops.logic import where
from sampan.core.ops.sizes import size_of
from sampan.core.symbolic import certainly, greatest
from sampan.core.tensor import Tensor

__all__: list[str] = []

Widths = tuple[int, ...]

_BORDERS = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _padded_size(size: int, before: int, after: int) -> int:
    return before + size + after


def _positive_part(width: Any) -> int:
    return as_int("pad", "pad", width.clip(min=0)) if isinstance(width, Tensor) else max(width, 0)


def _inside(x: Tensor, axis: int, first: int, last: int) -> slice:
    if isinstance(last, int):
        return slice(first, -last or None)
    # Counted from the end, a width that turns out to be 0 would keep nothing.
    stop = size_of(x, axis) - as_operand(last)
    left = stop - as_operand(first)
    message = f"the widths crop more than axis {axis} holds."
    return slice(first, checked(stop.clip(min=0), left >= 0, message))


def _crop(x: Tensor, before: Sequence[int], after: Sequence[int]) -> Tensor:
    inner = [_inside(x, axis, *pair) for axis, pair in enumerate(zip(before, after, strict=True))]
    return view_of(x, slice_bounds(inner, x.ndim))


@op(
    infer=lambda x, before, after, value: Spec(map(_padded_size, x.shape, before, after), x.dtype),
    traits=Trait.NO_ARITHMETIC,
)
def pad_op(xp: Xp, x: Array, before: Widths, after: Widths, value: complex) -> Array:
    result = xp.full(list(map(_padded_size, x.shape, before, after)), value, x.dtype)
    result[tuple(slice(at, at + size) for at, size in zip(before, x.shape, strict=True))] = x
    return result


@pad_op.gradient("x")
def _(grad: Tensor, before: Widths, after: Widths) -> Tensor:
    return _crop(grad, before, after)


def _infer_pad_positions(like: Spec, axis: int, before: int, after: int, mode: str) -> Spec:
    size, needed = like.shape[axis], greatest(before, after) + 1 if mode == "reflect" else 1
    if certainly(size < needed):
        raise ValueError(
            f"x has shape {like.shape}, but padding axis {axis} by ({before}, {after}) in {mode} "
            f"mode needs a size of at least {needed}."
        )
    return Spec([_padded_size(size, before, after)], DType.INT64)


@op(infer=_infer_pad_positions, constants=["like"])
def pad_positions_op(xp: Xp, like: Array, axis: int, before: int, after: int, mode: str) -> Array:
    """Return, for each position along the padded axis, the one that it is copied from."""
    return xp.pad(xp.arange(like.shape[axis]), (before, after), _BORDERS[mode])


def _take_borders(x: Tensor, before: Widths, after: Widths, mode: str) -> Tensor:
    padded = x
    for axis, added in enumerate(zip(before, after, strict=True)):
        if any(added):
            padded = take_at(padded, [pad_positions_op(x, axis, *added, mode)], (axis,))
    return padded


def _infer_pad_border(x: Spec, before: Widths, after: Widths, mode: str) -> Spec:
    for axis, added in enumerate(zip(before, after, strict=True)):
        if any(added):
            _infer_pad_positions(x, axis, *added, mode)
    return Spec(map(_padded_size, x.shape, before, after), x.dtype)


@composite(infer=_infer_pad_border, traits=Trait.NO_ARITHMETIC)
def pad_border_op(x: Tensor, before: Widths, after: Widths, mode: str) -> Tensor:
    return _take_borders(x, before, after, mode)


@pad_border_op.gradient("x")
def _(grad: Tensor, like_x: Tensor, before: Widths, after: Widths, mode: str) -> Tensor:
    return pad_border_grad_op(grad, like_x, before, after, mode)


def _infer_pad_border_grad(
    grad: Spec, like: Spec, before: Widths, after: Widths, mode: str
) -> Spec:
    if len(before) != like.ndim or any_below([*before, *after], 0):
        raise ValueError(f"{before} and {after} are not widths for the shape {like.shape}.")
    if not shapes_match(grad.shape, padded := _infer_pad_border(like, before, after, mode).shape):
        raise ValueError(f"grad has shape {grad.shape}, but the padded shape is {padded}.")
    return Spec(like.shape, grad.dtype)


@composite(infer=_infer_pad_border_grad, constants=["like"])
def pad_border_grad_op(
    grad: Tensor, like: Tensor, before: Widths, after: Widths, mode: str
) -> Tensor:
    for axis, (first, last) in enumerate(zip(before, after, strict=True)):
        if first or last:
            inside = zeros_like(slice_along(grad, axis, slice(first, -last or None)))
            sources = pad_positions_op(like, axis, first, last, mode)
            grad = put_at(inside, [sources], grad, (axis,), True)
    return grad


def pad_axes(
    x: Tensor, pads: Sequence[Sequence[int]], mode: str = "constant", value: Tensor | complex = 0.0
) -> Tensor:
    """Return ``x`` widened by a (before, after) pair for each axis. A negative width crops.

    The new elements are ``value`` in "constant" mode. In "reflect" mode they mirror those inside
    the edge, in "replicate" mode they repeat the edge, and in "circular" mode they wrap around.
    """
    require_tensors("pad", x=x)
    pairs = [as_ints("pad", "pad", pair) for pair in pads]
    if len(pairs) != x.ndim or any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"pad: {pairs} is not a pair of widths for each axis of shape {x.shape}.")
    before, after = zip(*pairs, strict=True) if pairs else ((), ())
    may_crop = not all(type(n) is int and n >= 0 for n in before + after)
    widths = [tuple(map(as_operand, pair)) for pair in pairs] if may_crop else []
    if may_crop:
        left = (n + a + b for n, (a, b) in zip(x._shape, widths, strict=True) if n != UNKNOWN)
        if any(isinstance(n, int) and n < 0 for n in left):
            raise ValueError(f"pad: the widths {pairs} crop more than the shape {x.shape} holds.")
        before, after = (tuple([_positive_part(pair[side]) for pair in widths]) for side in (0, 1))
    if mode == "constant" and isinstance(value, Tensor) and not value._is_initialized():
        inside = pad_op(ones_like(x, DType.BOOL), before, after, False)
        padded = where(inside, pad_op(x, before, after, 0), value.reshape([]).astype(x.dtype))
    elif mode == "constant":
        padded = pad_op(x, before, after, as_element("pad", "value", value, x.dtype))
    elif mode in _BORDERS:
        is_fixed = not may_crop and any(before + after)
        padded = (pad_border_op if is_fixed else _take_borders)(x, before, after, mode)
    else:
        raise ValueError(
            f"pad: mode is {mode!r}, but must be constant, reflect, replicate or circular."
        )
    if not may_crop:
        return clone(x) if padded is x else padded
    cut = ([_positive_part(-pair[side]) for pair in widths] for side in (0, 1))
    return clone(_crop(padded, *cut))
