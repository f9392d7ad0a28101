"""Tiles, flips, rolls and reorders elements, and assembles tensors from blocks."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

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
from sampan.core.conversion import to_tensor
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    UNKNOWN,
    Spec,
    any_below,
    dims_match,
    product,
    require_kind,
    same_as_first,
)
from sampan.core.dtypes import DType, Kind
from sampan.core.ops.assertions import checked
from sampan.core.ops.concat_split import atleast_2d, concat, stack
from sampan.core.ops.copy import clone, row_major
from sampan.core.ops.creation import full_like, meshgrid, ones_like
from sampan.core.ops.indexing import slice_along, slice_bounds, take_at, view_of
from sampan.core.ops.logic import where
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.shape import expand, flatten, reshape_like, swapaxes, unsqueeze
from sampan.core.ops.sizes import known_size, pinned_size, positions, size_of
from sampan.core.symbolic import certainly, possibly
from sampan.core.tensor import Tensor, method

__all__ = [
    "block_diag",
    "cartesian_prod",
    "combinations",
    "diag_embed",
    "diff",
    "flip",
    "repeat_interleave",
    "roll",
    "rot90",
    "tile",
    "vander",
]

# A graph holds a subtraction for each order, unless it knows when nothing is left.
_MAX_DIFFERENCES = 64


def _repeat(x: Tensor, axis: int, count: int, each_element: bool) -> Tensor:
    if possibly(count < 0):
        late = as_operand(count)
        count = checked(late, late >= 0, "there cannot be {} repeats.")._as_attribute()
    new = axis + each_element
    sizes = [count if each == new else -1 for each in range(x.ndim + 1)]
    return flatten(expand(unsqueeze(x, new), sizes), axis, axis + 1)


@method
def tile(x: Tensor, repeat_times: IntsLike, name: str | None = None) -> Tensor:
    """Repeat the whole of ``x`` along each axis. The counts line up with the last axes.

    Args:
        x: A tensor.
        repeat_times: A list or a tensor of counts.

    >>> paddle.to_tensor([1, 2]).tile([2, 2]).tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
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


@op(infer=_infer_repeat_interleave, constants=["like"])
def repeat_interleave_op(xp: Xp, like: Array, repeats: Array, axis: int) -> Array:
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
        return take_at(x, [repeat_interleave_op(x, repeats, axis)], (axis,))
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
    return clone(view_of(x, slice_bounds(index, x.ndim)))


@op(infer=same_as_first)
def roll_op(xp: Xp, x: Array, shifts: tuple[int, ...], axes: tuple[int, ...]) -> Array:
    return xp.roll(x, shifts, axes)


@roll_op.gradient("x")
def _(grad: Tensor, shifts: tuple[int, ...], axes: tuple[int, ...]) -> Tensor:
    return roll_op(grad, as_ints("roll", "shifts", [-as_operand(shift) for shift in shifts]), axes)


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
        return roll_op(x, steps, axes)
    return reshape_like(roll_op(flatten(x), steps[:1], (0,)), x)


@method
def rot90(x: Tensor, k: int = 1, axes: IntsLike = (0, 1), name: str | None = None) -> Tensor:
    """Rotate ``x`` by ``k`` quarter turns, from the first of two axes toward the second."""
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
    """Take the differences of neighbors ``n`` times, after joining on the two ends if given."""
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
    size = known_size("diff", x, axis) if n > _MAX_DIFFERENCES else n
    for _ in range(min(n, size)):
        x = slice_along(x, axis, slice(1, None)) - slice_along(x, axis, slice(-1))
    return x


def block_diag(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return a matrix of zeros with the inputs along its diagonal."""
    blocks = [atleast_2d(each) for each in inputs]
    if not blocks or any(block.ndim > 2 for block in blocks):
        raise ValueError(f"block_diag: the shapes {[x.shape for x in inputs]} are not of matrices.")
    edges = [0, *itertools.accumulate(size_of(block, 1) for block in blocks)]
    return concat(
        [
            pad_axes(block, ((0, 0), (start, edges[-1] - end)))
            for block, (start, end) in zip(blocks, itertools.pairwise(edges), strict=True)
        ]
    )


def cartesian_prod(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return a row for each way to take one element from every vector."""
    return x[0] if len(x) == 1 else stack([grid.flatten() for grid in meshgrid(*x)], 1)


@method
def combinations(
    x: Tensor, r: int = 2, with_replacement: bool = False, name: str | None = None
) -> Tensor:
    """Return a row for each way to choose ``r`` elements of the vector ``x``."""
    if x.ndim != 1 or (r := as_int("combinations", "r", r)) < 0:
        raise ValueError(f"combinations: cannot choose {r} elements from the shape {x.shape}.")
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    size = known_size("combinations", x, 0)
    count = math.comb(max(size + r - 1, 0) if with_replacement else size, r)
    # Allocating first refuses a vast result at once, where counting it out would fill the memory.
    indices = np.empty((count, r) if r else 0, "int64")
    if indices.size:
        chosen = itertools.chain.from_iterable(choose(range(size), r))
        indices.reshape(-1)[:] = np.fromiter(chosen, "int64", indices.size)
    return x[to_tensor(indices)]


def differentiable_diag_embed(
    input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1
) -> Tensor:
    """Do `diag_embed`, and let gradients through."""
    if input.ndim == 0:
        raise ValueError("diag_embed: input is 0-D, but needs an axis to lay on the diagonal.")
    axes = as_axes("diag_embed", [dim1, dim2], input.ndim + 1, "dim1 and dim2")
    column = input.unsqueeze(-1)
    planes = where(
        positions(column, input.ndim - 1) == positions(input, input.ndim - 1),
        column,
        full_like(column, 0),
    )
    if offset:
        up, down = max(offset, 0), max(-offset, 0)
        planes = pad_axes(planes, (*[(0, 0)] * (input.ndim - 1), (down, up), (up, down)))
    return planes.moveaxis([-2, -1], axes)


@method
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Put the vectors along the last axis on the diagonals of new planes of zeros.

    As in Paddle, no gradient flows through it.
    """
    return row_major(differentiable_diag_embed(input.detach(), offset, dim1, dim2))


@method
def vander(
    x: Tensor, n: int | None = None, increasing: bool = False, name: str | None = None
) -> Tensor:
    """Return ``n`` columns of the powers of the vector ``x``."""
    wanted = pinned_size("vander", x, 0) if n is None and x.ndim == 1 else n
    if x.ndim != 1 or (count := as_int("vander", "n", wanted)) < 0:
        raise ValueError(
            f"vander: x has shape {x.shape} and n is {n}, but a vector and a count are needed."
        )
    ones = ones_like(x).unsqueeze(1)
    factors = concat([ones, x.unsqueeze(1).tile([1, max(count - 1, 0)])], 1)
    powers = factors.cumprod(1).astype(x.dtype)[:, :count]
    return powers if increasing else powers.flip(1)
