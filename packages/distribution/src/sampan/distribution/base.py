"""What every distribution offers, and those that are built from another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, no_grad, ops, to_tensor
from sampan.core.dtypes import finfo
from sampan.core.ops.assertions import checked
from sampan.distribution.transforms import ChainTransform, Transform, sum_last

__all__ = ["Distribution", "ExponentialFamily", "Independent", "TransformedDistribution"]

Shape = Sequence[int]


def tensors(*given: Any) -> list[Tensor]:
    """Return parameters as floating-point tensors of one shape and dtype."""
    made = [x if isinstance(x, Tensor) else to_tensor(x) for x in given]
    own = [
        t.dtype
        for x, t in zip(given, made, strict=True)
        if hasattr(x, "dtype") and t.dtype.is_differentiable
    ]
    dtype = own[0] if own else ops.zeros([]).dtype
    typed = [
        x.astype(dtype) if x is y else to_tensor(y, dtype) for x, y in zip(made, given, strict=True)
    ]
    # Each on its own, so that a parameter which a result does not use gets no gradient from it.
    like = ops.broadcast_tensors([x.detach() for x in typed])[0]
    return [x.expand_as(like) for x in typed]


def positive(name: str, x: Tensor) -> Tensor:
    """Return ``x``, whose elements must be above 0."""
    return checked(x, x > 0, f"{name} is {{}}, but must be positive.")


def chance(name: str, x: Tensor) -> Tensor:
    """Return ``x``, whose elements must be in [0, 1]."""
    return checked(x, (x >= 0) & (x <= 1), f"{name} is {{}}, but must be in [0, 1].")


def times_log(x: Tensor, y: Tensor) -> Tensor:
    """Return ``x * log(y)``, which is 0 where both are."""
    return x * ops.where((x == 0) & (y == 0), 1, y).log()


def repeated(x: Tensor, shape: Shape) -> Tensor:
    """Return ``x`` with new leading axes of ``shape``."""
    return x + ops.zeros([*shape, *[1] * x.ndim], x.dtype)


def unit_noise(like: Tensor, shape: Shape) -> Tensor:
    """Draw uniformly from (0, 1), in ``shape`` and then that of ``like``."""
    return ops.rand_like(repeated(like.detach(), shape)).clip(min=finfo(like.dtype).eps / 2)


class Distribution:
    """The base of distributions. A sample has the shape asked for, the batch's, then an event's."""

    def __init__(self, batch_shape: Shape = (), event_shape: Shape = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)

    def _lacks(self, name: str) -> Tensor:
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
        return self._lacks("mean")

    @property
    def variance(self) -> Tensor:
        """The expected squared distance from the mean."""
        return self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        """The root of the variance."""
        return self.variance.sqrt()

    def rsample(self, shape: Shape = ()) -> Tensor:
        """Draw values through which gradients reach the parameters."""
        return self._lacks("rsample")

    def sample(self, shape: Shape = ()) -> Tensor:
        """Draw values. As in Paddle, some distributions let gradients through these too."""
        with no_grad():
            return self.rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density, or of the mass."""
        return self._lacks("log_prob")

    def prob(self, value: Tensor) -> Tensor:
        """Return the density, or the mass."""
        return self.log_prob(value).exp()

    probs: Any = prob

    def entropy(self) -> Tensor:
        """Return Shannon's entropy, in nats."""
        return self._lacks("entropy")

    def kl_divergence(self, other: Distribution) -> Tensor:
        """Return the Kullback-Leibler divergence from ``other``."""
        from sampan.distribution.kl import kl_divergence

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
        return sum_last(self._base.log_prob(value), self._rank)

    def entropy(self) -> Tensor:
        return sum_last(self._base.entropy(), self._rank)


class TransformedDistribution(Distribution):
    """The distribution of values of ``base`` that have passed through ``transforms``."""

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        self._base, self._chain = base, ChainTransform(transforms)
        shape = self._chain.forward_shape(base.batch_shape + base.event_shape)
        self._spare = len(base.event_shape) - self._chain._ranks[0]
        batch = len(shape) - self._chain._ranks[1] - max(self._spare, 0)
        super().__init__(shape[:batch], shape[batch:])

    def sample(self, shape: Shape = ()) -> Tensor:
        return self._chain.forward(self._base.sample(shape))

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self._chain.forward(self._base.rsample(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        x = self._chain.inverse(value)
        stretch = sum_last(self._chain.forward_log_det_jacobian(x), self._spare)
        return sum_last(self._base.log_prob(x), -self._spare) - stretch
