"""Covariances and principal components."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.linalg.decomposition import qr
from sampan.core.linalg.eigen import svd
from sampan.core.linalg.matrices import adjoint

__all__ = ["corrcoef", "cov", "pca_lowrank", "svd_lowrank"]


def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the covariances of the rows, or columns. Observations may have counts and weights."""
    if x.ndim not in (1, 2):
        raise ValueError(f"cov: x has shape {x.shape}, but must be a vector or a matrix.")
    rows = x.unsqueeze(0) if x.ndim == 1 else x if rowvar else x.t()
    ones = ops.ones_like(rows[0], x.dtype.real)
    counts, importances = (
        ones if w is None else w.astype(ones.dtype) for w in (fweights, aweights)
    )
    weights = counts * importances
    total = weights.sum()
    centered = rows - (rows * weights).sum(1, keepdim=True) / total
    divisor = total - (weights * importances).sum() / total if ddof else total
    return ((centered * weights) @ adjoint(centered) / divisor.clip(min=0)).squeeze()


def corrcoef(x: Tensor, rowvar: bool = True, name: str | None = None) -> Tensor:
    """Return Pearson's correlations of the rows, or of the columns."""
    covariances = cov(x, rowvar)
    if covariances.ndim == 0:
        return covariances / covariances
    deviations = ops.real(ops.diagonal(covariances)).sqrt()
    return covariances / deviations / deviations.unsqueeze(1)


def svd_lowrank(
    x: Tensor,
    q: int | None = None,
    niter: int = 2,
    M: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Estimate U, S and V of rank ``q`` for ``x - M`` (Halko et al., 2011)."""
    x, most = x if M is None else x - M, min(x.shape[-2:])
    if not 0 <= (q := min(6, most) if q is None else q) <= most or niter < 0:
        raise ValueError(f"svd_lowrank: q is {q} and niter is {niter}, for the shape {x.shape}.")
    basis = qr(x @ ops.randn([x.shape[-1], q], x.dtype))[0]
    for _ in range(niter):
        basis = qr(x @ qr(adjoint(x) @ basis)[0])[0]
    u, values, vh = svd(adjoint(basis) @ x)
    return basis @ u, values, adjoint(vh)


def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Do `svd_lowrank`, by default after taking from each column its mean."""
    return svd_lowrank(x, q, niter, x.mean(-2, keepdim=True) if center else None)
