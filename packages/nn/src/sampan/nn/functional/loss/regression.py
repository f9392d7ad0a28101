"""Losses that compare an input with a label element by element.

``reduction`` is "mean", "sum", or "none" for the loss of each element.

As in Paddle, the cross-entropies and `kl_div` give their labels no gradient, so a teacher's output
needs no ``detach``. The losses of distances do give one.
"""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.arguments import as_number, require_choice, require_tensors
from sampan.core.ops.nn import loss
from sampan.nn.functional.activation import log_sigmoid, relu

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "kl_div",
    "l1_loss",
    "log_loss",
    "margin_ranking_loss",
    "mse_loss",
    "smooth_l1_loss",
    "square_error_cost",
]

REDUCTIONS = ("mean", "sum", "none")
KL_REDUCTIONS = (*REDUCTIONS, "batchmean")
DEFAULT_IGNORE_INDEX = -100


def reduce_losses(op: str, each: Tensor, reduction: str) -> Tensor:
    """Apply ``reduction`` to the losses ``each``."""
    require_choice(op, "reduction", reduction, REDUCTIONS)
    return each if reduction == "none" else each.mean() if reduction == "mean" else each.sum()


def _require_paired(op: str, input: Tensor, label: Tensor) -> None:
    require_tensors(op, input=input, label=label)
    loss.require_paired(input, label, f"{op}: ")


def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """Return ``(input - label) ** 2``."""
    return ops.square(ops.subtract(input, label))


def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the squared error. The two tensors broadcast together."""
    return reduce_losses("mse_loss", square_error_cost(input, label), reduction)


def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the absolute error. The two tensors broadcast together."""
    return reduce_losses("l1_loss", ops.abs(ops.subtract(input, label)), reduction)


def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return Huber's loss: half the squared error up to ``delta``, and linear beyond.

    ``is_huber=False`` divides it by ``delta``, so that the linear part has slope 1.
    """
    _require_paired("smooth_l1_loss", input, label)
    delta = as_number("smooth_l1_loss", "delta", delta)
    if not delta >= 0:
        raise ValueError(f"smooth_l1_loss: delta is {delta}, but must not be negative.")
    error = ops.abs(input - label)
    near = error.clip(max=delta)
    each = near * (error - 0.5 * near)
    if not is_huber:
        each = each / delta if delta else error
    return reduce_losses("smooth_l1_loss", each, reduction)


def binary_cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the cross-entropy of the probabilities ``input``, times ``weight``.

    Logarithms stop at -100, so that a certain and wrong prediction has a finite loss.
    """
    each = loss.binary_cross_entropy(input, label)
    each = each if weight is None else each * weight
    return reduce_losses("binary_cross_entropy", each, reduction)


def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the cross-entropy of ``sigmoid(logit)``, accurate for scores of any size.

    ``weight`` scales each loss, and ``pos_weight`` its term for the positive class. An element
    labelled -100 has no loss.
    """
    op = "binary_cross_entropy_with_logits"
    _require_paired(op, logit, label)
    label = label.detach().astype(logit.dtype)
    yes, no = log_sigmoid(logit), log_sigmoid(-logit)
    yes = yes if pos_weight is None else yes * pos_weight.detach()
    each = (label * no - no) - label * yes
    each = ops.where(label == DEFAULT_IGNORE_INDEX, 0.0, each)
    return reduce_losses(op, each if weight is None else each * weight, reduction)


def kl_div(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    log_target: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the terms ``label * (log(label) - input)`` of the Kullback-Leibler divergence.

    ``input`` holds log-probabilities, and with ``log_target`` so does ``label``. The extra
    reduction "batchmean" divides the sum by the size of the first axis.
    """
    _require_paired("kl_div", input, label)
    require_choice("kl_div", "reduction", reduction, KL_REDUCTIONS)
    label = label.detach()
    probability = ops.exp(label) if log_target else label
    # Masking the operands, as 0 times an infinite logarithm would be NaN in the gradient too.
    impossible = probability <= 0
    logarithm = label if log_target else ops.log(ops.where(impossible, 1.0, label))
    each = probability * ops.where(impossible, 0.0, logarithm - input)
    if reduction == "batchmean":
        return each.mean(0).sum()
    return reduce_losses("kl_div", each, reduction)


def log_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-4, name: str | None = None
) -> Tensor:
    """Return the cross-entropy of each probability, with ``epsilon`` added in the logarithms."""
    _require_paired("log_loss", input, label)
    label = label.detach()
    return (label - 1) * ops.log(1 - input + epsilon) - label * ops.log(input + epsilon)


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
