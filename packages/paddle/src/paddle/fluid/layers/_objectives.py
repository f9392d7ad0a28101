"""Losses and scores for ranking and segmentation."""

from __future__ import annotations

from paddle.fluid._adapting import at_least_1d, layer
from sampan.core import Tensor, ops
from sampan.nn import functional as F

__all__ = ["bpr_loss", "dice_loss", "mean_iou", "npair_loss"]


@layer()
def bpr_loss(input: Tensor, label: Tensor, name: str | None = None) -> Tensor:
    """Return how far each row's other scores lie above its label's (Rendle and others, 2009)."""
    own = ops.take_along_axis(input, label, -1, broadcast=False)
    is_other = 1 - F.one_hot(label.squeeze(-1), input.shape[-1]).astype(input.dtype)
    total: Tensor = ops.sum(F.log_sigmoid(own - input) * is_other, -1, keepdim=True)
    return ops.scale(total, 1 / (1 - input.shape[-1]))


@layer()
def dice_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-5, name: str | None = None
) -> Tensor:
    """Return one minus the mean overlap of the probabilities ``input`` with the classes."""
    return at_least_1d(F.dice_loss(input, label, epsilon))


@layer()
def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """Return the N-pair loss of embeddings (Sohn, 2016)."""
    return at_least_1d(F.npair_loss(anchor, positive, labels, l2_reg))


@layer()
def mean_iou(input: Tensor, label: Tensor, num_classes: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the mean overlap of the classes that occur, and each one's misses and hits."""
    guesses, truths = (x.flatten().astype("int64") for x in (input, label))
    hits = (guesses == truths).astype("int32")

    def count(classes: Tensor, weights: Tensor) -> Tensor:
        return ops.index_add(ops.zeros([num_classes], "int32"), classes, 0, weights)

    correct, wrong = count(truths, hits), count(guesses, 1 - hits) + count(truths, 1 - hits)
    union = (correct + wrong).astype("float32")
    mean = (correct.astype("float32") / union.clip(1)).sum() / (union > 0).astype("float32").sum()
    return at_least_1d(mean), wrong, correct
