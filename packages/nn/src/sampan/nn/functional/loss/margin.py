"""Margin, hinge and metric-learning losses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.arguments import require_choice, require_rank, require_tensors
from sampan.core.ops.assertions import checked
from sampan.core.ops.sizes import positions, size_of
from sampan.nn.functional.activation import log_sigmoid, relu, softmax
from sampan.nn.functional.distance import cosine_similarity, pairwise_distance
from sampan.nn.functional.loss.classification import (
    cross_entropy,
)
from sampan.nn.functional.loss.reduction import reduce_losses, require_same_shape

__all__ = [
    "cosine_embedding_loss",
    "hinge_embedding_loss",
    "margin_cross_entropy",
    "margin_ranking_loss",
    "multi_label_margin_loss",
    "multi_label_soft_margin_loss",
    "multi_margin_loss",
    "npair_loss",
    "soft_margin_loss",
    "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]


def _by_sign(label: Tensor, similar: Tensor, dissimilar: Tensor) -> Tensor:
    return ops.where(label == 1, similar, ops.where(label == -1, dissimilar, 0))


def _is_class(op: str, scores: Tensor, label: Tensor) -> Tensor:
    require_rank(op, scores, [2])
    ids, count = label.reshape([-1, 1]), size_of(scores, 1)
    limit = count if isinstance(count, int) else "classes"
    ids = checked(ids, (ids >= 0) & (ids < count), f"{op}: the label {{}} is not in [0, {limit}).")
    return ids == positions(scores, 1)


def hinge_embedding_loss(
    input: Tensor,
    label: Tensor,
    margin: float = 1.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the distance ``input`` where ``label`` is 1, and its shortfall where that is -1."""
    each = _by_sign(label, input, relu(margin - input))
    return reduce_losses("hinge_embedding_loss", each, reduction)


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    label: Tensor,
    margin: float = 0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return ``1 - cosine`` where ``label`` is 1, and the cosine's excess where that is -1."""
    require_rank("cosine_embedding_loss", input1, [1, 2])
    cosine = cosine_similarity(input1, input2, -1)
    each = _by_sign(label, 1 - cosine, relu(cosine - margin))
    return reduce_losses("cosine_embedding_loss", each, reduction)


def soft_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return ``log(1 + exp(-label * input))``, for labels of 1 and -1."""
    require_same_shape("soft_margin_loss", input, label := label.astype(input.dtype))
    return reduce_losses("soft_margin_loss", -log_sigmoid(input * label), reduction)


def multi_label_soft_margin_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the mean over the classes of the logistic loss, for labels of 0 and 1."""
    require_same_shape("multi_label_soft_margin_loss", input, label := label.astype(input.dtype))
    each = -(label * log_sigmoid(input) + (1 - label) * log_sigmoid(-input))
    each = each if weight is None else each * weight
    return reduce_losses("multi_label_soft_margin_loss", each.mean(-1), reduction)


def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the mean over the classes of how far a wrong one comes within ``margin``."""
    is_right = _is_class("multi_margin_loss", input, label)
    right = ops.where(is_right, input, 0).sum(1, keepdim=True)
    each = ops.where(is_right, 0, relu(margin - right + input) ** p).mean(1)
    each = each if weight is None else each * weight[label.flatten()]
    return reduce_losses("multi_margin_loss", each, reduction)


def multi_label_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Like `multi_margin_loss`, where each row of ``label`` lists classes up to its first -1."""
    require_rank("multi_label_margin_loss", input, [2])
    is_listed = (label < 0).astype("int64").cumsum(1) == 0
    rights = ops.take_along_axis(input, label.clip(min=0), 1)
    is_right = (
        is_listed.unsqueeze(1) & (label.unsqueeze(1) == positions(input, 1).unsqueeze(2))
    ).any(2)
    counts = is_listed.unsqueeze(2) & ~is_right.unsqueeze(1)
    gaps = ops.where(counts, relu(1 - rights.unsqueeze(2) + input.unsqueeze(1)), 0)
    return reduce_losses("multi_label_margin_loss", gaps.sum(1).mean(1), reduction)


def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return by how much ``positive`` fails to be nearer than ``negative`` by ``margin``.

    With ``swap``, the distance from ``positive`` to ``negative`` counts if it is the shorter.
    """
    if margin < 0:
        raise ValueError(f"triplet_margin_loss: margin is {margin}, but must be at least 0.")
    distance = distance_function or pairwise_distance
    far = distance(input, negative)
    far = ops.minimum(far, distance(positive, negative)) if swap else far
    each = relu(distance(input, positive) - far + margin)
    return reduce_losses("triplet_margin_loss", each, reduction)


def triplet_margin_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Do `triplet_margin_with_distance_loss` with `pairwise_distance`."""

    def distance(x: Tensor, y: Tensor) -> Tensor:
        return pairwise_distance(x, y, p, epsilon)

    return triplet_margin_with_distance_loss(
        input, positive, negative, distance, margin, swap, reduction
    )


def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """Return the cross-entropy of finding each anchor's positives by product (Sohn, 2016)."""
    is_same = (labels.reshape([-1, 1]) == labels.reshape([1, -1])).astype(anchor.dtype)
    shares = is_same / is_same.sum(1, keepdim=True)
    sizes = anchor.square().sum(1).mean() + positive.square().sum(1).mean()
    return cross_entropy(anchor @ positive.t(), shares, soft_label=True) + sizes * (l2_reg / 4)


def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: Any = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Any:
    """Return the cross-entropy of cosines, the right one being ``cos(m1 * angle + m2) - m3``."""
    if getattr(group, "nranks", 1) > 1:
        raise NotImplementedError("margin_cross_entropy: a group of several ranks is not offered.")
    require_choice(
        "margin_cross_entropy", "reduction", reduction or "none", ("mean", "sum", "none")
    )
    is_right = _is_class("margin_cross_entropy", logits, label)
    with_margin = ops.cos(ops.acos(ops.where(is_right, logits, 0)) * margin1 + margin2) - margin3
    scores = ops.where(is_right, with_margin, logits) * scale
    loss = cross_entropy(scores, label.reshape([-1, 1]), reduction=reduction or "none")
    return (loss, softmax(scores)) if return_softmax else loss


def margin_ranking_loss(
    input: Tensor,
    other: Tensor,
    label: Tensor,
    margin: float = 0.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return ``max(0, margin - label * (input - other))``, for labels of 1 and -1."""
    require_tensors("margin_ranking_loss", input=input, other=other, label=label)
    return reduce_losses("margin_ranking_loss", relu(label * (other - input) + margin), reduction)
