"""Scores that add up over batches."""

from __future__ import annotations

from paddle import _lazy
from paddle.static import _variables
from sampan.core import Tensor
from sampan.trainer.metrics import Accuracy, Auc, Metric, Precision, Recall

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall", "accuracy"]


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the share of rows of ``input`` whose ``label`` is among the ``k`` highest scores."""
    return _variables.accuracy(input, label, k, correct, total)


__getattr__, __dir__ = _lazy.attach(__name__)
