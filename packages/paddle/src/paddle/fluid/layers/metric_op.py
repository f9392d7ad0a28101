"""Metrics that a program computes."""

from __future__ import annotations

from paddle import static
from paddle.fluid._adapting import at_least_1d, builds, layer
from sampan.core import Tensor

__all__ = ["accuracy", "auc"]

auc = builds(static.auc)


@layer()
def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
) -> Tensor:
    """Return the share of rows whose ``label`` is among the ``k`` highest scores, in shape [1]."""
    return at_least_1d(static.accuracy(input, label, k, correct, total))
