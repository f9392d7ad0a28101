"""Linear systems, inverses and determinants."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    Spec,
    broadcast_shapes,
    dims_match,
    require_same_dtype,
    shapes_match,
)
from sampan.core.linalg.matrices import adjoint, as_square, identity_like, on_diagonal, transposed

__all__ = [
    "cholesky_inverse",
    "cholesky_solve",
    "det",
    "inv",
    "slogdet",
    "solve",
    "triangular_solve",
]


def _infer_solve(x: Spec, y: Spec, *_: bool) -> Spec:
    require_same_dtype(x=as_square(x), y=y)
    if y.ndim < 2 or not dims_match(x.shape[-1], y.shape[-2]):
        raise ValueError(
            f"x has shape {x.shape} and y has shape {y.shape}, but their rows must pair up."
        )
    return Spec([*broadcast_shapes(x.shape[:-2], y.shape[:-2]), *y.shape[-2:]], x.dtype)


@op(infer=_infer_solve)
def solve_op(xp: Xp, x: Array, y: Array) -> Array:
    # With equal batches, no version of NumPy takes ``y`` for a stack of vectors.
    batch = xp.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    return xp.linalg.solve(*(xp.broadcast_to(each, batch + each.shape[-2:]) for each in (x, y)))


@solve_op.gradient("x", "y")
def _(grad: Tensor, x: Tensor, out: Tensor) -> tuple[Tensor, Tensor]:
    back = solve_op(transposed(x), grad)
    return -back @ transposed(out), back


def solve(x: Tensor, y: Tensor, left: bool = True, name: str | None = None) -> Tensor:
    """Solve ``x @ result = y``, or unless ``left``, ``result @ x = y``. ``y`` may hold vectors."""
    if not left:
        return transposed(solve_op(transposed(x), transposed(y)))
    is_vectors = y.ndim == 1 or shapes_match(y.shape, x.shape[:-1])
    return solve_op(x, y.unsqueeze(-1)).squeeze(-1) if is_vectors else solve_op(x, y)


@composite(infer=_infer_solve)
def triangular_solve_op(x: Tensor, y: Tensor, upper: bool, unitriangular: bool) -> Tensor:
    triangle = ops.triu(x) if upper else ops.tril(x)
    return solve_op(ops.where(on_diagonal(x), 1, triangle) if unitriangular else triangle, y)


@triangular_solve_op.gradient("x", "y")
def _(
    grad: Tensor, x: Tensor, out: Tensor, upper: bool, unitriangular: bool
) -> tuple[Tensor, Tensor]:
    back = triangular_solve_op(transposed(x), grad, not upper, unitriangular)
    whole, gap = -back @ transposed(out), int(unitriangular)
    return ops.triu(whole, gap) if upper else ops.tril(whole, -gap), back


def triangular_solve(
    x: Tensor,
    y: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: str | None = None,
) -> Tensor:
    """Do `solve` with one triangle of ``x``, transposed or with a diagonal of ones if asked."""
    x, upper = (transposed(x), not upper) if transpose else (x, bool(upper))
    return triangular_solve_op(x, y, upper, bool(unitriangular))


def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """Solve ``A @ result = x``, where ``y`` is the Cholesky factor of ``A``."""
    lower = adjoint(y) if upper else y
    return triangular_solve(adjoint(lower), triangular_solve(lower, x, upper=False))


def cholesky_inverse(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is ``x``."""
    return cholesky_solve(identity_like(x), x, upper)


@op(infer=as_square)
def inv(xp: Xp, x: Array) -> Array:
    """Return the inverses. A singular matrix raises ValueError."""
    return xp.linalg.inv(x)


@inv.gradient("x")
def _(grad: Tensor, out: Tensor) -> Tensor:
    return -transposed(out) @ grad @ transposed(out)


@op(infer=lambda x: Spec(as_square(x).shape[:-2], x.dtype))
def det(xp: Xp, x: Array) -> Array:
    """Return the determinants."""
    return xp.linalg.det(x)


@op(infer=as_square, constants=["x"])
def cofactors_op(xp: Xp, x: Array) -> Array:
    """Return the derivative of the determinant, from an SVD, so also where that is 0."""
    size, finite = x.shape[-1], xp.where(xp.isfinite(x), x, 0)
    # A matrix of zeros needs no SVD.
    result, chosen = xp.zeros_like(x), finite.any((-2, -1)) | (size == 1)
    u, values, vh = xp.linalg.svd(finite[chosen])
    others = xp.where(xp.eye(size, dtype=bool), 1, values[:, None, :]).prod(-1)
    result[chosen] = xp.linalg.det(u @ vh)[:, None, None] * ((u * others[:, None, :]) @ vh).conj()
    return result


@det.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    value = out.unsqueeze([-1, -1])
    regular = value * transposed(inv(ops.where(value == 0, identity_like(x), x)))
    singular = cofactors_op(ops.where(value == 0, x, 0))
    return grad.unsqueeze([-1, -1]) * ops.where(value == 0, singular, regular)


@op(infer=lambda x: Spec([2, *as_square(x).shape[:-2]], x.dtype))
def slogdet(xp: Xp, x: Array) -> Array:
    """Return the signs of the determinants, stacked on the logarithms of their magnitudes."""
    return xp.stack(xp.linalg.slogdet(x))


@slogdet.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    weight = ops.real(grad[1]) + 1j * ops.imag(grad[0] * out[0]) if x.dtype.is_complex else grad[1]
    return weight.unsqueeze([-1, -1]) * transposed(inv(x))
