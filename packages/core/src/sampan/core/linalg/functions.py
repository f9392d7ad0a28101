"""Powers, exponentials, products and norms of matrices."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from sampan.core import Tensor, ops
from sampan.core.arguments import IntsLike, as_axes, as_int
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import DTypeLike
from sampan.core.linalg.matrices import as_square, identity_like, transposed
from sampan.core.linalg.solve import inv
from sampan.core.ops.reduction import reduced_axes
from sampan.core.ops.sizes import size_of

__all__ = ["matrix_exp", "matrix_norm", "matrix_power", "multi_dot", "vector_norm"]


def matrix_power(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """Return the ``n``-th powers, of the inverses if ``n`` is negative."""
    as_square(Spec(x.shape, x.dtype))
    base, result = inv(x) if as_int("matrix_power", "n", n) < 0 else x, identity_like(x)
    for at, bit in enumerate(f"{abs(int(n)):b}"):
        result = result @ result if at else result
        result = result @ base if bit == "1" else result
    return result


@op(infer=as_square)
def matrix_exp(xp: Xp, x: Array) -> Array:
    """Return the exponentials of the matrices."""
    # Halve to a norm of at most 1, where 20 terms of Taylor's series are exact, and square back.
    wide = x.astype(xp.promote_types(x.dtype, "float64"))
    if not x.size:
        return wide
    sizes = xp.abs(wide).sum(-1, keepdims=True).max(-2, keepdims=True)
    halvings = xp.where(xp.isfinite(sizes), xp.ceil(xp.log2(xp.maximum(sizes, 1))), 0)
    small = wide * 0.5**halvings
    # The series is a polynomial in the fourth power (Paterson and Stockmeyer, 1973).
    square, identity = small @ small, xp.broadcast_to(xp.eye(x.shape[-1]), x.shape)
    fourth, powers = square @ square, xp.stack([identity, small, square, square @ small])
    factors = xp.asarray([1 / math.factorial(k) for k in range(20)]).reshape(5, 4)
    result, *groups = xp.tensordot(factors, powers, 1)[::-1]
    for group in groups:
        result = fourth @ result + group
    for step in range(int(halvings.max())):
        result = xp.where(step < halvings, result @ result, result)
    return result


@matrix_exp.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    # The derivative in a direction is a corner of a larger exponential (Mathias, 1996).
    a, size = transposed(x), size_of(x, -1)
    rows = [ops.concat([a, grad], -1), ops.concat([ops.zeros_like(a), a], -1)]
    return matrix_exp(ops.concat(rows, -2))[..., :size, size:]


def multi_dot(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Multiply a chain of matrices in the cheapest order. Those at its ends may be vectors."""
    if len(x) < 2 or any(each.ndim != 2 for each in x[1:-1]) or {x[0].ndim, x[-1].ndim} - {1, 2}:
        raise ValueError(f"multi_dot: the shapes {[each.shape for each in x]} are no such chain.")
    sizes = [math.prod(x[0].shape[:-1]), *(m.shape[0] for m in x[1:]), math.prod(x[-1].shape[1:])]

    @functools.cache
    def cheapest(first: int, end: int) -> tuple[int, int]:
        """Return the cost of ``x[first:end]``, and where its last product joins."""
        costs = (
            (
                cheapest(first, at)[0]
                + cheapest(at, end)[0]
                + abs(sizes[first] * sizes[at] * sizes[end]),
                at,
            )
            for at in range(first + 1, end)
        )
        return min(costs, default=(0, first))

    def product(first: int, end: int) -> Tensor:
        at = cheapest(first, end)[1]
        return x[first] if at == first else product(first, at) @ product(at, end)

    return product(0, len(x))


def matrix_norm(
    x: Tensor,
    p: float | str = "fro",
    axis: IntsLike = (-2, -1),
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the `norm` of the matrices in two axes."""
    if len(as_axes("matrix_norm", axis, x.ndim)) != 2:
        raise ValueError(f"matrix_norm: axis is {axis}, but must name two axes of {x.shape}.")
    return ops.norm(x, p, axis, keepdim)


def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the ``p``-norm of the elements along any axes, taken as one vector."""
    axes = list(reduced_axes("vector_norm", x, axis))
    kept = [each for each in range(x.ndim) if each not in axes]
    result = ops.norm(x.transpose(kept + axes).flatten(len(kept)), p, -1, dtype=dtype)
    return result.unsqueeze(axes) if keepdim else result
