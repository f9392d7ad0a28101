"""Distributions of a real number that have a location and a scale, or a range."""

from __future__ import annotations

import math
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.random import gaussian
from sampan.core.ops.sizes import size_of
from sampan.distribution.base import Distribution
from sampan.distribution.utils import (
    Shape,
    broadcast_all,
    expand_sample_shape,
    require_positive,
    require_probability,
    uniform_noise,
)

__all__ = ["Cauchy", "ContinuousBernoulli", "Gumbel", "Laplace", "LogNormal", "Normal", "Uniform"]

EULER = 0.5772156649015329


class _LocationScale(Distribution):
    """``loc + scale * z``. Subclasses describe the standard ``z``."""

    _mean: float | None = 0.0
    _variance: float | None
    _entropy: float

    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        self.loc, scale = broadcast_all(loc, scale)
        self.scale = self._check_scale(scale)
        super().__init__(self.loc.shape)

    def _check_scale(self, scale: Tensor) -> Tensor:
        return require_positive(f"{type(self).__name__}: scale", scale)

    def _log_density(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _cdf(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _icdf(self, p: Tensor) -> Tensor:
        raise NotImplementedError

    def _moment(self, name: str, value: float | None) -> float:
        if value is None:
            raise ValueError(f"{type(self).__name__} has no {name}.")
        return value

    @property
    def mean(self) -> Tensor:
        shift = self._moment("mean", self._mean)
        return self.loc + self.scale * shift if shift else self.loc

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * self._moment("variance", self._variance)

    def entropy(self) -> Tensor:
        return self.scale.log() + self._entropy

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_density((value - self.loc) / self.scale) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of a value up to ``value``."""
        return self._cdf((value - self.loc) / self.scale)

    def icdf(self, value: Tensor) -> Tensor:
        """Return the inverse of `cdf`."""
        return self.loc + self.scale * self._icdf(value)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.icdf(uniform_noise(self.loc, shape))


class Normal(_LocationScale):
    """The normal distribution."""

    _variance, _entropy = 1.0, (1 + math.log(2 * math.pi)) / 2

    def _check_scale(self, scale: Tensor) -> Tensor:
        # Programs use a scale of 0 to turn their noise off.
        return scale

    def _log_density(self, z: Tensor) -> Tensor:
        return -(z.square() + math.log(2 * math.pi)) / 2

    def _cdf(self, z: Tensor) -> Tensor:
        return (1 + ops.erf(z / math.sqrt(2))) / 2

    def _icdf(self, p: Tensor) -> Tensor:
        return math.sqrt(2) * ops.erfinv(2 * p - 1)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.loc + self.scale * ops.randn_like(expand_sample_shape(self.loc.detach(), shape))

    def sample(self, shape: Shape = (), seed: int = 0) -> Tensor:
        """Do `rsample`, as Paddle does. A ``seed`` other than 0 replaces the random state."""
        if not seed:
            return Normal.rsample(self, shape)
        batch = [size_of(self.loc, axis) for axis in range(self.loc.ndim)]
        noise = gaussian([*shape, *batch], 0, 1, seed, self.loc.dtype)
        return self.loc + self.scale * noise


class Laplace(_LocationScale):
    """Laplace's distribution."""

    _variance, _entropy = 2.0, 1 + math.log(2)

    def _log_density(self, z: Tensor) -> Tensor:
        return -z.abs() - math.log(2)

    def _cdf(self, z: Tensor) -> Tensor:
        return (1 - z.sign() * (-z.abs()).expm1()) / 2

    def _icdf(self, p: Tensor) -> Tensor:
        return -(p - 0.5).sign() * (-(2 * p - 1).abs()).log1p()


class Cauchy(_LocationScale):
    """Cauchy's distribution."""

    _mean, _variance, _entropy = None, None, math.log(4 * math.pi)

    def _log_density(self, z: Tensor) -> Tensor:
        return -z.square().log1p() - math.log(math.pi)

    def _cdf(self, z: Tensor) -> Tensor:
        return z.atan() / math.pi + 0.5

    def _icdf(self, p: Tensor) -> Tensor:
        return ((p - 0.5) * math.pi).tan()


class Gumbel(_LocationScale):
    """Gumbel's distribution of maxima."""

    _mean, _variance, _entropy = EULER, math.pi**2 / 6, 1 + EULER

    def _log_density(self, z: Tensor) -> Tensor:
        return -z - (-z).exp()

    def _cdf(self, z: Tensor) -> Tensor:
        return (-(-z).exp()).exp()

    def _icdf(self, p: Tensor) -> Tensor:
        return -(-p.log()).log()


class Uniform(_LocationScale):
    """The uniform distribution on [low, high)."""

    _mean, _variance, _entropy = 0.5, 1 / 12, 0.0

    def __init__(self, low: Any, high: Any, name: str | None = None) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low, self.high - self.low)

    def _check_scale(self, scale: Tensor) -> Tensor:
        # Programs draw from an empty range to turn their noise off, and give the ends either way.
        return scale

    def _log_density(self, z: Tensor) -> Tensor:
        return ((z >= 0) & (z < 1)).astype(z.dtype).log()

    def _cdf(self, z: Tensor) -> Tensor:
        return z.clip(0, 1)

    def _icdf(self, p: Tensor) -> Tensor:
        return p

    def sample(self, shape: Shape = (), seed: int = 0) -> Tensor:
        """Do `rsample`, as Paddle does. A ``seed`` other than 0 replaces the random state."""
        return self.icdf(expand_sample_shape(self.loc.detach(), shape).uniform_(0, 1, seed))


class LogNormal(Distribution):
    """The distribution of the exponential of a normal value."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self._base = Normal(loc, scale)
        self.loc, self.scale = self._base.loc, self._base.scale
        super().__init__(self.loc.shape)

    @property
    def mean(self) -> Tensor:
        return (self.loc + self._base.variance / 2).exp()

    @property
    def variance(self) -> Tensor:
        return self._base.variance.expm1() * self.mean.square()

    def entropy(self) -> Tensor:
        return self._base.entropy() + self.loc

    def log_prob(self, value: Tensor) -> Tensor:
        return self._base.log_prob(value.log()) - value.log()

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self._base.rsample(shape).exp()

    sample = rsample


class ContinuousBernoulli(Distribution):
    """The distribution on [0, 1] whose density is as ``probs**x * (1 - probs)**(1 - x)``.

    For ``probs`` within ``lims``, series stand in for formulas that cancel.
    """

    def __init__(self, probs: Any, lims: tuple[float, float] = (0.499, 0.501)) -> None:
        self.probs = require_probability("ContinuousBernoulli: probs", *broadcast_all(probs)).clip(
            1e-7, 1 - 1e-7
        )
        self._is_near_half = (self.probs > lims[0]) & (self.probs <= lims[1])
        self._logit = ops.logit(self.probs.astype("float64"))
        self._slope = ops.where(self._is_near_half, 1, self._logit)
        super().__init__(self.probs.shape)

    def _series_or_formula(self, series: Tensor, formula: Tensor) -> Tensor:
        return ops.where(self._is_near_half, series, formula).astype(self.probs.dtype)

    @property
    def mean(self) -> Tensor:
        return self._series_or_formula(
            0.5 + self._logit / 12, -1 / (-self._slope).expm1() - 1 / self._slope
        )

    @property
    def variance(self) -> Tensor:
        formula = self._slope**-2 - (2 * (self._slope / 2).sinh()) ** -2
        return self._series_or_formula(1 / 12 - self._logit.square() / 240, formula)

    def log_prob(self, value: Tensor) -> Tensor:
        series = self._logit / 2 + self._logit.square() / 24
        total = self._series_or_formula(series, (self._slope.expm1() / self._slope).log())
        return value * self._logit.astype(total.dtype) - total

    def entropy(self) -> Tensor:
        return -self.log_prob(self.mean)

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of a value up to ``value``."""
        x = value.clip(0, 1)
        series = x + self._logit * x * (x - 1) / 2
        return self._series_or_formula(series, (self._slope * x).expm1() / self._slope.expm1())

    def icdf(self, value: Tensor) -> Tensor:
        """Return the inverse of `cdf`."""
        series = value - self._logit * value * (value - 1) / 2
        return self._series_or_formula(series, (value * self._slope.expm1()).log1p() / self._slope)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.icdf(uniform_noise(self.probs, shape))
