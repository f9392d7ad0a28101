"""Weight decay."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sampan.core import Tensor
from sampan.optimizer import regularizer as _modern
from sampan.optimizer.regularizer import WeightDecayRegularizer

__all__ = [
    "L1Decay",
    "L1DecayRegularizer",
    "L2Decay",
    "L2DecayRegularizer",
    "WeightDecayRegularizer",
]


class L1DecayRegularizer(_modern.L1Decay):
    """The penalty ``regularization_coeff * sum(abs(param))``."""

    def __init__(self, regularization_coeff: float = 0.0) -> None:
        super().__init__(regularization_coeff)


class L2DecayRegularizer(_modern.L2Decay):
    """The penalty ``regularization_coeff * sum(param ** 2) / 2``."""

    def __init__(self, regularization_coeff: float = 0.0) -> None:
        super().__init__(regularization_coeff)


def append_regularization_ops(
    parameters_and_grads: Iterable[tuple[Tensor, Any]],
    regularization: WeightDecayRegularizer | None = None,
) -> list[tuple[Tensor, Any]]:
    """Add to each gradient that of its parameter's own penalty, or else of ``regularization``."""
    pairs = []
    for param, grad in parameters_and_grads:
        penalty = getattr(param, "regularizer", None) or regularization
        pairs.append(
            (param, grad if grad is None or penalty is None else grad + penalty(param, grad))
        )
    return pairs


L1Decay = L1DecayRegularizer
L2Decay = L2DecayRegularizer
