"""The gamma distribution, and those that are drawn through it."""

from __future__ import annotations

import math
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.random import differentiable_gamma
from sampan.distribution.base import Distribution, ExponentialFamily
from sampan.distribution.utils import (
    Shape,
    broadcast_all,
    expand_sample_shape,
    require_positive,
    uniform_noise,
    xlogy,
)

__all__ = ["Beta", "Chi2", "Dirichlet", "Exponential", "Gamma", "StudentT"]


class Gamma(ExponentialFamily):
    """The gamma distribution."""

    def __init__(self, concentration: Any, rate: Any) -> None:
        a, b = broadcast_all(concentration, rate)
        self.concentration, self.rate = (
            require_positive("concentration", a),
            require_positive("rate", b),
        )
        super().__init__(a.shape)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def entropy(self) -> Tensor:
        a = self.concentration
        return a - self.rate.log() + a.lgamma() + (1 - a) * a.digamma()

    def log_prob(self, value: Tensor) -> Tensor:
        a = self.concentration
        return a * self.rate.log() + xlogy(a - 1, value) - self.rate * value - a.lgamma()

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of a value up to ``value``."""
        return ops.gammainc(self.concentration, self.rate * value.clip(min=0))

    def rsample(self, shape: Shape = ()) -> Tensor:
        return ops.standard_gamma(expand_sample_shape(self.concentration, shape)) / self.rate


class Chi2(Gamma):
    """The distribution of a sum of ``df`` squared normal values."""

    def __init__(self, df: Any) -> None:
        (self.df,) = broadcast_all(df)
        super().__init__(self.df / 2, 0.5)


class Exponential(Gamma):
    """The exponential distribution."""

    def __init__(self, rate: Any) -> None:
        super().__init__(1.0, rate)

    def icdf(self, value: Tensor) -> Tensor:
        """Return the inverse of `cdf`."""
        return -(-value).log1p() / self.rate

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.icdf(uniform_noise(self.rate, shape))


class Dirichlet(ExponentialFamily):
    """Dirichlet's distribution of vectors of probabilities."""

    def __init__(self, concentration: Tensor) -> None:
        if concentration.ndim < 1:
            raise ValueError("Dirichlet: concentration is 0-D, but needs an axis of classes.")
        self.concentration = require_positive("Dirichlet: concentration", concentration)
        self._total = concentration.sum(-1, keepdim=True)
        super().__init__(concentration.shape[:-1], concentration.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.concentration / self._total

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self._total + 1)

    def _log_beta(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self._total.squeeze(-1).lgamma()

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self._total.digamma()

    def entropy(self) -> Tensor:
        return self._log_beta() - ((self.concentration - 1) * self._mean_log()).sum(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        return xlogy(self.concentration - 1, value).sum(-1) - self._log_beta()

    def rsample(self, shape: Shape = ()) -> Tensor:
        draws = differentiable_gamma(expand_sample_shape(self.concentration, shape))
        return draws / draws.sum(-1, keepdim=True)


class Beta(ExponentialFamily):
    """The beta distribution."""

    def __init__(self, alpha: Any, beta: Any) -> None:
        self.alpha, self.beta = broadcast_all(alpha, beta)
        self._base = Dirichlet(ops.stack([self.alpha, self.beta], -1))
        super().__init__(self.alpha.shape)

    @property
    def mean(self) -> Tensor:
        return self._base.mean[..., 0]

    @property
    def variance(self) -> Tensor:
        return self._base.variance[..., 0]

    def entropy(self) -> Tensor:
        return self._base.entropy()

    def log_prob(self, value: Tensor) -> Tensor:
        return self._base.log_prob(ops.stack([value, 1 - value], -1))

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self._base.rsample(shape)[..., 0]

    def sample(self, shape: Shape = ()) -> Tensor:
        """Draw values. As in Paddle, a last axis of size 1 is dropped."""
        draws = super().sample(shape)
        return draws.squeeze(-1) if draws.shape[-1:] == [1] else draws


class StudentT(Distribution):
    """Student's distribution with ``df`` degrees of freedom."""

    def __init__(self, df: Any, loc: Any, scale: Any, name: str | None = None) -> None:
        df, self.loc, scale = broadcast_all(df, loc, scale)
        self.df, self.scale = (
            require_positive("StudentT: df", df),
            require_positive("StudentT: scale", scale),
        )
        super().__init__(df.shape)

    @property
    def mean(self) -> Tensor:
        return ops.where(self.df > 1, self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / ops.where(self.df > 2, self.df - 2, 1)
        return ops.where(self.df > 1, ops.where(self.df > 2, finite, math.inf), math.nan)

    def _log_normalizer(self) -> Tensor:
        gammas = (self.df / 2).lgamma() - ((self.df + 1) / 2).lgamma()
        return self.scale.log() + (self.df * math.pi).log() / 2 + gammas

    def entropy(self) -> Tensor:
        power = (self.df + 1) / 2
        return self._log_normalizer() + power * (power.digamma() - (self.df / 2).digamma())

    def log_prob(self, value: Tensor) -> Tensor:
        z = (value - self.loc) / self.scale
        return -(self.df + 1) / 2 * (z.square() / self.df).log1p() - self._log_normalizer()

    def rsample(self, shape: Shape = ()) -> Tensor:
        spread = (Chi2(self.df).rsample(shape) / self.df).rsqrt()
        return self.loc + self.scale * spread * ops.randn_like(spread)

    sample = rsample
