"""Distributions of correlated vectors, and of their correlations."""

from __future__ import annotations

import math
from typing import Any

from sampan.core import Tensor, linalg, ops
from sampan.core.arguments import require_choice
from sampan.core.ops.manipulation import differentiable_diag_embed
from sampan.core.ops.random import differentiable_gamma
from sampan.distribution.base import Distribution
from sampan.distribution.utils import Shape, broadcast_all, expand_sample_shape, require_positive

__all__ = ["LKJCholesky", "MultivariateNormal"]


class MultivariateNormal(Distribution):
    """The normal distribution of a vector. Give one of its three matrices."""

    def __init__(
        self,
        loc: Any,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
    ) -> None:
        if sum(each is not None for each in (covariance_matrix, precision_matrix, scale_tril)) != 1:
            raise ValueError(
                "MultivariateNormal: give one of covariance_matrix, precision_matrix and "
                "scale_tril."
            )
        if scale_tril is None:
            scale_tril = linalg.cholesky(
                linalg.inv(precision_matrix) if covariance_matrix is None else covariance_matrix
            )
        self.scale_tril = ops.tril(scale_tril)
        self.covariance_matrix = ops.matmul(self.scale_tril, self.scale_tril, False, True)
        self._diagonal = ops.diagonal(self.scale_tril, 0, -2, -1)
        self.loc, _ = broadcast_all(loc, self._diagonal)
        super().__init__(self.loc.shape[:-1], self.loc.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self.scale_tril.square().sum(-1).expand_as(self.loc)

    def entropy(self) -> Tensor:
        return ops.full_like(self.loc, 0.5).sum(-1) - self._log_density(ops.zeros_like(self.loc))

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_density(value - self.loc)

    def _log_density(self, deviation: Tensor) -> Tensor:
        z = linalg.triangular_solve(self.scale_tril, deviation.unsqueeze(-1), False)
        return -((z.squeeze(-1).square() + math.log(2 * math.pi)) / 2 + self._diagonal.log()).sum(
            -1
        )

    def rsample(self, shape: Shape = ()) -> Tensor:
        noise = ops.randn_like(expand_sample_shape(self.loc.detach(), shape)).unsqueeze(-1)
        return self.loc + (self.scale_tril @ noise).squeeze(-1)


class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices (Lewandowski et al., 2009).

    ``sample_method`` is a hint, since both give the same distribution.
    """

    def __init__(
        self, dim: int = 2, concentration: Any = 1.0, sample_method: str = "onion"
    ) -> None:
        require_choice("LKJCholesky", "sample_method", sample_method, ("onion", "cvine"))
        if dim < 2:
            raise ValueError(f"LKJCholesky: dim is {dim}, but must be at least 2.")
        self.dim, self.concentration = (
            dim,
            require_positive("LKJCholesky: concentration", *broadcast_all(concentration)),
        )
        self._rows = ops.arange(dim).astype(self.concentration.dtype)
        # Bartlett's factor of a Wishart matrix has these, and its rows' directions are LKJ's.
        self._df = 2 * self.concentration.unsqueeze(-1) + (dim - 1) - self._rows
        super().__init__(self.concentration.shape, (dim, dim))

    def log_prob(self, value: Tensor) -> Tensor:
        total = (
            self._rows / 2 * math.log(math.pi)
            + (self._df / 2).lgamma()
            - ((self._df + self._rows) / 2).lgamma()
        )
        return ((self._df - 2) * ops.diagonal(value, 0, -2, -1).log() - total).sum(-1)

    def rsample(self, shape: Shape = ()) -> Tensor:
        diagonal = differentiable_diag_embed(
            (2 * differentiable_gamma(expand_sample_shape(self._df / 2, shape))).sqrt()
        )
        factor = diagonal + ops.tril(ops.randn_like(diagonal), -1)
        return factor / factor.norm(2, -1, True)
