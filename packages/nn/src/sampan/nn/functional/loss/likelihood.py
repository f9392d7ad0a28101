"""Negative log-likelihoods under particular models, and losses for rare classes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from sampan.core import Tensor, ops
from sampan.core.arguments import as_count
from sampan.core.ops.assertions import checked
from sampan.core.ops.sizes import size_of
from sampan.nn.functional.activation import log_softmax, softplus
from sampan.nn.functional.embedding import one_hot
from sampan.nn.functional.linear import linear
from sampan.nn.functional.loss.classification import binary_cross_entropy_with_logits
from sampan.nn.functional.loss.reduction import reduce_losses, require_same_shape

__all__ = [
    "adaptive_log_softmax_with_loss",
    "dice_loss",
    "gaussian_nll_loss",
    "hsigmoid_loss",
    "poisson_nll_loss",
    "sigmoid_focal_loss",
]


def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-8,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the loss of counts, given rates or their logarithms. ``full`` adds Stirling's term."""
    require_same_shape("poisson_nll_loss", input, label)
    each = input.exp() - label * input if log_input else input - label * (input + epsilon).log()
    if full:
        n = label.clip(min=1)
        each = each + ops.where(label > 1, n * n.log() - n + (2 * math.pi * n).log() / 2, 0)
    return reduce_losses("poisson_nll_loss", each, reduction)


def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-6,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the loss under normal distributions, with a variance of at least ``epsilon``.

    As in Paddle, ``variance`` gets no gradient.
    """
    variance = checked(variance.detach(), ~(variance < 0), "gaussian_nll_loss: a variance is {}.")
    variance = variance.unsqueeze(-1) if variance.ndim < input.ndim else variance
    variance = variance.clip(min=epsilon)
    each = (variance.log() + (input - label).square() / variance + full * math.log(2 * math.pi)) / 2
    return reduce_losses("gaussian_nll_loss", each, reduction)


def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
) -> Tensor:
    """Return the logistic loss, scaled down for easy samples (Lin et al., 2017)."""
    each, probability = (
        binary_cross_entropy_with_logits(logit, label, None, "none"),
        ops.sigmoid(logit),
    )
    wrong = probability + label - 2 * probability * label
    each = each * wrong**gamma * (alpha * label + (1 - alpha) * (1 - label))
    return reduce_losses(
        "sigmoid_focal_loss", each if normalizer is None else each / normalizer, reduction
    )


def dice_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-5, name: str | None = None
) -> Tensor:
    """Return the mean of one less Dice's overlap between probabilities and the labels' classes."""
    truth = one_hot(label.squeeze(-1), size_of(input, -1)).astype(input.dtype).flatten(1)
    given = input.flatten(1)
    return (1 - 2 * (given * truth).sum(1) / ((given + truth).sum(1) + epsilon)).mean()


def hsigmoid_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the logistic losses summed along each label's path through a binary tree.

    The tree is complete, unless paths are given as nodes and turns. ``is_sparse`` is a hint.
    As in Paddle, a path adds ``log(2)`` for each step that it is short of the longest.
    """
    if path_table is None or path_code is None:
        num_classes = as_count("hsigmoid_loss", "num_classes", num_classes)
        ids = checked(label, (label >= 0) & (label < num_classes), "hsigmoid_loss: no class is {}.")
        leaves = ids.reshape([-1, 1]) + num_classes
        nodes = leaves // 2 ** ops.arange((num_classes - 1).bit_length())
        path_table, path_code = nodes // 2 - 1, nodes % 2
    steps = path_table.clip(min=0)
    scores = (weight[steps] * input.unsqueeze(1)).sum(2)
    scores = scores if bias is None else scores + bias.flatten()[steps]
    each = softplus(scores) - scores * path_code.astype(scores.dtype)
    return ops.where(path_table >= 0, each, math.log(2)).sum(1, keepdim=True)


def adaptive_log_probabilities(
    input: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    head_bias: Tensor | None,
) -> Tensor:
    """Return the log-probability of every class under `adaptive_log_softmax_with_loss`."""
    head = log_softmax(linear(input, head_weight, head_bias))
    common = head.shape[-1] - len(tail_weights)
    tails = (
        head[..., at : at + 1] + log_softmax(input @ projection @ classes)
        for at, (projection, classes) in zip(itertools.count(common), tail_weights)
    )
    return ops.concat([head[..., :common], *tails], -1)


def adaptive_log_softmax_with_loss(
    input: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    cutoffs: Sequence[int],
    head_bias: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return each label's log-probability and the loss, with rare classes in clusters.

    ``cutoffs`` has the end of the common classes and of each cluster (Grave et al., 2017).
    """
    sizes = [head_weight.shape[1] - len(tail_weights), *(pair[1].shape[1] for pair in tail_weights)]
    if list(itertools.accumulate(sizes))[: len(cutoffs)] != list(cutoffs):
        raise ValueError(
            f"adaptive_log_softmax_with_loss: the weights hold {sizes} classes, but cutoffs is "
            f"{list(cutoffs)}."
        )
    ids = checked(label, label >= 0, "adaptive_log_softmax_with_loss: no class is {}.")
    every = adaptive_log_probabilities(input, head_weight, tail_weights, head_bias)
    picked = ops.take_along_axis(every, ids.unsqueeze(-1), -1, False).squeeze(-1)
    return picked, -picked.mean()
