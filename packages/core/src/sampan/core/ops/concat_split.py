"""Concatenates, stacks and splits tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from sampan.core.arguments import (
    IntLike,
    IntsLike,
    as_axis,
    as_count,
    as_ints,
    require_tensors,
)
from sampan.core.conversion import to_tensor
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    UNKNOWN,
    Spec,
    any_below,
    is_divisible,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.indexing import slice_along
from sampan.core.ops.shape import squeeze, unsqueeze
from sampan.core.ops.sizes import size_of
from sampan.core.promotion import common
from sampan.core.symbolic import Dim, certainly, derive_shape, is_known, possibly
from sampan.core.tensor import Tensor, method

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "cat",
    "chunk",
    "column_stack",
    "concat",
    "dsplit",
    "dstack",
    "hsplit",
    "hstack",
    "split",
    "stack",
    "tensor_split",
    "unstack",
    "vsplit",
    "vstack",
]


def _with_size(x: Spec, axis: int, size: int) -> Spec:
    return Spec([*x.shape[:axis], size, *x.shape[axis + 1 :]], x.dtype)


def _infer_concat(x: Sequence[Spec], axis: int) -> Spec:
    if x[0].ndim == 0:
        raise ValueError("0-D tensors have no axis to join along. Use stack.")
    rest = _with_size(x[0], axis, UNKNOWN)
    for position, part in enumerate(x):
        if not shapes_match(part.shape, rest.shape):
            raise ValueError(
                f"x[0] has shape {x[0].shape} and x[{position}] has shape {part.shape}, but they "
                f"may differ only along axis {axis}."
            )
        pairs = zip(rest.shape, _with_size(part, axis, UNKNOWN).shape, strict=True)
        rest.shape = [new if is_known(new) else old for old, new in pairs]
    return _with_size(rest, axis, sum(part.shape[axis] for part in x))


@op(infer=_infer_concat, promote=common, traits=Trait.MOVEMENT)
def concat_op(xp: Xp, x: Sequence[Array], axis: int) -> Array:
    return xp.concatenate(x, axis)


@concat_op.gradient("x")
def _(grad: Tensor, like_x: list[Tensor], axis: int) -> list[Tensor]:
    return split_like_op(grad, like_x, axis)


def _split_arrays(xp: Xp, x: Array, sizes: Sequence[int], axis: int) -> list[Array]:
    return list(xp.split(x, list(itertools.accumulate(sizes[:-1])), axis))


def _infer_split_like(x: Spec, like: Sequence[Spec], axis: int) -> list[Spec]:
    if not (0 <= axis < x.ndim and shapes_match(x.shape, _infer_concat(like, axis).shape)):
        shapes = [part.shape for part in like]
        raise ValueError(f"x has shape {x.shape}, which is not {shapes} joined along axis {axis}.")
    return [Spec(part.shape, x.dtype) for part in like]


@op(infer=_infer_split_like, constants=["like"])
def split_like_op(xp: Xp, x: Array, like: Sequence[Array], axis: int) -> list[Array]:
    return _split_arrays(xp, x, [part.shape[axis] for part in like], axis)


def _section_sizes(shape: Sequence[int], sections: int | Sequence[int], axis: int) -> list[int]:
    if not shape:
        raise ValueError("a 0-D tensor has no axis to split.")
    total = shape[axis]
    if not isinstance(sections, Sequence):
        if sections > 0 and is_divisible(total, sections):
            return [total // sections] * sections
        wanted = f"{sections} equal parts"
    else:
        rest = total - sum(size for size in sections if size != -1)
        is_valid = bool(sections) and sections.count(-1) <= 1 and not any_below(sections, -1)
        if is_valid and (
            possibly(rest >= 0) if -1 in sections else rest == 0 or not is_known(rest)
        ):
            return [
                size
                if certainly(size >= 0)
                else rest
                if size == -1
                else _section(total, sections, at)
                for at, size in enumerate(sections)
            ]
        wanted = f"the sections {list(sections)}"
    raise ValueError(f"x has shape {list(shape)}, whose axis {axis} does not divide into {wanted}.")


def _section(total: Dim, sections: Sequence[Dim], position: int) -> Any:
    """Return the size of a section that may turn out to be given as -1."""
    return derive_shape(_section_sizes, len(sections), (total,), tuple(sections), 0)[position]


def _infer_split(x: Spec, sections: int | Sequence[int], axis: int) -> list[Spec]:
    return [_with_size(x, axis, size) for size in _section_sizes(x.shape, sections, axis)]


@op(infer=_infer_split, traits=Trait.MOVEMENT)
def split_op(xp: Xp, x: Array, sections: int | tuple[int, ...], axis: int) -> list[Array]:
    return _split_arrays(xp, x, _section_sizes(x.shape, sections, axis), axis)


@split_op.gradient("x")
@split_like_op.gradient("x")
def _(grad: list[Tensor], axis: int) -> Tensor:
    return concat_op(grad, axis)


def _first_of(op_name: str, x: Sequence[Tensor]) -> Tensor:
    if not isinstance(x, (list, tuple)) or not all(isinstance(part, Tensor) for part in x):
        raise TypeError(f"{op_name}: x must be a list or a tuple of Tensors, but is {x!r:.200}.")
    if not x:
        raise ValueError(f"{op_name}: x is empty, but must hold at least one tensor.")
    first: Tensor = x[0]
    return first


def concat(x: Sequence[Tensor], axis: IntLike = 0, name: str | None = None) -> Tensor:
    """Join tensors along an existing axis. Empty tensors that do not fit are left out.

    A 0-D tensor counts as one of shape ``[1]``, which is what reductions gave before Paddle 2.5.

    Args:
        x: A list of tensors whose other sizes agree.
        axis: The axis that grows.

    >>> paddle.concat([paddle.to_tensor([1, 2]), paddle.to_tensor([3])]).tolist()
    [1, 2, 3]
    """
    if isinstance(x, Tensor):
        x = list(x)
    ndim = _first_of("concat", x).ndim
    if not ndim or any(part.ndim != ndim for part in x):
        x = [part for part in x if 0 not in part._shape] or x
        x = [part if part.ndim else unsqueeze(part, 0) for part in x]
    axis = as_axis("concat", axis, x[0].ndim)
    try:
        return concat_op(x, axis)
    except ValueError:
        filled = [part for part in x if part._shape[axis] != 0]
        if len(filled) in (0, len(x)):
            raise
    return concat_op(filled, axis)


cat = concat


def stack(x: Sequence[Tensor], axis: IntLike = 0, name: str | None = None) -> Tensor:
    """Join tensors of one shape along a new axis.

    Args:
        x: A list of tensors.
        axis: The new axis's position in the result.

    >>> paddle.stack([paddle.to_tensor([1, 2]), paddle.to_tensor([3, 4])], axis=1).tolist()
    [[1, 3], [2, 4]]
    """
    first = _first_of("stack", x)
    for position, part in enumerate(x):
        if not shapes_match(part._shape, first._shape):
            raise ValueError(
                f"stack: x[0] has shape {first.shape} and x[{position}] has shape {part.shape}, "
                "but they must be equal."
            )
    axis = as_axis("stack", axis, first.ndim + 1)
    return concat_op([unsqueeze(part, axis) for part in x], axis)


def _at_least(ndim: int, inputs: Sequence[Any]) -> list[Tensor]:
    """Add axes in front up to the second, and a third at the back."""
    tensors = (x if isinstance(x, Tensor) else to_tensor(x) for x in inputs)
    return [unsqueeze(x, axes) if (axes := (0, 0, -1)[x.ndim : ndim]) else x for x in tensors]


def _at_least_unpacked(ndim: int, inputs: Sequence[Any]) -> Any:
    tensors = _at_least(ndim, inputs)
    return tensors[0] if len(tensors) == 1 else tensors


@method
def atleast_1d(*inputs: Any, name: str | None = None) -> Any:
    """Return each input with at least one dimension: a tensor for one, and a list for several."""
    return _at_least_unpacked(1, inputs)


@method
def atleast_2d(*inputs: Any, name: str | None = None) -> Any:
    """Like `atleast_1d`, with a vector becoming a row."""
    return _at_least_unpacked(2, inputs)


@method
def atleast_3d(*inputs: Any, name: str | None = None) -> Any:
    """Like `atleast_2d`, with a matrix getting a last axis."""
    return _at_least_unpacked(3, inputs)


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


def column_stack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join tensors along axis 1, with vectors as columns."""
    return concat([each if each.ndim > 1 else each.reshape([-1, 1]) for each in x], 1)


@method
def split(
    x: Tensor, num_or_sections: IntsLike, axis: IntLike = 0, name: str | None = None
) -> list[Tensor]:
    """Cut ``x`` into a number of equal parts, or into parts of given sizes with -1 for the rest.

    Args:
        x: A tensor.
        num_or_sections: The number of parts, or a list of their sizes.
        axis: The axis to cut.

    >>> [part.tolist() for part in paddle.arange(5).split([2, -1])]
    [[0, 1], [2, 3, 4]]
    """
    convert = as_ints if isinstance(num_or_sections, (list, tuple)) else as_count
    sections = convert("split", "num_or_sections", num_or_sections)
    return split_op(x, sections, as_axis("split", axis, x.ndim))


@method
def chunk(x: Tensor, chunks: int, axis: IntLike = 0, name: str | None = None) -> list[Tensor]:
    """Cut ``x`` into ``chunks`` equal parts."""
    return split_op(x, as_count("chunk", "chunks", chunks), as_axis("chunk", axis, x.ndim))


@method
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """Return copies of the slices along ``axis``. ``num`` states how many there are."""
    axis = as_axis("unstack", axis, x.ndim)
    count = x._shape[axis] if num is None and x.ndim else num or 0
    if count == UNKNOWN:
        raise ValueError(f"unstack: axis {axis} of shape {x.shape} is unknown, so num is needed.")
    if count == 0 and x._shape[axis : axis + 1] == (0,):
        return []
    return [squeeze(part, axis) for part in split_op(x, (1,) * count, axis)]


# More parts than elements leaves empty ones, and past this many they only fill the memory.
_MAX_EMPTY_PARTS = 1 << 20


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
        count = as_count("tensor_split", "num_or_indices", num_or_indices)
        if not 1 <= count <= max(x._shape[axis], _MAX_EMPTY_PARTS):
            raise ValueError(
                f"tensor_split: axis {axis} of shape {x.shape} cannot be cut into {count} parts."
            )
        size = size_of(x, axis)
        lengths = ((size + (count - 1 - part)) // count for part in range(count - 1))
        cuts = tuple(itertools.accumulate(lengths))
    return [slice_along(x, axis, part).clone() for part in map(slice, [0, *cuts], [*cuts, None])]


def _split_along(name: str, x: Tensor, parts: Any, axis: int, least_rank: int) -> list[Tensor]:
    if x.ndim < least_rank:
        raise ValueError(f"{name}: x has shape {x.shape}, but needs {least_rank} dimensions.")
    return list(tensor_split(x, parts, axis))


@method
def vsplit(x: Tensor, num_or_indices: IntsLike, name: str | None = None) -> list[Tensor]:
    """Do `tensor_split` along axis 0."""
    return _split_along("vsplit", x, num_or_indices, 0, 2)


@method
def hsplit(x: Tensor, num_or_indices: IntsLike, name: str | None = None) -> list[Tensor]:
    """Do `tensor_split` along axis 1, or along a vector."""
    return _split_along("hsplit", x, num_or_indices, int(x.ndim > 1), 1)


@method
def dsplit(x: Tensor, num_or_indices: IntsLike, name: str | None = None) -> list[Tensor]:
    """Do `tensor_split` along axis 2."""
    return _split_along("dsplit", x, num_or_indices, 2, 3)
