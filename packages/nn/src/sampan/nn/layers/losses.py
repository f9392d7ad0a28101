"""The losses as layers. The functions that they call describe the arguments."""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core import Tensor
from sampan.core.functional._checks import require_choice
from sampan.nn import functional as F
from sampan.nn._layer import Layer
from sampan.nn.functional.losses import DEFAULT_IGNORE_INDEX, KL_REDUCTIONS, REDUCTIONS

__all__ = [
    "BCELoss",
    "BCEWithLogitsLoss",
    "CrossEntropyLoss",
    "KLDivLoss",
    "L1Loss",
    "MSELoss",
    "NLLLoss",
    "SmoothL1Loss",
]


class _Loss(Layer):
    _reductions: Sequence[str] = REDUCTIONS

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        require_choice(type(self).__name__, "reduction", reduction, self._reductions)
        self.reduction, self.name = reduction, name


class CrossEntropyLoss(_Loss):
    """Computes `functional.cross_entropy`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = DEFAULT_IGNORE_INDEX,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__(reduction, name)
        self.weight, self.ignore_index, self.soft_label = weight, ignore_index, soft_label
        self.axis, self.use_softmax, self.label_smoothing = axis, use_softmax, label_smoothing

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the loss of the scores ``input``."""
        return F.cross_entropy(
            input,
            label,
            self.weight,
            self.ignore_index,
            self.reduction,
            self.soft_label,
            self.axis,
            self.use_softmax,
            self.label_smoothing,
        )


class NLLLoss(_Loss):
    """Computes `functional.nll_loss`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = DEFAULT_IGNORE_INDEX,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(reduction, name)
        self._weight, self._ignore_index = weight, ignore_index

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the loss of the log-probabilities ``input``."""
        return F.nll_loss(input, label, self._weight, self._ignore_index, self.reduction)


class MSELoss(_Loss):
    """Computes `functional.mse_loss`."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__(reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the squared error."""
        return F.mse_loss(input, label, self.reduction)


class L1Loss(_Loss):
    """Computes `functional.l1_loss`."""

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the absolute error."""
        return F.l1_loss(input, label, self.reduction)


class SmoothL1Loss(_Loss):
    """Computes `functional.smooth_l1_loss`."""

    def __init__(
        self,
        reduction: str = "mean",
        delta: float = 1.0,
        is_huber: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__(reduction, name)
        self.delta, self.is_huber = delta, is_huber

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return a loss that is quadratic in small errors and linear in large ones."""
        return F.smooth_l1_loss(input, label, self.reduction, self.delta, self.is_huber)


class BCELoss(_Loss):
    """Computes `functional.binary_cross_entropy`."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(reduction, name)
        self.weight = weight

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the loss of the probabilities ``input``."""
        return F.binary_cross_entropy(input, label, self.weight, self.reduction)


class BCEWithLogitsLoss(_Loss):
    """Computes `functional.binary_cross_entropy_with_logits`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(reduction, name)
        self.weight, self.pos_weight = weight, pos_weight

    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        """Return the loss of the scores ``logit``."""
        return F.binary_cross_entropy_with_logits(
            logit, label, self.weight, self.reduction, self.pos_weight
        )


class KLDivLoss(_Loss):
    """Computes `functional.kl_div`."""

    _reductions = KL_REDUCTIONS

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__(reduction)
        self.log_target = log_target

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the divergence of the log-probabilities ``input`` from ``label``."""
        return F.kl_div(input, label, self.reduction, self.log_target)
