"""Products of tensors over chosen axes, and distances between vectors."""

from __future__ import annotations

from typing import Any

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import as_axes, as_axis, as_int
from sampan.core.dtypes import DType
from sampan.core.inference import dims_match
from sampan.core.ops.arithmetic import add
from sampan.core.ops.broadcasting import broadcast_tensors
from sampan.core.ops.checks import checked
from sampan.core.ops.creation import ones_like
from sampan.core.ops.einstein import einsum
from sampan.core.ops.inplace import in_place
from sampan.core.ops.joining import concat
from sampan.core.ops.logic import where
from sampan.core.ops.matrix import addmm, bmm
from sampan.core.ops.norms import norm
from sampan.core.ops.rearranging import roll
from sampan.core.ops.sizes import positions, size_of

__all__ = [
    "addmm_",
    "baddbmm",
    "baddbmm_",
    "cdist",
    "cross",
    "dist",
    "kron",
    "pdist",
    "renorm",
    "renorm_",
    "tensordot",
    "vander",
    "vecdot",
]

_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
# Paddle's way to say that `cross` was given no axis.
_NO_AXIS = 9


@method
def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """Sum products over axes: that many at the joint, the same list in both, or a list for each."""
    axes = axes.tolist() if isinstance(axes, Tensor) else axes
    if isinstance(axes, int):
        if not 0 <= axes <= min(x.ndim, y.ndim):
            raise ValueError(f"tensordot: axes is {axes}, but the shapes are {x.shape}, {y.shape}.")
        axes = [range(x.ndim - axes, x.ndim), range(axes)]
    elif not axes or isinstance(axes[0], int):
        axes = [axes]
    # The shorter list borrows the rest of the longer.
    first, second = list(axes[0]), list(axes[1 % len(axes)])
    own = as_axes("tensordot", first + second[len(first) :], x.ndim, "axes")
    other = as_axes("tensordot", second + first[len(second) :], y.ndim, "axes")
    left, right = _LETTERS[: x.ndim], list(_LETTERS[x.ndim :][: y.ndim])
    for a, b in zip(own, other, strict=True):
        right[b] = left[a]
    kept = [letter for letter in [*left, *right] if (letter in left) != (letter in right)]
    return einsum(f"{left},{''.join(right)}->{''.join(kept)}", x, y)


@method
def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the Kronecker product: a block ``y * a`` for each element ``a`` of ``x``."""
    rank = max(x.ndim, y.ndim)
    x, y = (each.unsqueeze([0] * (rank - each.ndim)) for each in (x, y))
    blocks = x.unsqueeze([*range(1, 2 * rank, 2)]) * y.unsqueeze([*range(0, 2 * rank, 2)])
    for axis in range(rank):
        blocks = blocks.flatten(axis, axis + 1)
    return blocks


@method
def cross(x: Tensor, y: Tensor, axis: int | None = _NO_AXIS, name: str | None = None) -> Tensor:
    """Return cross products along ``axis``, by default the first one of size 3."""
    x, y = broadcast_tensors([x, y])
    if axis in (None, _NO_AXIS):
        axes = [at for at, size in enumerate(x.shape) if dims_match(size, 3)] or [0]
    else:
        axes = [as_axis("cross", axis, x.ndim)]
    if x.ndim == 0 or not dims_match(x.shape[axes[0]], 3):
        raise ValueError(f"cross: the shape is {x.shape}, but axis {axes[0]} must have size 3.")
    return _cross(x, y, axes)


def _cross(x: Tensor, y: Tensor, axes: list[int]) -> Tensor:
    """Take the product along the first of ``axes`` that turns out to have size 3."""
    axis, *others = axes
    result = roll(x * roll(y, -1, axis) - roll(x, -1, axis) * y, -1, axis)
    if not isinstance(fits := size_of(x, axis) == 3, Tensor):
        return result
    if others:
        return where(fits, result, _cross(x, y, others))
    return checked(result, fits, f"cross: axis {axis} must have size 3.")


def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return the sums of ``conj(x) * y`` along ``axis``."""
    return ((x.conj() if x.dtype.is_complex else x) * y).sum(axis)


@method
def baddbmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return ``beta * input + alpha * bmm(x, y)``."""
    return add(input * beta, bmm(x, y) * alpha)


@method
def vander(
    x: Tensor, n: int | None = None, increasing: bool = False, name: str | None = None
) -> Tensor:
    """Return ``n`` columns of the powers of the vector ``x``."""
    if x.ndim != 1 or (count := as_int("vander", "n", x.shape[0] if n is None else n)) < 0:
        raise ValueError(
            f"vander: x has shape {x.shape} and n is {n}, but a vector and a count are needed."
        )
    ones = ones_like(x).unsqueeze(1)
    factors = concat([ones, x.unsqueeze(1).tile([1, max(count - 1, 0)])], 1)
    powers = factors.cumprod(1).astype(x.dtype)[:, :count]
    return powers if increasing else powers.flip(1)


@method
def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    """Return the ``p``-norm of all of ``x - y``."""
    return norm((x - y).flatten(), p)


@method
def cdist(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    name: str | None = None,
) -> Tensor:
    """Return the ``p``-norm distance from each row of ``x`` to each row of ``y``.

    ``compute_mode`` is a tuning hint.
    """
    if min(x.ndim, y.ndim) < 2 or not dims_match(x.shape[-1], y.shape[-1]) or p < 0:
        raise ValueError(
            f"cdist: the shapes {x.shape} and {y.shape} must be of matrices with equally long "
            f"rows, and p ({p}) at least 0."
        )
    # A product needs no room for all the differences. In float64 it is accurate enough for float32.
    if p != 2 or x.dtype is DType.FLOAT64:
        return norm(x.unsqueeze(-2) - y.unsqueeze(-3), p, -1)
    a, b = x.astype("float64"), y.astype("float64")
    squares = (
        a.square().sum(-1, keepdim=True)
        + b.square().sum(-1).unsqueeze(-2)
        - 2 * a @ b.swapaxes(-1, -2)
    )
    return where(squares <= 0, 0, where(squares <= 0, 1, squares).sqrt()).astype(x.dtype)


def pdist(x: Tensor, p: float = 2.0, name: str | None = None) -> Tensor:
    """Return the distance between each pair of rows, in the order of a matrix's upper triangle."""
    if x.ndim != 2:
        raise ValueError(f"pdist: x has shape {x.shape}, but must be a matrix.")
    distances = cdist(x, x, p)
    return distances[positions(distances, 0) < positions(distances, 1)]


@method
def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """Scale down each slice along ``axis`` whose ``p``-norm is above ``max_norm``."""
    axis = as_axis("renorm", axis, x.ndim)
    sizes = norm(x.moveaxis(axis, 0).unsqueeze(1).flatten(1), p, 1)
    factors = where(sizes > max_norm, max_norm / (sizes + 1e-7), 1)
    return x * factors.reshape([-1] + [1] * (x.ndim - 1 - axis))


addmm_ = in_place(addmm)
baddbmm_ = in_place(baddbmm)
renorm_ = in_place(renorm)
