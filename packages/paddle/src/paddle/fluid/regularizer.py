"""Weight decay."""

from __future__ import annotations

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


L1Decay = L1DecayRegularizer
L2Decay = L2DecayRegularizer
