"""Losses, which when reduced have the shape [1]."""

from __future__ import annotations

from paddle.fluid._adapting import at_least_1d
from paddle.fluid.dygraph.layers import Layer
from sampan.core import Tensor
from sampan.nn import functional as F

__all__ = ["BCELoss", "L1Loss", "MSELoss", "NLLLoss"]


class _Loss(Layer):
    weight: Tensor | None

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction


class MSELoss(_Loss):
    """The squared error."""

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the loss."""
        return at_least_1d(F.mse_loss(input, label, self.reduction))


class L1Loss(_Loss):
    """The absolute error."""

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the loss."""
        return at_least_1d(F.l1_loss(input, label, self.reduction))


class BCELoss(_Loss):
    """The cross-entropy of each probability."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        vars(self)["weight"] = weight  # Not part of the state dict.

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the loss."""
        return at_least_1d(F.binary_cross_entropy(input, label, self.weight, self.reduction))


class NLLLoss(_Loss):
    """The negative of each label's log-probability."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", ignore_index: int = -100
    ) -> None:
        super().__init__(reduction)
        vars(self)["weight"], self.ignore_index = weight, ignore_index

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the loss."""
        return at_least_1d(F.nll_loss(input, label, self.weight, self.ignore_index, self.reduction))
