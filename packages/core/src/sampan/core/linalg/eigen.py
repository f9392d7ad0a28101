"""Eigenvalues, singular values, and what follows from them.

The rules hold for losses that do not depend on the phases of the vectors.
"""

from __future__ import annotations

from typing import Any

from sampan.core import DType, Tensor, ops, to_tensor
from sampan.core.arguments import require_choice
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import finfo
from sampan.core.linalg.matrices import (
    adjoint,
    as_matrices,
    as_square,
    conjugate,
    finite,
    hermitian_from,
    on_diagonal,
    reciprocal_gaps,
)
from sampan.core.linalg.solve import inv, solve
from sampan.core.ops.manipulation import differentiable_diag_embed
from sampan.core.ops.sizes import shorter_side, size_of
from sampan.core.promotion import promote_types

__all__ = [
    "cond",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "lstsq",
    "matrix_rank",
    "pinv",
    "svd",
    "svdvals",
]


@op(infer=lambda x: [Spec(as_square(x).shape[:-1], x.dtype.real), x])
def eigh_op(xp: Xp, x: Array) -> tuple[Array, ...]:
    return tuple(xp.linalg.eigh(finite(xp, x)))


@eigh_op.gradient("x")
def _(grad: list[Tensor], out: list[Tensor]) -> Tensor:
    values, v = out
    middle = reciprocal_gaps(values) * (
        adjoint(v) @ conjugate(grad[1])
    ) + differentiable_diag_embed(grad[0])
    return conjugate(v @ ((middle + adjoint(middle)) / 2) @ adjoint(v))


def eigh(x: Tensor, UPLO: str = "L", name: str | None = None) -> tuple[Tensor, ...]:
    """Return ascending eigenvalues and their vectors. ``UPLO`` says which triangle is read."""
    require_choice("eigh", "UPLO", UPLO, ("L", "U"))
    as_square(Spec(x.shape, x.dtype))
    # The gradient is shared between the triangles, as for a matrix that is known to be Hermitian.
    read = hermitian_from(x, UPLO == "U").detach()
    return tuple(eigh_op(read + (x - x.detach())))


def eigvalsh(x: Tensor, UPLO: str = "L", name: str | None = None) -> Tensor:
    """Return the eigenvalues of `eigh`."""
    return eigh(x, UPLO)[0]


def _infer_eig(x: Spec) -> list[Spec]:
    dtype = promote_types(as_square(x).dtype, DType.COMPLEX64)
    return [Spec(x.shape[:-1], dtype), Spec(x.shape, dtype)]


@op(infer=_infer_eig)
def eig_op(xp: Xp, x: Array) -> tuple[Array, ...]:
    return tuple(xp.linalg.eig(finite(xp, x)))


@eig_op.gradient("x")
def _(grad: list[Tensor], like_x: Tensor, out: list[Tensor]) -> Tensor:
    (values, v), (dvalues, dv) = out, map(conjugate, grad)
    projected = adjoint(v) @ dv
    # The vectors keep their length of 1.
    projected -= adjoint(v) @ (v * ops.real(ops.diagonal(projected, 0, -2, -1)).unsqueeze(-2))
    middle = conjugate(reciprocal_gaps(values)) * projected + differentiable_diag_embed(dvalues)
    return conjugate(solve(adjoint(v), middle @ adjoint(v))).astype(like_x.dtype)


def eig(x: Tensor, name: str | None = None) -> tuple[Tensor, ...]:
    """Return complex eigenvalues, and their vectors as columns."""
    return tuple(eig_op(x))


def eigvals(x: Tensor, name: str | None = None) -> Tensor:
    """Return the eigenvalues of `eig`. As in Paddle, they have no gradient."""
    return eig_op(x.detach())[0]


def _infer_svd(x: Spec, full: bool) -> list[Spec]:
    batch, rows, columns, least = as_matrices(x)
    u, vh = [rows, rows if full else least], [columns if full else least, columns]
    return [
        Spec(batch + u, x.dtype),
        Spec([*batch, least], x.dtype.real),
        Spec(batch + vh, x.dtype),
    ]


@op(infer=_infer_svd)
def svd_op(xp: Xp, x: Array, full: bool) -> tuple[Array, ...]:
    return tuple(xp.linalg.svd(finite(xp, x), full))


def _inverted(values: Tensor, is_kept: Tensor) -> Tensor:
    return ops.where(is_kept, 1 / ops.where(is_kept, values, 1), 0)


@svd_op.gradient("x")
def _(grad: list[Tensor], out: list[Tensor]) -> Tensor:
    # The vectors that only fill out a full basis are arbitrary, and take no gradient.
    s, least = out[1], size_of(out[1], -1)
    u, du = out[0][..., :least], conjugate(grad[0][..., :least])
    v, dv = adjoint(out[2])[..., :least], conjugate(adjoint(grad[2]))[..., :least]
    a, b, inverse = adjoint(u) @ du, adjoint(v) @ dv, _inverted(s, s != 0).unsqueeze(-2)
    rotation = (a - adjoint(a)) * s.unsqueeze(-2) + s.unsqueeze(-1) * (b - adjoint(b))
    phase = (a - adjoint(a)) * inverse / 2
    middle = ops.where(
        on_diagonal(a), grad[1].unsqueeze(-1) + phase, reciprocal_gaps(s * s) * rotation
    )
    left = u @ middle + (du - u @ a) * inverse
    return conjugate(left @ adjoint(v) + (u * inverse) @ adjoint(dv - v @ b))


def svd(x: Tensor, full_matrices: bool = False, name: str | None = None) -> tuple[Tensor, ...]:
    """Return U, the descending singular values, and the adjoint of V."""
    return tuple(svd_op(x, bool(full_matrices)))


@op(infer=lambda x: _infer_svd(x, False)[1])
def svdvals_op(xp: Xp, x: Array) -> Array:
    return xp.linalg.svd(finite(xp, x), compute_uv=False)


@svdvals_op.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    u, _, vh = svd_op(x, False)
    return conjugate(u * grad.unsqueeze(-2) @ vh)


def svdvals(x: Tensor, name: str | None = None) -> Tensor:
    """Return the singular values of `svd`."""
    return svdvals_op(x)


def _precision(x: Tensor) -> Any:
    longer = size_of(x, -2) + size_of(x, -1) - shorter_side(x)
    longer = longer.astype(x.dtype.real) if isinstance(longer, Tensor) else longer
    return float(finfo(x.dtype.real).eps) * longer


def matrix_rank(
    x: Tensor,
    tol: Any = None,
    hermitian: bool = False,
    atol: Any = None,
    rtol: Any = None,
    name: str | None = None,
) -> Tensor:
    """Count the singular values above ``tol`` or ``atol``, and above ``rtol`` times the largest."""
    if tol is not None and not (atol is None and rtol is None):
        raise ValueError("matrix_rank: give tol, or atol and rtol, but not both.")
    values, atol = eigvalsh(x).abs() if hermitian else svdvals(x), atol if tol is None else tol
    rtol = rtol if rtol is not None else _precision(x) if atol is None else 0.0
    limit = ops.maximum(values.max(-1) * rtol, 0.0 if atol is None else atol)
    return (values > limit.unsqueeze(-1)).sum(-1)


@op(infer=lambda x, _: Spec([*as_matrices(x)[0], *x.shape[:-3:-1]], x.dtype), constants=["rcond"])
def pinv_op(xp: Xp, x: Array, rcond: Array) -> Array:
    return xp.linalg.pinv(finite(xp, x), rcond)


@pinv_op.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    # Golub and Pereyra's formula, which unlike the SVD's holds for repeated values too.
    g, p = conjugate(grad), adjoint(out)
    tall, wide = adjoint(g) @ out @ p, p @ out @ adjoint(g)
    return conjugate(tall - x @ (out @ tall) + wide - wide @ out @ x - p @ g @ p)


def pinv(x: Tensor, rcond: Any = 1e-15, hermitian: bool = False, name: str | None = None) -> Tensor:
    """Return the pseudo-inverse, without singular values below ``rcond`` times the largest."""
    limit = rcond if isinstance(rcond, Tensor) else to_tensor(rcond, "float64")
    return pinv_op(hermitian_from(x, upper=False) if hermitian else x, limit)


def lstsq(
    x: Tensor,
    y: Tensor,
    rcond: float | None = None,
    driver: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Return the least-squares solution, the squared residuals, the rank and the singular values.

    ``driver`` chooses which of the last three are empty, as the LAPACK routine of its name would.
    As in Paddle, none has a gradient.
    """
    x, y = x.detach(), y.detach()
    require_choice(
        "lstsq", "driver", driver := driver or "gelsy", ("gels", "gelsy", "gelsd", "gelss")
    )
    rcond, empty = _precision(x) if rcond is None else rcond, ops.zeros([0], x.dtype.real)
    solution, residuals = pinv(x, rcond) @ y, empty
    is_tall = driver != "gelsy" and size_of(x, -2) > size_of(x, -1)
    if is_tall is not False:
        residuals = (x @ solution - y).abs().square().sum(-2)
    if isinstance(is_tall, Tensor):
        residuals = residuals[..., : is_tall * size_of(residuals, -1)]
    return (
        solution,
        residuals,
        empty.astype("int64") if driver == "gels" else matrix_rank(x, rtol=rcond).astype("int32"),
        svdvals(x) if driver in ("gelsd", "gelss") else empty,
    )


def cond(x: Tensor, p: float | str | None = None, name: str | None = None) -> Tensor:
    """Return the condition number in the matrix norm ``p``, by default 2."""
    if p not in (None, 2, -2):
        return ops.norm(x, p, [-2, -1]) * ops.norm(inv(x), p, [-2, -1])
    values = svdvals(x)
    return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
