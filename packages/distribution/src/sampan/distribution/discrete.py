"""Distributions of counts and of classes."""

from __future__ import annotations

import math
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dtypes import finfo
from sampan.core.ops.nn.softmax import log_softmax
from sampan.core.ops.sizes import positions
from sampan.distribution.base import Distribution, ExponentialFamily
from sampan.distribution.utils import (
    Shape,
    broadcast_all,
    expand_sample_shape,
    require_positive,
    require_probability,
    uniform_noise,
    xlogy,
)

__all__ = ["Bernoulli", "Binomial", "Categorical", "Geometric", "Multinomial", "Poisson"]


def _entropy_over(distribution: Distribution, like: Tensor, last: Tensor) -> Tensor:
    """Sum over the counts from 0 to ``last``."""
    counts = (
        ops.arange(last.max().astype("int64") + 1)
        .astype(like.dtype)
        .reshape([-1] + [1] * like.ndim)
    )
    logs = distribution.log_prob(ops.minimum(counts, last))
    logs = ops.where((counts <= last) & logs.isfinite(), logs, 0)
    return -(logs.exp() * logs).sum(0)


class Binomial(Distribution):
    """The number of successes in ``total_count`` trials."""

    probs: Tensor

    def __init__(self, total_count: Any, probs: Any) -> None:
        probs, self.total_count = broadcast_all(probs, total_count)
        self.probs = require_probability(f"{type(self).__name__}: probs", probs)
        super().__init__(probs.shape)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def entropy(self) -> Tensor:
        return _entropy_over(self, self.probs, self.total_count)

    def log_prob(self, value: Tensor) -> Tensor:
        n, k = self.total_count, value.astype(self.probs.dtype)
        ways = (n + 1).lgamma() - (k + 1).lgamma() - (n - k + 1).lgamma()
        return ways + xlogy(k, self.probs) + xlogy(n - k, 1 - self.probs)

    def sample(self, shape: Shape = ()) -> Tensor:
        return ops.binomial(self.total_count, expand_sample_shape(self.probs, shape)).astype(
            self.probs.dtype
        )


class Bernoulli(ExponentialFamily):
    """1 with the probability ``probs``, and otherwise 0.

    As in Paddle, ``probs`` is kept from 0 and 1 by the dtype's epsilon, so results stay finite.
    """

    probs: Tensor

    def __init__(self, probs: Any, name: str | None = None) -> None:
        probs = require_probability("Bernoulli: probs", *broadcast_all(probs))
        self.probs = probs.clip(finfo(probs.dtype).eps, 1 - finfo(probs.dtype).eps)
        self.logits = ops.logit(self.probs)
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return ops.clone(self.probs)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def entropy(self) -> Tensor:
        return -self.log_prob(self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        return xlogy(value, self.probs) + xlogy(1 - value, 1 - self.probs)

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of a value up to ``value``."""
        return ops.where(value < 0, 0, ops.where(value < 1, 1 - self.probs, 1))

    def sample(self, shape: Shape = ()) -> Tensor:
        return ops.bernoulli(expand_sample_shape(self.probs.detach(), shape))

    def rsample(self, shape: Shape = (), temperature: float = 1.0) -> Tensor:
        """Draw the logits of a relaxed choice, which hardens as ``temperature`` falls."""
        return (ops.logit(uniform_noise(self.probs, shape)) + self.logits) / temperature


class Geometric(Distribution):
    """The number of failures before the first success."""

    probs: Tensor

    def __init__(self, probs: Any) -> None:
        self.probs = require_positive(
            "Geometric: probs", require_probability("Geometric: probs", *broadcast_all(probs))
        )
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return ops.reciprocal(self.probs) - 1

    @property
    def variance(self) -> Tensor:
        return (self.mean / self.probs).detach()  # Paddle's has no gradient.

    def entropy(self) -> Tensor:
        return -self.log_prob(self.mean)

    def log_prob(self, value: Any) -> Tensor:
        return xlogy(*broadcast_all(value, 1 - self.probs)) + ops.log(self.probs)

    log_pmf, pmf = log_prob, Distribution.prob

    def cdf(self, k: Any) -> Tensor:
        """Return the probability of at most ``k`` failures."""
        return 1 - ops.pow(1 - self.probs, k + 1)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return (uniform_noise(self.probs, shape).log() / ops.log1p(-self.probs)).floor()


class Poisson(Distribution):
    """Poisson's distribution. As in Paddle, a plain number gives a batch of one."""

    def __init__(self, rate: Any) -> None:
        (self.rate,) = broadcast_all([rate] if isinstance(rate, (int, float)) else rate)
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return self.rate

    variance = mean

    def entropy(self) -> Tensor:
        # Thirty standard deviations leave nothing that a float can hold.
        last = self.rate + 30 * self.rate.clip(min=1).sqrt()
        return _entropy_over(self, self.rate, last.detach().ceil())

    def log_prob(self, value: Tensor) -> Tensor:
        k = value.astype(self.rate.dtype)
        return xlogy(k, self.rate) - self.rate - (k + 1).lgamma()

    def sample(self, shape: Shape = ()) -> Tensor:
        return ops.poisson(expand_sample_shape(self.rate.detach(), shape))


def _gumbel_max(logs: Tensor, shape: Shape) -> Tensor:
    return (logs.detach() - (-uniform_noise(logs, shape).log()).log()).argmax(-1)


class Categorical(Distribution):
    """A class, from scores along the last axis.

    As in Paddle, `probs` and `log_prob` divide ``logits`` by their sum, while sampling, entropy and
    divergence take their softmax.
    """

    def __init__(self, logits: Any, name: str | None = None) -> None:
        (self.logits,) = broadcast_all(logits)
        self._log_probs = log_softmax(self.logits, self.logits.ndim - 1)
        super().__init__(self.logits.shape[:-1])

    def entropy(self) -> Tensor:
        return -(
            self._log_probs.exp() * ops.where(self._log_probs.isinf(), 0, self._log_probs)
        ).sum(-1)

    def prob(self, value: Tensor) -> Tensor:
        probs = self.logits / self.logits.sum(-1, keepdim=True)
        return (
            probs[..., value]
            if 1 in (probs.ndim, value.ndim)
            else ops.take_along_axis(probs, value, -1)
        )

    probs = prob

    def log_prob(self, value: Tensor) -> Tensor:
        return self.prob(value).log()

    def sample(self, shape: Shape = ()) -> Tensor:
        return _gumbel_max(self._log_probs, shape)


class Multinomial(Distribution):
    """How often each class comes up in ``total_count`` draws."""

    probs: Tensor

    def __init__(self, total_count: int, probs: Tensor) -> None:
        if total_count < 1 or probs.ndim < 1:
            raise ValueError(
                f"Multinomial: cannot draw {total_count} times from shape {probs.shape}."
            )
        self.total_count, self.probs = total_count, probs / probs.sum(-1, keepdim=True)
        super().__init__(probs.shape[:-1], probs.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return ops.multiply(self.probs, self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def entropy(self) -> Tensor:
        counts = ops.arange(self.total_count + 1).astype(self.probs.dtype)
        counts = counts.reshape([-1] + [1] * self.probs.ndim)
        repeats = Binomial(self.total_count, self.probs).prob(counts) * (counts + 1).lgamma()
        return (repeats.sum(0) - xlogy(self.mean, self.probs)).sum(-1) - math.lgamma(
            self.total_count + 1
        )

    def log_prob(self, value: Tensor) -> Tensor:
        k = value.astype(self.probs.dtype)
        return (k.sum(-1) + 1).lgamma() + (xlogy(k, self.probs) - (k + 1).lgamma()).sum(-1)

    def sample(self, shape: Shape = ()) -> Tensor:
        drawn = _gumbel_max(self.probs.log(), [self.total_count, *shape]).unsqueeze(-1)
        return (drawn == positions(self.probs, self.probs.ndim - 1)).sum(0).astype(self.probs.dtype)
