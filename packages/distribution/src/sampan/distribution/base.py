"""The base classes of distributions, and the registry of KL divergences."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, no_grad
from sampan.distribution.utils import Shape, sum_rightmost

__all__ = ["Distribution", "ExponentialFamily", "Independent", "kl_divergence", "register_kl"]


class Distribution:
    """The base of distributions. A sample has the shape asked for, the batch's, then an event's."""

    def __init__(self, batch_shape: Shape = (), event_shape: Shape = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)

    def _not_implemented(self, name: str) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no {name}.")

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape of the independent distributions."""
        return self._batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        """The shape of one value."""
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return self._not_implemented("mean")

    @property
    def variance(self) -> Tensor:
        """The expected squared distance from the mean."""
        return self._not_implemented("variance")

    @property
    def stddev(self) -> Tensor:
        """The root of the variance."""
        return self.variance.sqrt()

    def rsample(self, shape: Shape = ()) -> Tensor:
        """Draw values through which gradients reach the parameters."""
        return self._not_implemented("rsample")

    def sample(self, shape: Shape = ()) -> Tensor:
        """Draw values. As in Paddle, some distributions let gradients through these too."""
        with no_grad():
            return self.rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density, or of the mass."""
        return self._not_implemented("log_prob")

    def prob(self, value: Tensor) -> Tensor:
        """Return the density, or the mass."""
        return self.log_prob(value).exp()

    probs: Any = prob

    def entropy(self) -> Tensor:
        """Return Shannon's entropy, in nats."""
        return self._not_implemented("entropy")

    def kl_divergence(self, other: Distribution) -> Tensor:
        """Return the Kullback-Leibler divergence from ``other``."""
        return kl_divergence(self, other)


class ExponentialFamily(Distribution):
    """A base that marks the distributions of this family."""


class Independent(Distribution):
    """Counts the last ``reinterpreted_batch_rank`` axes of a batch as part of the event."""

    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        if not 0 < reinterpreted_batch_rank <= len(base.batch_shape):
            raise ValueError(
                f"Independent: the batch {base.batch_shape} has no {reinterpreted_batch_rank} axes."
            )
        self._base, self._rank = base, reinterpreted_batch_rank
        super().__init__(
            base.batch_shape[: -self._rank], base.batch_shape[-self._rank :] + base.event_shape
        )

    @property
    def mean(self) -> Tensor:
        return self._base.mean

    @property
    def variance(self) -> Tensor:
        return self._base.variance

    def sample(self, shape: Shape = ()) -> Tensor:
        return self._base.sample(shape)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self._base.rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return sum_rightmost(self._base.log_prob(value), self._rank)

    def entropy(self) -> Tensor:
        return sum_rightmost(self._base.entropy(), self._rank)


_KlFunction = Callable[[Any, Any], Any]
_kl_registry: dict[tuple[type, type], _KlFunction] = {}


def register_kl(cls_p: type, cls_q: type) -> Callable[[_KlFunction], _KlFunction]:
    """Make the decorated function the divergence for two classes, and for their subclasses."""
    if not (issubclass(cls_p, Distribution) and issubclass(cls_q, Distribution)):
        raise TypeError(f"register_kl: {cls_p} and {cls_q} must derive from Distribution.")

    def register(rule: _KlFunction) -> _KlFunction:
        _kl_registry[cls_p, cls_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """Return the mean under ``p`` of ``log(p / q)``."""
    for pair in ((a, b) for a in type(p).__mro__ for b in type(q).__mro__):
        if pair in _kl_registry:
            result: Tensor = _kl_registry[pair](p, q)
            return result
    raise NotImplementedError(
        f"No divergence of {type(p).__name__} from {type(q).__name__} is registered."
    )
