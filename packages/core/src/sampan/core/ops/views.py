"""Ops that rearrange a tensor's axes. They share its memory where strides allow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntsLike, as_axes, as_axis, as_ints
from sampan.core.dispatch import Array, Xp, op
from sampan.core.inference import UNKNOWN, Spec, any_below, dims_match, is_divisible, product
from sampan.core.symbolic import Dim, Expr, certainly, derive_shape, is_known, possibly

__all__ = [
    "flatten",
    "moveaxis",
    "reshape",
    "squeeze",
    "swapaxes",
    "t",
    "transpose",
    "unsqueeze",
]


def _resolve(current: Sequence[Dim], shape: Sequence[Dim]) -> list[Any]:
    """Return ``shape`` with its zeros and its -1 filled in."""
    if shape.count(-1) > 1 or any_below(shape, -1):
        raise ValueError(f"shape is {list(shape)}, but only one size may be negative, and only -1.")
    # In an empty tensor a zero can only be meant literally.
    kept = [] if 0 in current and -1 not in shape else [a for a, n in enumerate(shape) if n == 0]
    if kept and kept[-1] >= len(current):
        if -1 not in shape and not is_known(*current, *shape):
            return _deferred(current, shape)
        raise ValueError(
            f"a 0 in the shape {list(shape)} copies a size of x, but x has shape {list(current)}."
        )
    # Copied sizes cancel, so they may be zero. A symbol in its own place may be such a zero.
    if -1 in shape and not is_known(*shape):
        kept += [a for a, n in enumerate(shape) if not is_known(n) and n in current[a : a + 1]]
    have = product([size for axis, size in enumerate(current) if axis not in kept])
    want = product([size for axis, size in enumerate(shape) if axis not in kept and size != -1])
    if not (is_divisible(have, want) if -1 in shape else dims_match(have, want)):
        raise ValueError(
            f"x has shape {list(current)}, with {product(current)} elements, which do not fit the "
            f"shape {list(shape)}."
        )
    if not _is_plain(current, shape):
        return _deferred(current, shape)
    return [
        current[a] if a in kept else have // want if n == -1 else n for a, n in enumerate(shape)
    ]


def _is_plain(current: Sequence[Dim], shape: Sequence[Dim]) -> bool:
    """Return whether each entry of ``shape`` is sure to give the size that it seems to."""
    if is_known(*current, *shape):
        return True
    total = product(current)
    for axis, size in enumerate(shape):
        if size == 0 and -1 not in shape and possibly(total <= 0):
            # It copies a size unless x is empty, which is the same if only that size can be 0.
            others = (*current[:axis], *current[axis + 1 :])
            if not all(certainly(other > 0) for other in others):
                return False
        elif isinstance(size, Expr) and possibly(size <= 0):
            copies_itself = size in current[axis : axis + 1]
            empties_x = -1 not in shape and total % size == 0
            if not (copies_itself or (empties_x and certainly(size >= 0))):
                return False
    return True


def _deferred(current: Sequence[Dim], shape: Sequence[Dim]) -> list[Any]:
    sizes = derive_shape(_resolve, len(shape), tuple(current), tuple(shape))
    return [n if certainly(n > 0) else size for n, size in zip(shape, sizes, strict=True)]


@op(infer=lambda x, shape: Spec(_resolve(x.shape, shape), x.dtype))
def _reshape(xp: Xp, x: Array, shape: tuple[int, ...]) -> Array:
    return x.reshape(_resolve(x.shape, shape))


def _infer_reshape_like(x: Spec, like: Spec) -> Spec:
    if not dims_match(product(x.shape), product(like.shape)):
        raise ValueError(
            f"x has shape {x.shape}, whose elements do not fit the shape {like.shape}."
        )
    return Spec(like.shape, x.dtype)


@op(infer=_infer_reshape_like, constants=["like"])
def reshape_like(xp: Xp, x: Array, like: Array) -> Array:
    """Return ``x`` in the shape of ``like``."""
    return x.reshape(like.shape)


def _squeezed(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    for axis in axes:
        if not dims_match(shape[axis], 1):
            raise ValueError(
                f"x has shape {list(shape)}, but axis {axis} must have size 1: its size was "
                "unknown when the graph was built, so the graph removes it."
            )
    return [size for axis, size in enumerate(shape) if axis not in axes]


@op(infer=lambda x, axes: Spec(_squeezed(x.shape, axes), x.dtype))
def _squeeze(xp: Xp, x: Array, axes: tuple[int, ...]) -> Array:
    return x.reshape(_squeezed(x.shape, axes))


def _unsqueezed(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    if not is_known(*axes):
        return derive_shape(_unsqueezed, len(shape) + len(axes), tuple(shape), tuple(axes))
    sizes = list(shape)
    for axis in axes:
        sizes.insert(as_axis("unsqueeze", axis, len(sizes) + 1), 1)
    return sizes


@op(infer=lambda x, axes: Spec(_unsqueezed(x.shape, axes), x.dtype))
def _unsqueeze(xp: Xp, x: Array, axes: tuple[int, ...]) -> Array:
    return x.reshape(_unsqueezed(x.shape, axes))


def _flattened(shape: Sequence[int], start_axis: int, stop_axis: int) -> list[int]:
    first = as_axis("flatten", start_axis, len(shape), "start_axis")
    last = as_axis("flatten", stop_axis, len(shape), "stop_axis")
    if first > last:
        raise ValueError(f"start_axis ({start_axis}) comes after stop_axis ({stop_axis}).")
    return [*shape[:first], product(shape[first : last + 1]), *shape[last + 1 :]]


@method
@op(infer=lambda x, start, stop: Spec(_flattened(x.shape, start, stop), x.dtype))
def flatten(xp: Xp, x: Array, start_axis: int = 0, stop_axis: int = -1) -> Array:
    """Merge the axes from ``start_axis`` to ``stop_axis``, both included, into one."""
    return x.reshape(_flattened(x.shape, start_axis, stop_axis))


@_reshape.gradient("x")
@reshape_like.gradient("x")
@_squeeze.gradient("x")
@_unsqueeze.gradient("x")
@flatten.gradient("x")
def _(grad: Tensor, like_x: Tensor) -> Tensor:
    return reshape_like(grad, like_x)


@method
def reshape(x: Tensor, shape: IntsLike, *sizes: int, name: str | None = None) -> Tensor:
    """Return the elements of ``x`` in ``shape``, where 0 copies a size and -1 takes the rest."""
    return _reshape(x, as_ints("reshape", "shape", (shape, *sizes) if sizes else shape))


@method
def squeeze(x: Tensor, axis: IntsLike | None = None, name: str | None = None) -> Tensor:
    """Remove the axes of size 1, or only those among ``axis``.

    A graph's ranks are fixed, so there an axis of unknown size goes only if it is named.
    """
    named, sizes = () if axis is None else as_axes("squeeze", axis, x.ndim), x._shape
    if UNKNOWN in sizes:  # Only a graph's tensors have unknown sizes, and this method.
        return x._squeeze_unknown(named)
    return _squeeze(x, tuple([each for each in named or range(len(sizes)) if sizes[each] == 1]))


def remove_axes(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Remove ``axes``, counted from the front, which must have size 1."""
    return _squeeze(x, axes)


@method
def unsqueeze(x: Tensor, axis: IntsLike, name: str | None = None) -> Tensor:
    """Insert an axis of size 1 at each position in ``axis``, one after the other."""
    return _unsqueeze(x, as_ints("unsqueeze", "axis", axis))


def _infer_transpose(x: Spec, perm: Sequence[int]) -> Spec:
    if sorted(perm) != list(range(x.ndim)):
        raise ValueError(f"perm is {list(perm)}, but must name each axis of shape {x.shape} once.")
    return Spec((x.shape[axis] for axis in perm), x.dtype)


@op(infer=_infer_transpose)
def _transpose(xp: Xp, x: Array, perm: tuple[int, ...]) -> Array:
    return x.transpose(perm)


@_transpose.gradient("x")
def _(grad: Tensor, perm: tuple[int, ...]) -> Tensor:
    return _transpose(grad, tuple(map(perm.index, range(len(perm)))))


@method
def transpose(x: Tensor, perm: IntsLike, name: str | int | None = None) -> Tensor:
    """Reorder the axes so that axis ``i`` is the old ``perm[i]``, or swap two given as integers."""
    if isinstance(perm, int) and isinstance(name, int):
        return swapaxes(x, perm, name)
    ndim = x.ndim
    axes = as_ints("transpose", "perm", perm)
    return _transpose(x, tuple([axis + ndim if axis < 0 else axis for axis in axes]))


@method
def swapaxes(x: Tensor, axis0: int, axis1: int, name: str | None = None) -> Tensor:
    """Exchange two axes."""
    a, b = as_axis("swapaxes", axis0, x.ndim, "axis0"), as_axis("swapaxes", axis1, x.ndim, "axis1")
    return _transpose(x, tuple([b if i == a else a if i == b else i for i in range(x.ndim)]))


@method
def moveaxis(x: Tensor, source: IntsLike, destination: IntsLike, name: str | None = None) -> Tensor:
    """Move the axes ``source`` to ``destination``, keeping the order of the others."""
    old = as_axes("moveaxis", source, x.ndim, "source")
    new = as_axes("moveaxis", destination, x.ndim, "destination")
    if len(old) != len(new):
        raise ValueError(
            f"moveaxis: source {source} and destination {destination} differ in length."
        )
    perm = [axis for axis in range(x.ndim) if axis not in old]
    for position, axis in sorted(zip(new, old, strict=True)):
        perm.insert(position, axis)
    return _transpose(x, tuple(perm))


def _reverse_axes(x: Tensor) -> Tensor:
    return _transpose(x, tuple(reversed(range(x.ndim))))


@method
def t(input: Tensor, name: str | None = None) -> Tensor:
    """Transpose a matrix. A vector or a 0-D tensor stays as it is."""
    if input.ndim > 2:
        raise ValueError(f"t: input has shape {input.shape}, with over 2 axes. Use transpose.")
    return _reverse_axes(input)


Tensor.T = property(_reverse_axes, doc="A view with the axes reversed.")  # type: ignore[attr-defined]
Tensor.mT = property(lambda x: swapaxes(x, -1, -2), doc="A view with the last two axes swapped.")  # type: ignore[attr-defined]
