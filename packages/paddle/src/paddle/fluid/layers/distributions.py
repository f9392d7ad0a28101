"""Paddle 1.8's distributions, whose parameters may be numbers, lists or variables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.fluid._adapting import at_least_1d, need_program
from paddle.fluid.layers._random import gaussian_random, uniform_random
from sampan.core import Tensor, ops, to_tensor
from sampan.nn import functional as F

__all__ = ["Categorical", "MultivariateNormalDiag", "Normal", "Uniform"]

_LOG_TWO_PI = math.log(2 * math.pi)


def _require(name: str, value: Any, *kinds: type) -> None:
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"{name} is {value!r:.80}, but must be of type {wanted}.")


def _tensors(*values: Any, numbers: tuple[type, ...] = (float, np.floating)) -> list[Tensor]:
    need_program()
    for value in values:
        _require("A distribution's parameter", value, Tensor, np.ndarray, list, *numbers)
    tensors = [x if isinstance(x, Tensor) else to_tensor(x, "float32") for x in values]
    return list(ops.broadcast_tensors([at_least_1d(x) for x in tensors]))


def _sample_sizes(shape: Sequence[int], parameter: Tensor) -> Tensor:
    return ops.concat([to_tensor(list(shape), "int64"), ops.shape(parameter).astype("int64")])


def _squeezed(sample: Tensor, is_scalar: bool) -> Tensor:
    return sample.squeeze(-1) if is_scalar else sample


class Distribution:
    """The base of the distributions."""


class Uniform(Distribution):
    """Equal density from ``low`` up to ``high``."""

    def __init__(self, low: Any, high: Any) -> None:
        self._is_scalar = isinstance(low, float) and isinstance(high, float)
        self.low, self.high = _tensors(low, high)

    def sample(self, shape: Sequence[int], seed: int = 0) -> Tensor:
        """Draw values, with ``shape`` before the parameters' own."""
        _require("seed", seed, int)
        noise = uniform_random(_sample_sizes(shape, self.low), self.low.dtype, 0.0, 1.0, seed)
        return _squeezed(self.low + noise * (self.high - self.low), self._is_scalar)

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density."""
        _require("value", value, Tensor)
        is_inside = (self.low < value) & (value < self.high)
        return ops.log(is_inside.astype(value.dtype)) - self.entropy()

    def entropy(self) -> Tensor:
        """Return the entropy in nats."""
        return ops.log(self.high - self.low)


class Normal(Distribution):
    """The normal distribution with the mean ``loc`` and the standard deviation ``scale``."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self._is_scalar = isinstance(loc, float) and isinstance(scale, float)
        self.loc, self.scale = _tensors(loc, scale)

    def sample(self, shape: Sequence[int], seed: int = 0) -> Tensor:
        """Draw values, with ``shape`` before the parameters' own."""
        _require("seed", seed, int)
        noise = gaussian_random(_sample_sizes(shape, self.loc), 0.0, 1.0, seed, self.loc.dtype)
        return _squeezed(self.loc + noise * self.scale, self._is_scalar)

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density."""
        _require("value", value, Tensor)
        return -(ops.square((value - self.loc) / self.scale) + _LOG_TWO_PI) / 2 - self.scale.log()

    def entropy(self) -> Tensor:
        """Return the entropy in nats."""
        return (1 + _LOG_TWO_PI) / 2 + self.scale.log()

    def kl_divergence(self, other: Normal) -> Tensor:
        """Return the Kullback-Leibler divergence from ``other``."""
        _require("other", other, type(self))
        ratio, shift = self.scale / other.scale, (self.loc - other.loc) / other.scale
        return (ops.square(ratio) + ops.square(shift) - 1) / 2 - ratio.log()


class Categorical(Distribution):
    """Classes along the last axis, with the probabilities ``softmax(logits)``."""

    def __init__(self, logits: Any) -> None:
        (self.logits,) = _tensors(logits, numbers=())

    def _mean(self, values: Tensor) -> Tensor:
        return (F.softmax(self.logits) * values).sum(-1, keepdim=True)

    def entropy(self) -> Tensor:
        """Return the entropy in nats."""
        return -self._mean(F.log_softmax(self.logits))

    def kl_divergence(self, other: Categorical) -> Tensor:
        """Return the Kullback-Leibler divergence from ``other``."""
        _require("other", other, type(self))
        return self._mean(F.log_softmax(self.logits) - F.log_softmax(other.logits))


class MultivariateNormalDiag(Distribution):
    """A normal distribution whose covariance is the diagonal matrix ``scale``."""

    def __init__(self, loc: Any, scale: Any) -> None:
        (self.loc,), (self.scale,) = (_tensors(x, numbers=()) for x in (loc, scale))

    def entropy(self) -> Tensor:
        """Return the entropy in nats."""
        return at_least_1d((1 + _LOG_TWO_PI + ops.diagonal(self.scale).log()).sum() / 2)

    def kl_divergence(self, other: MultivariateNormalDiag) -> Tensor:
        """Return the Kullback-Leibler divergence from ``other``."""
        _require("other", other, type(self))
        own, theirs = ops.diagonal(self.scale), ops.diagonal(other.scale)
        terms = (own + ops.square(self.loc - other.loc)) / theirs - 1 - (own / theirs).log()
        return at_least_1d(terms.sum() / 2)
