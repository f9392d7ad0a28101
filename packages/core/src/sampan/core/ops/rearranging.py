"""Repeats, reorders and regroups elements."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from sampan.core._conversion import to_tensor
from sampan.core._tensor import Tensor, method
from sampan.core.arguments import (
    IntLike,
    IntsLike,
    as_axes,
    as_axis,
    as_int,
    as_ints,
    as_operand,
    require_tensors,
)
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, Kind
from sampan.core.inference import (
    UNKNOWN,
    Spec,
    any_below,
    dims_match,
    product,
    require_kind,
    same_as_first,
)
from sampan.core.ops.broadcasting import expand
from sampan.core.ops.checks import checked
from sampan.core.ops.copying import clone
from sampan.core.ops.indexing import take_at
from sampan.core.ops.joining import concat
from sampan.core.ops.sizes import known_size, size_of
from sampan.core.ops.slicing import view_of, window
from sampan.core.ops.views import flatten, reshape_like, swapaxes, unsqueeze
from sampan.core.symbolic import certainly, possibly

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "diff",
    "dstack",
    "flip",
    "hstack",
    "repeat_interleave",
    "roll",
    "rot90",
    "tensor_split",
    "tile",
    "unflatten",
    "vstack",
]

# A graph holds a subtraction for each order, unless it knows when nothing is left.
_MOST_DIFFERENCES = 64
# More parts than elements leaves empty ones, and past this many they only fill the memory.
_MOST_EMPTY_PARTS = 1 << 20


def _along(x: Tensor, axis: int, part: slice) -> Tensor:
    return view_of(x, window([*[slice(None)] * axis, part], x.ndim))


def _repeat(x: Tensor, axis: int, count: int, each_element: bool) -> Tensor:
    if possibly(count < 0):
        late = as_operand(count)
        count = checked(late, late >= 0, "there cannot be {} repeats.")._as_attribute()
    new = axis + each_element
    sizes = [count if each == new else -1 for each in range(x.ndim + 1)]
    return flatten(expand(unsqueeze(x, new), sizes), axis, axis + 1)


@method
def tile(x: Tensor, repeat_times: IntsLike, name: str | None = None) -> Tensor:
    """Repeat the whole of ``x`` along each axis. The counts line up with the last axes."""
    require_tensors("tile", x=x)
    counts = as_ints("tile", "repeat_times", repeat_times)
    if any_below(counts, 0):
        raise ValueError(f"tile: repeat_times is {list(counts)}, but each must be at least 0.")
    tiled = unsqueeze(x, [0] * (len(counts) - x.ndim))
    for axis, count in enumerate(counts, tiled.ndim - len(counts)):
        if count != 1:
            tiled = _repeat(tiled, axis, count, each_element=False)
    return clone(tiled) if set(counts) <= {1} else tiled


@method
def repeat(x: Tensor, *repeats: Any) -> Tensor:
    """Do `tile`, with the counts in a list or one by one."""
    return tile(x, repeats[0] if len(repeats) == 1 else repeats)


def _infer_repeat_interleave(like: Spec, repeats: Spec, axis: int) -> Spec:
    require_kind([Kind.INTEGER], repeats=repeats)
    count = product(repeats.shape)
    if repeats.ndim > 1 or not (count == 1 or dims_match(count, like.shape[axis])):
        raise ValueError(
            f"repeats has shape {repeats.shape}, but must hold a count for each position along "
            f"axis {axis} of shape {like.shape}."
        )
    return Spec([UNKNOWN], DType.INT64)


@op(infer=_infer_repeat_interleave)
def _repeat_interleave(xp: Xp, like: Array, repeats: Array, axis: int) -> Array:
    """Return the positions along ``axis``, each repeated."""
    # NumPy does not notice if the total overflows.
    if (repeats < 0).any() or repeats.sum(dtype=xp.float64) * like.shape[axis] >= 2**62:
        raise ValueError(
            f"repeats ranges from {repeats.min()} to {repeats.max()}, but must be at least 0, with "
            "a total that fits in memory."
        )
    return xp.repeat(xp.arange(like.shape[axis]), repeats)


@method
def repeat_interleave(
    x: Tensor, repeats: IntLike, axis: IntLike | None = None, name: str | None = None
) -> Tensor:
    """Repeat each slice along ``axis``, or each element. A tensor gives a count for each."""
    require_tensors("repeat_interleave", x=x)
    if axis is None or x.ndim == 0:
        x = flatten(x)
    axis = as_axis("repeat_interleave", 0 if axis is None else axis, x.ndim)
    if isinstance(repeats, Tensor):
        return take_at(x, [_repeat_interleave(x, repeats, axis)], (axis,))
    count = as_int("repeat_interleave", "repeats", repeats)
    if certainly(count < 0):
        raise ValueError(f"repeat_interleave: repeats is {count}, but must be at least 0.")
    return _repeat(x, axis, count, each_element=True)


@method
def flip(x: Tensor, axis: IntsLike, name: str | None = None) -> Tensor:
    """Return a copy of ``x`` reversed along one or more axes."""
    require_tensors("flip", x=x)
    axes = as_axes("flip", axis, x.ndim)
    index = [slice(None, None, -1 if each in axes else 1) for each in range(x.ndim)]
    return clone(view_of(x, window(index, x.ndim)))


@op(infer=same_as_first)
def _roll(xp: Xp, x: Array, shifts: tuple[int, ...], axes: tuple[int, ...]) -> Array:
    return xp.roll(x, shifts, axes)


@_roll.gradient("x")
def _(grad: Tensor, shifts: tuple[int, ...], axes: tuple[int, ...]) -> Tensor:
    return _roll(grad, as_ints("roll", "shifts", [-as_operand(shift) for shift in shifts]), axes)


@method
def roll(
    x: Tensor, shifts: IntsLike, axis: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """Shift elements along axes, or in flattened order, wrapping around at the ends."""
    require_tensors("roll", x=x)
    steps, axes = (
        as_ints("roll", "shifts", shifts),
        () if axis is None else as_ints("roll", "axis", axis),
    )
    if len(steps) != (len(axes) or 1):
        raise ValueError(
            f"roll: shifts is {list(steps)} and axis is {axis}, but each axis needs one shift."
        )
    axes = tuple([as_axis("roll", each, x.ndim) for each in axes])
    if axes and x.ndim:
        return _roll(x, steps, axes)
    return reshape_like(_roll(flatten(x), steps[:1], (0,)), x)


@method
def rot90(x: Tensor, k: int = 1, axes: IntsLike = (0, 1), name: str | None = None) -> Tensor:
    """Rotate ``x`` by ``k`` quarter turns, from the first of two axes towards the second."""
    require_tensors("rot90", x=x)
    plane = as_axes("rot90", axes, x.ndim, "axes")
    if len(plane) != 2:
        raise ValueError(f"rot90: axes is {axes}, but must be two of the axes of shape {x.shape}.")
    turns = as_int("rot90", "k", k) % 4
    flipped = [(), plane[:1], plane, plane[1:]][turns]
    return flip(swapaxes(x, *plane) if turns % 2 else x, flipped) if turns else x


@method
def diff(
    x: Tensor,
    n: int = 1,
    axis: IntLike = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Take the differences of neighbours ``n`` times, after joining on the two ends if given."""
    require_tensors("diff", x=x)
    n = operator.index(as_int("diff", "n", n))
    if n < 1 or x.ndim == 0:
        raise ValueError(
            f"diff: n is {n} and x has shape {x.shape}, but n must be at least 1 and x must have "
            "an axis."
        )
    axis = as_axis("diff", axis, x.ndim)
    if prepend is not None or append is not None:
        x = concat([part for part in (prepend, x, append) if part is not None], axis)
    size = known_size("diff", x, axis) if n > _MOST_DIFFERENCES else n
    for _ in range(min(n, size)):
        x = _along(x, axis, slice(1, None)) - _along(x, axis, slice(-1))
    return x


@method
def tensor_split(
    x: Tensor, num_or_indices: IntsLike, axis: IntLike = 0, name: str | None = None
) -> list[Tensor]:
    """Return copies of ``x`` cut at indices, or into parts whose sizes differ by at most one."""
    require_tensors("tensor_split", x=x)
    if x.ndim == 0:
        raise ValueError("tensor_split: a 0-D tensor has no axis to split.")
    axis = as_axis("tensor_split", axis, x.ndim)
    if isinstance(num_or_indices, (list, tuple)):
        cuts = as_ints("tensor_split", "num_or_indices", num_or_indices)
    else:
        count = as_int("tensor_split", "num_or_indices", num_or_indices)
        if not 1 <= count <= max(x._shape[axis], _MOST_EMPTY_PARTS):
            raise ValueError(
                f"tensor_split: axis {axis} of shape {x.shape} cannot be cut into {count} parts."
            )
        size = size_of(x, axis)
        lengths = ((size + (count - 1 - part)) // count for part in range(count - 1))
        cuts = tuple(itertools.accumulate(lengths))
    return [_along(x, axis, part).clone() for part in map(slice, [0, *cuts], [*cuts, None])]


def _at_least(ndim: int, inputs: Sequence[Any]) -> list[Tensor]:
    """Add axes in front up to the second, and a third at the back."""
    tensors = (x if isinstance(x, Tensor) else to_tensor(x) for x in inputs)
    return [unsqueeze(x, axes) if (axes := (0, 0, -1)[x.ndim : ndim]) else x for x in tensors]


def _one_or_all(ndim: int, inputs: Sequence[Any]) -> Any:
    tensors = _at_least(ndim, inputs)
    return tensors[0] if len(tensors) == 1 else tensors


@method
def atleast_1d(*inputs: Any, name: str | None = None) -> Any:
    """Return each input with at least one dimension: a tensor for one, and a list for several."""
    return _one_or_all(1, inputs)


@method
def atleast_2d(*inputs: Any, name: str | None = None) -> Any:
    """Like `atleast_1d`, with a vector becoming a row."""
    return _one_or_all(2, inputs)


@method
def atleast_3d(*inputs: Any, name: str | None = None) -> Any:
    """Like `atleast_2d`, with a matrix getting a last axis."""
    return _one_or_all(3, inputs)


def hstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join tensors along the second axis, or vectors end to end."""
    parts = _at_least(1, x)
    return concat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join tensors along the first axis, with vectors as rows."""
    return concat(_at_least(2, x), 0)


def dstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join tensors along the third axis, after `atleast_3d`."""
    return concat(_at_least(3, x), 2)


@method
def unflatten(x: Tensor, axis: int, shape: IntsLike, name: str | None = None) -> Tensor:
    """Divide one axis into several of the sizes ``shape``, of which one may be -1."""
    at, sizes = as_axis("unflatten", axis, x.ndim), list[Any](shape)  # type: ignore[arg-type]
    # Beside a -1, `reshape` would take an empty axis's 0 for a size to copy.
    if all(type(size) is int and size for size in sizes) and -1 in sizes:
        rest = size_of(x, at) // abs(math.prod(sizes))
        sizes = [rest if size == -1 and sizes.count(-1) == 1 else size for size in sizes]
    kept = [size_of(x, each) for each in range(x.ndim) if each != at]
    return x.reshape([*kept[:at], *sizes, *kept[at:]])
