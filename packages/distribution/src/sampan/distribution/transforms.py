"""Transforms of random variables, and the distributions that they give."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import broadcast_shapes
from sampan.core.ops.nn.softmax import softmax
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.sizes import size_of
from sampan.distribution.base import Distribution
from sampan.distribution.utils import Shape, sum_rightmost
from sampan.nn.functional.activation import log_sigmoid

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "ChainTransform",
    "ExpTransform",
    "IndependentTransform",
    "PowerTransform",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "StackTransform",
    "StickBreakingTransform",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
]


class Transform:
    """The base of transforms. Subclasses define the methods with an underscore."""

    # How many axes an event has before and after.
    _event_ranks = (0, 0)

    def __call__(self, input: Any) -> Any:
        """Apply this to a tensor or a distribution, or before another transform."""
        if isinstance(input, Distribution):
            return TransformedDistribution(input, [self])
        return (
            ChainTransform([self, input]) if isinstance(input, Transform) else self.forward(input)
        )

    def forward(self, x: Tensor) -> Tensor:
        """Return the image of ``x``."""
        return self._forward(x)

    def inverse(self, y: Tensor) -> Any:
        """Return what has the image ``y``."""
        return self._inverse(y)

    def forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        """Return the logarithm of the factor by which volumes grow at ``x``."""
        if type(self)._forward_log_det_jacobian is Transform._forward_log_det_jacobian and hasattr(
            self, "_inverse_log_det_jacobian"
        ):
            return ops.neg(self._inverse_log_det_jacobian(self.forward(x)))
        return self._forward_log_det_jacobian(x)

    def inverse_log_det_jacobian(self, y: Tensor) -> Any:
        """Return the same for `inverse`."""
        return -self.forward_log_det_jacobian(self.inverse(y))

    def forward_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """Return the shape of the image of a tensor of ``shape``."""
        return tuple(self._forward_shape(tuple(shape)))

    def inverse_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """Return the same for `inverse`."""
        return tuple(self._inverse_shape(tuple(shape)))

    def _forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} defines no _forward.")

    def _inverse(self, y: Tensor) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no _inverse.")

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no Jacobian determinant.")

    def _forward_shape(self, shape: tuple[int, ...]) -> Sequence[int]:
        held = [value.shape for value in vars(self).values() if isinstance(value, Tensor)]
        return broadcast_shapes(shape, *held)

    _inverse_shape = _forward_shape


class AbsTransform(Transform):
    """``abs(x)``, whose inverse is a pair."""

    def _forward(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Any:
        return -y, y

    def inverse_log_det_jacobian(self, y: Tensor) -> Any:
        return ops.zeros([], y.dtype), ops.zeros([], y.dtype)


class AffineTransform(Transform):
    """``loc + scale * x``."""

    def __init__(self, loc: Tensor, scale: Tensor) -> None:
        self.loc, self.scale = loc, scale

    def _forward(self, x: Tensor) -> Tensor:
        return x * self.scale + self.loc

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self.scale.abs().log()


class ExpTransform(Transform):
    """``exp(x)``."""

    def _forward(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return x


class PowerTransform(Transform):
    """``x ** power``."""

    def __init__(self, power: Tensor) -> None:
        self.power = power

    def _forward(self, x: Tensor) -> Tensor:
        return x**self.power

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self.power)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return (self.power * x ** (self.power - 1)).abs().log()


class SigmoidTransform(Transform):
    """``sigmoid(x)``."""

    def _forward(self, x: Tensor) -> Tensor:
        return ops.sigmoid(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log() - (-y).log1p()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return log_sigmoid(x) + log_sigmoid(-x)


class TanhTransform(Transform):
    """``tanh(x)``."""

    def _forward(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return math.log(4) + log_sigmoid(2 * x) + log_sigmoid(-2 * x)


class SoftmaxTransform(Transform):
    """``softmax(x)``, which is not one to one."""

    _event_ranks = (1, 1)

    def _forward(self, x: Tensor) -> Tensor:
        return softmax(x, x.ndim - 1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class StickBreakingTransform(Transform):
    """Maps a vector to probabilities, one longer. Each element takes a share of what is left."""

    _event_ranks = (1, 1)

    def _logits(self, x: Tensor) -> Tensor:
        return x - ops.arange(size_of(x, -1), 0, -1).astype(x.dtype).log()

    def _log_probs(self, x: Tensor) -> Tensor:
        z, others = self._logits(x), [(0, 0)] * (x.ndim - 1)
        left = pad_axes(log_sigmoid(-z).cumsum(-1), (*others, (1, 0)))
        return pad_axes(log_sigmoid(z), (*others, (0, 1))) + left

    def _forward(self, x: Tensor) -> Tensor:
        return self._log_probs(x).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        logits = y[..., :-1].log() - y[..., 1:].flip(-1).cumsum(-1).flip(-1).log()
        return -self._logits(-logits)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._log_probs(x).sum(-1)

    def _forward_shape(self, shape: tuple[int, ...]) -> Sequence[int]:
        return *shape[:-1], shape[-1] + 1

    def _inverse_shape(self, shape: tuple[int, ...]) -> Sequence[int]:
        return *shape[:-1], shape[-1] - 1


class ReshapeTransform(Transform):
    """Changes the shape of an event."""

    def __init__(self, in_event_shape: Sequence[int], out_event_shape: Sequence[int]) -> None:
        if math.prod(in_event_shape) != math.prod(out_event_shape):
            raise ValueError(
                f"ReshapeTransform: {in_event_shape} and {out_event_shape} differ in size."
            )
        self.in_event_shape, self.out_event_shape = tuple(in_event_shape), tuple(out_event_shape)
        self._event_ranks = len(in_event_shape), len(out_event_shape)

    def _forward(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return sum_rightmost(ops.zeros_like(x), self._event_ranks[0])

    def _forward_shape(self, shape: tuple[int, ...]) -> Sequence[int]:
        return shape[: len(shape) - self._event_ranks[0]] + self.out_event_shape

    def _inverse_shape(self, shape: tuple[int, ...]) -> Sequence[int]:
        return shape[: len(shape) - self._event_ranks[1]] + self.in_event_shape


class ChainTransform(Transform):
    """Applies ``transforms`` in turn."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms, needed, growth = transforms, 0, 0
        for each in transforms:
            needed = max(needed, each._event_ranks[0] - growth)
            growth += each._event_ranks[1] - each._event_ranks[0]
        self._event_ranks = needed, needed + growth

    def _forward(self, x: Tensor) -> Tensor:
        return functools.reduce(lambda x, each: each.forward(x), self.transforms, x)

    def _inverse(self, y: Tensor) -> Any:
        return functools.reduce(lambda y, each: each.inverse(y), self.transforms[::-1], y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        total, rank = ops.zeros([], x.dtype), self._event_ranks[0]
        for each in self.transforms:
            # A transform may give one number for all the elements that it stretches alike.
            log_det = each.forward_log_det_jacobian(x) + sum_rightmost(
                ops.zeros_like(x), each._event_ranks[0]
            )
            total = total + sum_rightmost(log_det, rank - each._event_ranks[0])
            x, rank = each.forward(x), rank + each._event_ranks[1] - each._event_ranks[0]
        return total

    def _forward_shape(self, shape: tuple[int, ...]) -> Sequence[int]:
        return functools.reduce(lambda s, each: each.forward_shape(s), self.transforms, shape)

    def _inverse_shape(self, shape: tuple[int, ...]) -> Sequence[int]:
        return functools.reduce(lambda s, each: each.inverse_shape(s), self.transforms[::-1], shape)


class IndependentTransform(ChainTransform):
    """Counts ``reinterpreted_batch_rank`` more axes as part of an event of ``base``."""

    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        if reinterpreted_batch_rank < 1:
            raise ValueError(
                f"IndependentTransform: the rank {reinterpreted_batch_rank} is below 1."
            )
        super().__init__([base])
        self._event_ranks = (
            base._event_ranks[0] + reinterpreted_batch_rank,
            base._event_ranks[1] + reinterpreted_batch_rank,
        )


class StackTransform(Transform):
    """Applies one of ``transforms`` to each slice along ``axis``."""

    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        self.transforms, self.axis = transforms, axis

    def _each(self, name: str, x: Tensor) -> Tensor:
        pairs = zip(self.transforms, x.unbind(self.axis), strict=True)
        return ops.stack(
            [getattr(each, name)(part).expand_as(part) for each, part in pairs], self.axis
        )

    def _forward(self, x: Tensor) -> Tensor:
        return self._each("forward", x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._each("inverse", y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._each("forward_log_det_jacobian", x)


class TransformedDistribution(Distribution):
    """The distribution of values of ``base`` that have passed through ``transforms``."""

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        self._base, self._chain = base, ChainTransform(transforms)
        shape = self._chain.forward_shape(base.batch_shape + base.event_shape)
        self._extra_event_rank = len(base.event_shape) - self._chain._event_ranks[0]
        batch = len(shape) - self._chain._event_ranks[1] - max(self._extra_event_rank, 0)
        super().__init__(shape[:batch], shape[batch:])

    def sample(self, shape: Shape = ()) -> Tensor:
        return self._chain.forward(self._base.sample(shape))

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self._chain.forward(self._base.rsample(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        x = self._chain.inverse(value)
        log_det = sum_rightmost(self._chain.forward_log_det_jacobian(x), self._extra_event_rank)
        return sum_rightmost(self._base.log_prob(x), -self._extra_event_rank) - log_det
