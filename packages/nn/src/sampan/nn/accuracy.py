"""Top-k accuracy and AUC, written in ops so that programs can hold them."""

from __future__ import annotations

from sampan.core import Tensor, no_grad, ops
from sampan.core.arguments import require_tensors
from sampan.core.dispatch.shape_inference import shapes_match
from sampan.core.ops.assertions import checked

__all__ = ["area_under_curve", "score_histograms", "slide_window", "top_k_hits"]


def top_k_hits(input: Tensor, label: Tensor, k: int = 1) -> Tensor:
    """Return, for each row of scores, whether its label is among the ``k`` highest."""
    require_tensors("accuracy", input=input, label=label)
    rows = input.shape[:-1]
    if not rows or not any(shapes_match(label.shape, shape) for shape in (rows, [*rows, 1])):
        raise ValueError(
            f"accuracy: input has shape {input.shape} and label has shape {label.shape}, but "
            "there must be one label for each row of scores."
        )
    column = label if label.ndim == input.ndim else label.unsqueeze(-1)
    with no_grad():
        return ops.any(ops.topk(input, k)[1] == column.astype("int64"), -1)


def score_histograms(input: Tensor, label: Tensor, num_thresholds: int) -> tuple[Tensor, Tensor]:
    """Count the positive rows, and the negative ones, by the probability in their last column."""
    require_tensors("auc", input=input, label=label)
    labels = label.flatten()
    if input.ndim != 2 or not shapes_match(labels.shape, input.shape[:1]):
        raise ValueError(
            f"auc: input has shape {input.shape} and label has shape {label.shape}, but there "
            "must be one label for each row of probabilities."
        )
    with no_grad():
        scores = input[:, -1]
        message = "auc: the score {} is not a probability."
        bins = (checked(scores, (scores >= 0) & (scores <= 1), message) * num_thresholds).astype(
            "int64"
        )
        empty = ops.zeros([num_thresholds + 1], "int64")
        positives = (labels != 0).astype("int64")
        return empty.index_add(bins, 0, positives), empty.index_add(bins, 0, 1 - positives)


def area_under_curve(positives: Tensor, negatives: Tensor, curve: str = "ROC") -> Tensor:
    """Return the area under the "ROC" or "PR" curve of two histograms, or 0 if there is none."""
    if curve not in ("ROC", "PR"):
        raise ValueError(f"auc: curve is {curve!r}, but must be 'ROC' or 'PR'.")
    hits, misses = (each.flip(0).astype("float64") for each in (positives, negatives))
    true_positives, false_positives = hits.cumsum(), misses.cumsum()
    if curve == "PR":
        return (
            hits * true_positives / (true_positives + false_positives).clip(min=1)
        ).sum() / true_positives[-1].clip(min=1)
    return (misses * (true_positives - hits / 2)).sum() / (
        true_positives[-1] * false_positives[-1]
    ).clip(min=1)


def slide_window(window: Tensor, counts: Tensor) -> Tensor:
    """Put ``counts`` in place of the oldest in a window.

    As in Paddle's checkpoints, that is a ring of histograms, their sum, and the number of batches.
    """
    bins = counts.shape[0]
    ring, batches = window[: -bins - 1].reshape([-1, bins]), window[-1:]
    ring = ops.scatter(ring, batches % ring.shape[0], counts.unsqueeze(0))
    return ops.concat([ring.flatten(), ring.sum(0), batches + 1])
