"""L1 and L2 weight decay, which an optimizer adds to the gradients."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor
from sampan.optimizer import _checks

__all__ = ["L1Decay", "L2Decay", "WeightDecayRegularizer"]


class WeightDecayRegularizer:
    """A penalty on a parameter's values."""

    def __call__(self, param: Tensor, grad: Tensor | None = None, block: Any = None) -> Tensor:
        """Return the gradient of the penalty on ``param``, which is then added to ``grad``."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")

    def _penalty(self, param: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} gives a gradient, but not its penalty.")


class _ScaledPenalty(WeightDecayRegularizer):
    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = _checks.real(self, "coeff", coeff)

    @property
    def _regularization_coeff(self) -> float:
        """The coefficient, under the name that it had until Paddle 2.4."""
        return self._coeff

    def __str__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


class L1Decay(_ScaledPenalty):
    """The penalty ``coeff * sum(abs(param))``, which drives small weights to zero."""

    def __call__(self, param: Tensor, grad: Tensor | None = None, block: Any = None) -> Tensor:
        """Return ``coeff * sign(param)``."""
        return param.sign() * self._coeff

    def _penalty(self, param: Tensor) -> Tensor:
        return param.abs().sum() * self._coeff


class L2Decay(_ScaledPenalty):
    """The penalty ``coeff * sum(param ** 2) / 2``.

    Args:
        coeff: The strength. An optimizer adds ``coeff * param`` to each gradient.

    >>> w = paddle.to_tensor([4.0], stop_gradient=False)
    >>> sgd = paddle.optimizer.SGD(1.0, [w], weight_decay=paddle.regularizer.L2Decay(0.25))
    >>> (0 * w).backward()
    >>> sgd.step()
    >>> w.tolist()
    [3.0]
    """

    def __call__(self, param: Tensor, grad: Tensor | None = None, block: Any = None) -> Tensor:
        """Return ``coeff * param``."""
        return param * self._coeff

    def _penalty(self, param: Tensor) -> Tensor:
        return param.square().sum() * (self._coeff / 2)
