"""What the modules of linear algebra share."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.dispatch.op import Array, Xp
from sampan.core.dispatch.shape_inference import INEXACT, Spec, dims_match, require_kind
from sampan.core.ops.sizes import positions
from sampan.core.symbolic import least


def as_matrices(x: Spec) -> tuple[list[int], int, int, int]:
    """Return the sizes of the batch, the rows, the columns, and the lesser of those two."""
    require_kind(INEXACT, x=x)
    if x.ndim < 2:
        raise ValueError(f"x has shape {x.shape}, but needs at least 2 dimensions.")
    *batch, rows, columns = x.shape
    return batch, rows, columns, least(rows, columns)


def as_square(x: Spec, *_: object) -> Spec:
    """Return ``x``, whose matrices must be square."""
    if not dims_match(*as_matrices(x)[1:3]):
        raise ValueError(f"x has shape {x.shape}, but its last two sizes must be equal.")
    return x


def finite(xp: Xp, x: Array) -> Array:
    """Return ``x``. LAPACK's iterations may never end on anything else."""
    if not xp.isfinite(x).all():
        raise ValueError(f"x, of shape {list(x.shape)}, holds NaN or infinity.")
    return x


def conjugate(x: Tensor) -> Tensor:
    """Return the conjugate, which for a real tensor is itself."""
    return x.conj() if x.dtype.is_complex else x


def transposed(x: Tensor) -> Tensor:
    """Return the transposes."""
    return x.swapaxes(-1, -2)


def adjoint(x: Tensor) -> Tensor:
    """Return the conjugate transposes."""
    return conjugate(transposed(x))


def on_diagonal(x: Tensor) -> Tensor:
    """Return a mask of the diagonal, which broadcasts to the shape of ``x``."""
    return positions(x, x.ndim - 2) == positions(x, x.ndim - 1)


def identity_like(x: Tensor) -> Tensor:
    """Return identity matrices in the shape of ``x``."""
    return ops.where(on_diagonal(x), 1, ops.zeros_like(x))


def hermitian_from(x: Tensor, upper: bool) -> Tensor:
    """Return the Hermitian matrices that one triangle of ``x`` stands for."""
    strict = ops.triu(x, 1) if upper else ops.tril(x, -1)
    return ops.where(on_diagonal(x), (x + conjugate(x)) / 2, strict + adjoint(strict))


def reciprocal_gaps(values: Tensor) -> Tensor:
    """Return ``1 / (values[j] - values[i])`` at [i, j], and 0 where the two are equal."""
    gaps = values.unsqueeze(-2) - values.unsqueeze(-1)
    return ops.where(gaps == 0, 0, 1 / ops.where(gaps == 0, 1, gaps))
