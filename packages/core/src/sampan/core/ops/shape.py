"""Reshapes, transposes and broadcasts, as views where strides allow.

The ``_like`` ops take a shape from a second tensor, which serves gradient rules when some of its
sizes are not known yet.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sampan.core.arguments import IntsLike, as_axes, as_axis, as_ints
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    UNKNOWN,
    Spec,
    any_below,
    broadcast_shapes,
    can_broadcast,
    dims_match,
    is_divisible,
    product,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.copy import astype, clone
from sampan.core.ops.sizes import is_size_fixed, size_of
from sampan.core.symbolic import Dim, Expr, certainly, derive, derive_shape, is_known, possibly
from sampan.core.tensor import Tensor, method

__all__ = [
    "broadcast_shape",
    "broadcast_tensors",
    "broadcast_to",
    "expand",
    "expand_as",
    "flatten",
    "moveaxis",
    "reshape",
    "squeeze",
    "swapaxes",
    "t",
    "transpose",
    "unflatten",
    "unsqueeze",
]


def _resolve_shape(current: Sequence[Dim], shape: Sequence[Dim]) -> list[Any]:
    """Return ``shape`` with its zeros and its -1 filled in."""
    if shape.count(-1) > 1 or any_below(shape, -1):
        raise ValueError(f"shape is {list(shape)}, but only one size may be negative, and only -1.")
    # In an empty tensor a zero can only be meant literally.
    kept = [] if 0 in current and -1 not in shape else [a for a, n in enumerate(shape) if n == 0]
    if kept and kept[-1] >= len(current):
        if -1 not in shape and not is_known(*current, *shape):
            return _symbolic_reshape(current, shape)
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
        return _symbolic_reshape(current, shape)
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


def _symbolic_reshape(current: Sequence[Dim], shape: Sequence[Dim]) -> list[Any]:
    sizes = derive_shape(_resolve_shape, len(shape), tuple(current), tuple(shape))
    return [n if certainly(n > 0) else size for n, size in zip(shape, sizes, strict=True)]


@op(infer=lambda x, shape: Spec(_resolve_shape(x.shape, shape), x.dtype), traits=Trait.RESHAPE)
def reshape_op(xp: Xp, x: Array, shape: tuple[int, ...]) -> Array:
    return x.reshape(_resolve_shape(x.shape, shape))


def _infer_reshape_like(x: Spec, like: Spec) -> Spec:
    if not dims_match(product(x.shape), product(like.shape)):
        raise ValueError(
            f"x has shape {x.shape}, whose elements do not fit the shape {like.shape}."
        )
    return Spec(like.shape, x.dtype)


@op(infer=_infer_reshape_like, constants=["like"], traits=Trait.RESHAPE)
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


@op(infer=lambda x, axes: Spec(_squeezed(x.shape, axes), x.dtype), traits=Trait.RESHAPE)
def squeeze_op(xp: Xp, x: Array, axes: tuple[int, ...]) -> Array:
    return x.reshape(_squeezed(x.shape, axes))


def _unsqueezed(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    if not is_known(*axes):
        return derive_shape(_unsqueezed, len(shape) + len(axes), tuple(shape), tuple(axes))
    sizes = list(shape)
    for axis in axes:
        sizes.insert(as_axis("unsqueeze", axis, len(sizes) + 1), 1)
    return sizes


@op(infer=lambda x, axes: Spec(_unsqueezed(x.shape, axes), x.dtype), traits=Trait.RESHAPE)
def unsqueeze_op(xp: Xp, x: Array, axes: tuple[int, ...]) -> Array:
    return x.reshape(_unsqueezed(x.shape, axes))


def _flattened(shape: Sequence[int], start_axis: int, stop_axis: int) -> list[int]:
    first = as_axis("flatten", start_axis, len(shape), "start_axis")
    last = as_axis("flatten", stop_axis, len(shape), "stop_axis")
    if first > last:
        raise ValueError(f"start_axis ({start_axis}) comes after stop_axis ({stop_axis}).")
    return [*shape[:first], product(shape[first : last + 1]), *shape[last + 1 :]]


@method
@op(
    infer=lambda x, start, stop: Spec(_flattened(x.shape, start, stop), x.dtype),
    traits=Trait.RESHAPE,
)
def flatten(xp: Xp, x: Array, start_axis: int = 0, stop_axis: int = -1) -> Array:
    """Merge the axes from ``start_axis`` to ``stop_axis``, both included, into one.

    Args:
        x: A tensor.
        start_axis, stop_axis: The first and the last axis to merge.

    >>> paddle.zeros([2, 3, 4]).flatten(1).shape
    [2, 12]
    """
    return x.reshape(_flattened(x.shape, start_axis, stop_axis))


@reshape_op.gradient("x")
@reshape_like.gradient("x")
@squeeze_op.gradient("x")
@unsqueeze_op.gradient("x")
@flatten.gradient("x")
def _(grad: Tensor, like_x: Tensor) -> Tensor:
    return reshape_like(grad, like_x)


@method
def reshape(x: Tensor, shape: IntsLike, *sizes: int, name: str | None = None) -> Tensor:
    """Return the elements of ``x`` in ``shape``, where 0 copies a size and -1 takes the rest.

    Args:
        x: A tensor.
        shape, *sizes: The new sizes, as a list, as a tensor or one by one.

    >>> paddle.zeros([2, 3, 4]).reshape([0, -1]).shape
    [2, 12]
    """
    return reshape_op(x, as_ints("reshape", "shape", (shape, *sizes) if sizes else shape))


@method
def unflatten(x: Tensor, axis: int, shape: IntsLike, name: str | None = None) -> Tensor:
    """Divide one axis into several of the sizes ``shape``, of which one may be -1."""
    at, sizes = as_axis("unflatten", axis, x.ndim), list[Any](shape)  # type: ignore[arg-type]
    # A size that is only declared is left to `reshape`, which keeps an export short.
    is_declared = x._shape[at] > 0 and not is_size_fixed(x, at)
    # Beside a -1, `reshape` would take an empty axis's 0 for a size to copy.
    if not is_declared and all(type(size) is int and size for size in sizes) and -1 in sizes:
        rest = size_of(x, at) // abs(math.prod(sizes))
        sizes = [rest if size == -1 and sizes.count(-1) == 1 else size for size in sizes]
    # Copying the leading sizes keeps a declared batch size out of an export.
    return x.reshape([*[0] * at, *sizes, *(size_of(x, each) for each in range(at + 1, x.ndim))])


@method
def squeeze(x: Tensor, axis: IntsLike | None = None, name: str | None = None) -> Tensor:
    """Remove the axes of size 1, or only those among ``axis``.

    A graph's ranks are fixed, so there an axis of unknown size goes only if it is named.

    Args:
        x: A tensor.
        axis: An axis or a list of them. One of another size stays.

    >>> paddle.zeros([1, 3, 1]).squeeze(0).shape
    [3, 1]
    """
    named, sizes = () if axis is None else as_axes("squeeze", axis, x.ndim), x._shape
    if UNKNOWN in sizes:  # Only a graph's tensors have unknown sizes, and this method.
        return x._squeeze_unknown(named)  # type: ignore[attr-defined,no-any-return]
    return squeeze_op(x, tuple([each for each in named or range(len(sizes)) if sizes[each] == 1]))


def remove_axes(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Remove ``axes``, counted from the front, which must have size 1."""
    return squeeze_op(x, axes)


@method
def unsqueeze(x: Tensor, axis: IntsLike, name: str | None = None) -> Tensor:
    """Insert an axis of size 1 at each position in ``axis``, one after the other.

    Args:
        x: A tensor.
        axis: A position in the result, or a list of them.

    >>> paddle.zeros([2, 3]).unsqueeze([0, -1]).shape
    [1, 2, 3, 1]
    """
    return unsqueeze_op(x, as_ints("unsqueeze", "axis", axis))


def _infer_transpose(x: Spec, perm: Sequence[int]) -> Spec:
    if sorted(perm) != list(range(x.ndim)):
        raise ValueError(f"perm is {list(perm)}, but must name each axis of shape {x.shape} once.")
    return Spec((x.shape[axis] for axis in perm), x.dtype)


@op(infer=_infer_transpose, traits=Trait.VIEW | Trait.MOVEMENT)
def transpose_op(xp: Xp, x: Array, perm: tuple[int, ...]) -> Array:
    return x.transpose(perm)


@transpose_op.gradient("x")
def _(grad: Tensor, perm: tuple[int, ...]) -> Tensor:
    return transpose_op(grad, tuple(map(perm.index, range(len(perm)))))


@method
def transpose(x: Tensor, perm: IntsLike, name: str | int | None = None) -> Tensor:
    """Reorder the axes so that axis ``i`` is the old ``perm[i]``, or swap two given as integers.

    Args:
        x: A tensor.
        perm: The old axes in their new order. A short list reorders only the first axes.

    >>> paddle.zeros([2, 3, 4]).transpose([2, 0, 1]).shape
    [4, 2, 3]
    """
    if isinstance(perm, int) and isinstance(name, int):
        return swapaxes(x, perm, name)
    ndim = x.ndim
    axes = as_ints("transpose", "perm", perm)
    if len(axes) < ndim:
        axes = (*axes, *range(len(axes), ndim))
    return transpose_op(x, tuple([axis + ndim if axis < 0 else axis for axis in axes]))


@method
def swapaxes(x: Tensor, axis0: int, axis1: int, name: str | None = None) -> Tensor:
    """Exchange two axes."""
    a, b = as_axis("swapaxes", axis0, x.ndim, "axis0"), as_axis("swapaxes", axis1, x.ndim, "axis1")
    return transpose_op(x, tuple([b if i == a else a if i == b else i for i in range(x.ndim)]))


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
    return transpose_op(x, tuple(perm))


def _swap_last_axes(x: Tensor) -> Tensor:
    """Return a view with the last two axes swapped."""
    return swapaxes(x, -1, -2)


def _reverse_axes(x: Tensor) -> Tensor:
    """Return a view with the axes reversed.

    >>> paddle.to_tensor([[1, 2], [3, 4]]).T.tolist()
    [[1, 3], [2, 4]]
    """
    return transpose_op(x, tuple(reversed(range(x.ndim))))


@method
def t(input: Tensor, name: str | None = None) -> Tensor:
    """Transpose a matrix. A vector or a 0-D tensor stays as it is."""
    if input.ndim > 2:
        raise ValueError(f"t: input has shape {input.shape}, with over 2 axes. Use transpose.")
    return _reverse_axes(input)


method(property(_reverse_axes), "T")
method(property(_swap_last_axes), "mT")


def _require_broadcast(source: list[int], target: list[int]) -> None:
    if not can_broadcast(source, target):
        raise ValueError(
            f"the shape {source} cannot be broadcast to {target}: from the last, each size must "
            "be 1 or equal the new one."
        )


def _infer_broadcast_like(x: Spec, like: Spec) -> Spec:
    _require_broadcast(x.shape, like.shape)
    return Spec(like.shape, x.dtype)


@op(
    infer=_infer_broadcast_like,
    constants=["like"],
    traits=Trait.VIEW | Trait.MOVEMENT | Trait.IDENTITY_IF_SAME_SHAPE,
)
def broadcast_like(xp: Xp, x: Array, like: Array) -> Array:
    """Return a view of ``x`` in the shape of ``like``. Its elements repeat, so never edit it."""
    return xp.broadcast_to(x, like.shape)


def _infer_sum_like(x: Spec, like: Spec) -> Spec:
    _require_broadcast(like.shape, x.shape)
    return Spec(like.shape, x.dtype)


@op(infer=_infer_sum_like, constants=["like"], traits=Trait.IDENTITY_IF_SAME_SHAPE)
def sum_like(xp: Xp, x: Array, like: Array) -> Array:
    """Sum ``x`` over the axes along which ``like`` broadcasts to it."""
    padded = (1,) * (x.ndim - like.ndim) + like.shape
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return x.sum(axes, dtype=xp.result_type(x.dtype, xp.int64)).reshape(like.shape)


@sum_like.gradient("x")
def _(grad: Tensor, like_x: Tensor) -> Tensor:
    return broadcast_like(grad, like_x)


@method
def _fit_gradient(grad: Tensor, like: Tensor, is_leaf: bool = False) -> Tensor:
    """Give a rule's result the shape and dtype of the input that it is for."""
    if grad._shape != like._shape:
        grad = sum_like(grad, like)
    return astype(grad, like.dtype)


def given_or_kept(size: Dim, old: Dim) -> Any:
    """Return ``size``, or ``old`` if that is -1."""
    if size == -1:
        return old
    return size if is_known(size) or certainly(size >= 0) else derive(given_or_kept, size, old)


def _expanded(current: Sequence[int], shape: Sequence[int]) -> list[int]:
    added = len(shape) - len(current)
    if any(certainly(size < (0 if axis < added else -1)) for axis, size in enumerate(shape)):
        raise ValueError(
            f"shape is {list(shape)}, but a size must be at least 0, or -1 to keep one of the "
            f"sizes of x, {list(current)}."
        )
    return [
        size if axis < added else given_or_kept(size, current[axis - added])
        for axis, size in enumerate(shape)
    ]


def _infer_expand(x: Spec, shape: Sequence[int]) -> Spec:
    target = _expanded(x.shape, shape)
    _require_broadcast(x.shape, target)
    for axis, size in enumerate(x.shape, len(target) - x.ndim):
        target[axis] = size if is_known(size) and size != 1 else target[axis]
    return Spec(target, x.dtype)


@op(infer=_infer_expand, traits=Trait.MOVEMENT | Trait.IDENTITY_IF_SAME_SHAPE)
def expand_op(xp: Xp, x: Array, shape: tuple[int, ...]) -> Array:
    return xp.broadcast_to(x, _expanded(x.shape, shape))


@expand_op.gradient("x")
@broadcast_like.gradient("x")
def _(grad: Tensor) -> Tensor:
    return grad


@method
def expand(x: Tensor, shape: IntsLike, *sizes: int, name: str | None = None) -> Tensor:
    """Return a copy of ``x`` broadcast to ``shape``, in which -1 keeps a size.

    Args:
        x: A tensor.
        shape, *sizes: The new sizes, as a list, as a tensor or one by one.

    >>> paddle.to_tensor([1, 2]).expand([2, -1]).tolist()
    [[1, 2], [1, 2]]
    """
    return expand_op(x, as_ints("expand", "shape", (shape, *sizes) if sizes else shape))


@method
def broadcast_to(x: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """Return a copy of ``x`` broadcast to ``shape``, in which -1 keeps a size.

    Args:
        x: A tensor.
        shape: The new sizes. Only axes of size 1, and new ones in front, can grow.

    >>> paddle.to_tensor([[1], [2]]).broadcast_to([2, 2]).tolist()
    [[1, 1], [2, 2]]
    """
    return expand_op(x, as_ints("broadcast_to", "shape", shape))


@method
def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return a copy of ``x`` broadcast to the shape of ``y``."""
    return clone(broadcast_like(x, y))


def _infer_broadcast_tensors(input: Sequence[Spec]) -> list[Spec]:
    shape = broadcast_shapes(*(spec.shape for spec in input))
    return [Spec(shape, spec.dtype) for spec in input]


@op(infer=_infer_broadcast_tensors, traits=Trait.NO_ARITHMETIC)
def broadcast_tensors(xp: Xp, input: Sequence[Array]) -> Sequence[Array]:
    """Return copies of the tensors, broadcast to one shape."""
    return list(xp.broadcast_arrays(*input))


@broadcast_tensors.gradient("input")
def _(grad: list[Tensor]) -> list[Tensor]:
    return grad


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """Return the shape that tensors of the two shapes broadcast to."""
    return broadcast_shapes(x_shape, y_shape)
