"""Joins tensors along an axis, and cuts them apart."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntLike, IntsLike, as_axis, as_int, as_ints
from sampan.core.dispatch import Array, Xp, op
from sampan.core.inference import UNKNOWN, Spec, any_below, is_divisible, shapes_match
from sampan.core.ops.views import squeeze, unsqueeze
from sampan.core.promotion import common
from sampan.core.symbolic import Dim, certainly, derive_shape, is_known, possibly

__all__ = ["cat", "chunk", "concat", "split", "stack", "unstack"]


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


@op(infer=_infer_concat, promote=common)
def _concat(xp: Xp, x: Sequence[Array], axis: int) -> Array:
    return xp.concatenate(x, axis)


@_concat.gradient("x")
def _(grad: Tensor, like_x: list[Tensor], axis: int) -> list[Tensor]:
    return _split_like(grad, like_x, axis)


def _cut(xp: Xp, x: Array, sizes: Sequence[int], axis: int) -> list[Array]:
    return list(xp.split(x, list(itertools.accumulate(sizes[:-1])), axis))


@op(infer=lambda x, like, axis: [Spec(part.shape, x.dtype) for part in like], constants=["like"])
def _split_like(xp: Xp, x: Array, like: Sequence[Array], axis: int) -> list[Array]:
    return _cut(xp, x, [part.shape[axis] for part in like], axis)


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


@op(infer=_infer_split)
def _split(xp: Xp, x: Array, sections: int | tuple[int, ...], axis: int) -> list[Array]:
    return _cut(xp, x, _section_sizes(x.shape, sections, axis), axis)


@_split.gradient("x")
@_split_like.gradient("x")
def _(grad: list[Tensor], axis: int) -> Tensor:
    return _concat(grad, axis)


def _first_of(op_name: str, x: Sequence[Tensor]) -> Tensor:
    if not isinstance(x, (list, tuple)) or not all(isinstance(part, Tensor) for part in x):
        raise TypeError(f"{op_name}: x must be a list or a tuple of Tensors, but is {x!r:.200}.")
    if not x:
        raise ValueError(f"{op_name}: x is empty, but must hold at least one tensor.")
    first: Tensor = x[0]
    return first


def concat(x: Sequence[Tensor], axis: IntLike = 0, name: str | None = None) -> Tensor:
    """Join tensors along an existing axis. Empty tensors of another rank are left out.

    A 0-D tensor counts as one of shape ``[1]``, which is what reductions gave before Paddle 2.5.
    """
    if isinstance(x, Tensor):
        x = list(x)
    ndim = _first_of("concat", x).ndim
    if not ndim or any(part.ndim != ndim for part in x):
        x = [part for part in x if 0 not in part._shape] or x
        x = [part if part.ndim else unsqueeze(part, 0) for part in x]
    return _concat(x, as_axis("concat", axis, x[0].ndim))


cat = concat


def stack(x: Sequence[Tensor], axis: IntLike = 0, name: str | None = None) -> Tensor:
    """Join tensors of one shape along a new axis."""
    first = _first_of("stack", x)
    for position, part in enumerate(x):
        if not shapes_match(part._shape, first._shape):
            raise ValueError(
                f"stack: x[0] has shape {first.shape} and x[{position}] has shape {part.shape}, "
                "but they must be equal."
            )
    axis = as_axis("stack", axis, first.ndim + 1)
    return _concat([unsqueeze(part, axis) for part in x], axis)


@method
def split(
    x: Tensor, num_or_sections: IntsLike, axis: IntLike = 0, name: str | None = None
) -> list[Tensor]:
    """Cut ``x`` into a number of equal parts, or into parts of given sizes with -1 for the rest."""
    convert = as_ints if isinstance(num_or_sections, (list, tuple)) else as_int
    sections = convert("split", "num_or_sections", num_or_sections)
    return _split(x, sections, as_axis("split", axis, x.ndim))


@method
def chunk(x: Tensor, chunks: int, axis: IntLike = 0, name: str | None = None) -> list[Tensor]:
    """Cut ``x`` into ``chunks`` equal parts."""
    return _split(x, as_int("chunk", "chunks", chunks), as_axis("chunk", axis, x.ndim))


@method
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """Return copies of the slices along ``axis``. ``num`` states how many there are."""
    axis = as_axis("unstack", axis, x.ndim)
    count = x._shape[axis] if num is None and x.ndim else num or 0
    if count == UNKNOWN:
        raise ValueError(f"unstack: axis {axis} of shape {x.shape} is unknown, so num is needed.")
    if count == 0 and x._shape[axis : axis + 1] == (0,):
        return []
    return [squeeze(part, axis) for part in _split(x, (1,) * count, axis)]
