"""The Cholesky, QR and LU factors.

A rule that is not analytic is written for conjugate gradients, as the literature has it, and
conjugates at both ends.
"""

from __future__ import annotations

from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.arguments import require_choice
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import Spec, any_below
from sampan.core.linalg.matrices import (
    adjoint,
    as_matrices,
    as_square,
    conjugate,
    hermitian_from,
    identity_like,
    on_diagonal,
    transposed,
)
from sampan.core.linalg.solve import triangular_solve
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.sizes import known_size, positions, shorter_side, size_of
from sampan.core.symbolic import certainly

__all__ = ["cholesky", "householder_product", "lu", "lu_solve", "lu_unpack", "ormqr", "qr"]


@op(infer=as_square)
def cholesky_op(xp: Xp, x: Array) -> Array:
    return xp.linalg.cholesky((x + x.swapaxes(-1, -2).conj()) / 2)


@cholesky_op.gradient("x")
def _(grad: Tensor, out: Tensor) -> Tensor:
    middle = hermitian_from(adjoint(out) @ conjugate(grad), upper=False) / 2
    upper = adjoint(out)
    return conjugate(triangular_solve(upper, adjoint(triangular_solve(upper, middle))))


def cholesky(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """Return the lower ``L`` with ``L @ adjoint(L) = x``, or if ``upper`` its adjoint."""
    return adjoint(cholesky_op(x)) if upper else cholesky_op(x)


def _infer_qr(x: Spec, mode: str) -> list[Spec]:
    batch, rows, columns, least = as_matrices(x)
    inner = rows if mode == "complete" else least
    return [Spec([*batch, rows, inner], x.dtype), Spec([*batch, inner, columns], x.dtype)]


@op(infer=_infer_qr)
def qr_op(xp: Xp, x: Array, mode: str) -> tuple[Array, ...]:
    return tuple(xp.linalg.qr(x, mode))


@qr_op.gradient("x")
def _(grad: list[Tensor], x: Tensor, out: list[Tensor]) -> Tensor:
    (q, r), (dq, dr), size = out, map(conjugate, grad), size_of(out[0], -1)
    if certainly(q._dims[-1] > x._dims[-1]):
        raise ValueError("qr: the mode 'complete' has no gradient for a tall matrix.")
    # The columns of a wide matrix past the square are only multiplied by the adjoint of Q.
    dq, rest = dq + x[..., size:] @ adjoint(dr[..., size:]), q @ dr[..., size:]
    r, dr = r[..., :size], dr[..., :size]
    middle = hermitian_from(r @ adjoint(dr) - adjoint(dq) @ q, upper=False)
    square = adjoint(triangular_solve(r, adjoint(dq + q @ middle)))
    return conjugate(ops.concat([square, rest], -1))


def qr(x: Tensor, mode: str = "reduced", name: str | None = None) -> Any:
    """Return an orthonormal Q and a triangular R. The mode "r" returns R alone."""
    require_choice("qr", "mode", mode, ("reduced", "complete", "r"))
    return qr_op(x, "reduced")[1] if mode == "r" else tuple(qr_op(x, mode))


def _apply_householder(x: Tensor, tau: Tensor, start: Tensor) -> Tensor:
    """Multiply ``start`` by the reflections whose vectors are below the diagonal of ``x``."""
    if x.ndim < 2 or tau.ndim != x.ndim - 1 or any_below(x._dims[-2:], tau.shape[-1]):
        raise ValueError(
            f"The reflectors have shape {x.shape}, which tau's {tau.shape} does not fit."
        )
    vectors = ops.where(on_diagonal(x), 1, ops.tril(x, -1))
    for at in reversed(range(known_size("householder_product", tau, -1))):
        v = vectors[..., at : at + 1]
        start = start - tau[..., at, None, None] * v @ (adjoint(v) @ start)
    return start


def householder_product(x: Tensor, tau: Tensor, name: str | None = None) -> Tensor:
    """Return the first columns of the product of the reflections that ``x`` and ``tau`` hold."""
    return _apply_householder(x, tau, identity_like(x))


def ormqr(
    x: Tensor,
    tau: Tensor,
    y: Tensor,
    left: bool = True,
    transpose: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiply ``y`` by the whole of `householder_product`'s matrix, or by its adjoint."""
    q = _apply_householder(x, tau, identity_like(x @ transposed(x)))
    q = adjoint(q) if transpose else q
    return q @ y if left else y @ q


def _infer_lu(x: Spec, pivot: bool) -> list[Spec]:
    batch, *_, least = as_matrices(x)
    return [x, Spec([*batch, least], DType.INT32)]


def _swap_rows(xp: Xp, stack: Array, at: int, others: Array) -> None:
    each = xp.arange(len(stack))
    stack[each, at], stack[each, others] = stack[each, others], stack[each, at]


@op(infer=_infer_lu)
def lu_op(xp: Xp, x: Array, pivot: bool) -> tuple[Array, Array]:
    # NumPy has no LU.
    work = x.reshape(-1 if x.size else 0, *x.shape[-2:]).copy()
    pivots = xp.zeros((len(work), min(x.shape[-2:])), "int32")
    for at in range(pivots.shape[1]):
        pivots[:, at] = at + pivot * xp.abs(work[:, at:, at]).argmax(1)
        _swap_rows(xp, work, at, pivots[:, at])
        head, below = work[:, at, at, None], work[:, at + 1 :]
        below[:, :, at] /= xp.where(head == 0, 1, head)
        below[:, :, at + 1 :] -= below[:, :, at, None] * work[:, at, None, at + 1 :]
    return work.reshape(x.shape), pivots.reshape(*x.shape[:-2], pivots.shape[1]) + 1


@lu_op.gradient("x")
def _(grad: list[Tensor], out: list[Tensor]) -> Tensor:
    # Padded to a square with an identity, the factors have the square case's rule.
    rows, columns, least = size_of(out[0], -2), size_of(out[0], -1), shorter_side(out[0])
    pads = (*[(0, 0)] * (out[0].ndim - 2), (0, columns - least), (0, rows - least))
    packed, back = (pad_axes(each, pads) for each in (out[0], grad[0]))
    is_added = on_diagonal(packed) & (positions(packed, packed.ndim - 1) >= least)
    lower, upper = _triangles(ops.where(is_added, 1, packed))
    middle = ops.tril(transposed(lower) @ ops.tril(back, -1), -1)
    middle = middle + ops.triu(ops.triu(back) @ transposed(upper))
    middle = triangular_solve(lower, middle, upper=False, transpose=True)
    whole = transposed(triangular_solve(upper, transposed(middle)))
    return permutation_op(out[1], rows).astype(whole.dtype) @ whole[..., :rows, :columns]


@op(infer=lambda pivots, size: Spec([*pivots.shape[:-1], size, size], DType.BOOL))
def permutation_op(xp: Xp, pivots: Array, size: int) -> Array:
    if ((pivots < 1) | (pivots > size)).any() or pivots.shape[-1] > size:
        raise ValueError(f"the pivots {pivots.tolist()!s:.200} do not fit {size} rows.")
    swaps = pivots.reshape(-1 if pivots.size else 0, pivots.shape[-1]) - 1
    order = xp.tile(xp.arange(size), (len(swaps), 1))
    for at in range(swaps.shape[1]):
        _swap_rows(xp, order, at, swaps[:, at])
    return order.reshape(*pivots.shape[:-1], 1, size) == xp.arange(size)[:, None]


def _triangles(packed: Tensor) -> tuple[Tensor, Tensor]:
    least = shorter_side(packed)
    lower = ops.where(on_diagonal(packed), 1, ops.tril(packed, -1))
    return lower[..., :least], ops.triu(packed)[..., :least, :]


def lu(
    x: Tensor, pivot: bool = True, get_infos: bool = False, name: str | None = None
) -> tuple[Tensor, ...]:
    """Return L and U in one matrix, and the row, counted from 1, that each step swapped in.

    ``get_infos`` adds the first step that met a zero, or 0 if none did.
    """
    packed, pivots = lu_op(x, bool(pivot))
    if not get_infos:
        return packed, pivots
    is_zero = (ops.diagonal(packed, 0, -2, -1) == 0).astype("int32")
    return packed, pivots, (is_zero.argmax(-1, dtype="int32") + 1) * is_zero.max(-1)


def lu_unpack(
    x: Tensor,
    y: Tensor,
    unpack_ludata: bool = True,
    unpack_pivots: bool = True,
    name: str | None = None,
) -> tuple[Tensor | None, ...]:
    """Return P, L and U from what `lu` returned, with None for those not asked for."""
    permutation = permutation_op(y, size_of(x, -2)).astype(x.dtype) if unpack_pivots else None
    return permutation, *(_triangles(x) if unpack_ludata else (None, None))


def lu_solve(
    b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N", name: str | None = None
) -> Tensor:
    """Solve for ``b`` with the matrix that `lu` factored, its transpose "T" or its adjoint "C"."""
    require_choice("lu_solve", "trans", trans, ("N", "T", "C"))
    order = permutation_op(pivots, size_of(lu, -2)).astype(lu.dtype)
    if trans == "N":
        return triangular_solve(lu, triangular_solve(lu, transposed(order) @ b, False, False, True))
    lu = conjugate(lu) if trans == "C" else lu
    return order @ triangular_solve(lu, triangular_solve(lu, b, True, True), False, True, True)
