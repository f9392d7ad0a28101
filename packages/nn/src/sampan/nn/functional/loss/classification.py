"""Cross-entropies, negative log-likelihood and KL divergence.

As in Paddle, their labels get no gradient, so a teacher's output needs no ``detach``.
"""

from __future__ import annotations

import math

from sampan.core import Tensor, ops
from sampan.core.arguments import as_axis, as_count, as_number, require_choice, require_tensors
from sampan.core.dispatch.shape_inference import shapes_match
from sampan.core.ops.nn.softmax import log_softmax, softmax
from sampan.core.ops.shape import broadcast_like, reshape_like
from sampan.nn.functional.activation import log_sigmoid
from sampan.nn.functional.loss.reduction import KL_REDUCTIONS, reduce_losses, require_same_shape
from sampan.nn.ops import loss

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "kl_div",
    "label_smooth",
    "log_loss",
    "nll_loss",
    "softmax_with_cross_entropy",
]

DEFAULT_IGNORE_INDEX = -100
# Paddle's, which keeps the loss of an impossible class finite.
_LOG_OF_ZERO = -1e20
# The logarithm of what softmax leaves to a class with a finite mask.
_LOG_OF_MASKED = -64.0


def _class_axis(op: str, input: Tensor, label: Tensor, weight: Tensor | None, axis: int) -> int:
    """Validate what every loss here takes, and return ``axis`` counted from the front."""
    require_tensors(op, input=input, label=label)
    if input.ndim == 0:
        raise ValueError(f"{op}: input is 0-D, but needs an axis of classes.")
    axis = as_axis(op, axis, input.ndim)
    if weight is not None:
        require_tensors(op, weight=weight)
        if not shapes_match(weight._shape, [input._shape[axis]]):
            raise ValueError(
                f"{op}: weight has shape {weight.shape}, but needs one element for each class "
                f"along axis {axis} of the shape {input.shape}."
            )
    return axis


def _classes_last(x: Tensor, axis: int) -> Tensor:
    return x if axis == x.ndim - 1 else ops.moveaxis(x, axis, -1)


def _plain_label(op: str, input: Tensor, label: Tensor, axis: int) -> Tensor:
    """Return hard labels without the axis of size 1 that may stand for the classes."""
    plain = label if label.ndim < input.ndim else ops.squeeze(label, axis)
    wanted = input._shape[:axis] + input._shape[axis + 1 :]
    if plain._shape != wanted and not shapes_match(plain._shape, wanted):
        raise ValueError(
            f"{op}: input has shape {input.shape} and label has shape {label.shape}, but label "
            f"must have the shape of input with axis {axis} left out or of size 1."
        )
    return plain


def _label_weights(
    scores: Tensor, label: Tensor, weight: Tensor | None, ignore_index: int
) -> Tensor:
    """Return the weight of each label's class, and 0 for an ignored label."""
    weight = ops.ones([], scores.dtype) if weight is None else weight.astype(scores.dtype)
    return loss.pick_class(broadcast_like(weight, scores), label, ignore_index)


def _reduce_weighted(op: str, each: Tensor, weights: Tensor, reduction: str) -> Tensor:
    """Weigh and reduce losses. The mean divides by the total weight, and is 0 if that is."""
    weighted = each * reshape_like(weights, each)
    if reduction != "mean":
        return reduce_losses(op, weighted, reduction)
    # A ratio of means, since the sums overflow half precision.
    average = weights.mean()
    return weighted.mean() / (average + (average == 0))


def _finite_log(probabilities: Tensor) -> Tensor:
    is_zero = probabilities == 0
    return ops.where(is_zero, _LOG_OF_ZERO, ops.log(ops.where(is_zero, 1.0, probabilities)))


def _softmax_losses(x: Tensor, label: Tensor, axis: int, ignore_index: int, mean: bool) -> Tensor:
    if axis == x.ndim - 1:
        return loss.cross_entropy(x, label, ignore_index, mean)[0]
    return loss.cross_entropy_along(x, label, axis, ignore_index, mean)[0]


def _hard_losses(
    x: Tensor, label: Tensor, axis: int, ignore_index: int, use_softmax: bool
) -> Tensor:
    if use_softmax:
        return _softmax_losses(x, label, axis, ignore_index, False)
    scores = _classes_last(x, axis)
    # Shifting an ignored label's 0 up to 1 makes its logarithm 0.
    ignored = 1 - _label_weights(scores, label, None, ignore_index)
    return -_finite_log(loss.pick_class(scores, label, ignore_index) + ignored)


def _log_probabilities(scores: Tensor, use_softmax: bool) -> Tensor:
    """Return finite logarithms, since a soft label gives some weight even to a masked class."""
    if not use_softmax:
        return _finite_log(scores)
    logarithms = log_softmax(scores, scores.ndim - 1)
    return ops.where(logarithms == -math.inf, _LOG_OF_MASKED, logarithms)


def _soft_losses(scores: Tensor, target: Tensor, use_softmax: bool) -> Tensor:
    return -(target.detach() * _log_probabilities(scores, use_softmax)).sum(-1)


def _uniform_losses(scores: Tensor, use_softmax: bool) -> Tensor:
    """Return the losses against a uniform distribution, which smoothing blends in."""
    return -_log_probabilities(scores, use_softmax).mean(-1)


def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = DEFAULT_IGNORE_INDEX,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Return the cross-entropy between ``softmax(input, axis)`` and ``label``.

    Args:
        input: The scores.
        label: Class numbers, with ``axis`` left out or of size 1.
        weight: A factor on each class's losses. A distribution gets the expected weight.
        ignore_index: A label that does not count.
        reduction: "mean", which divides by the total weight, "sum" or "none". That gives the shape
            of a hard label, and keeps ``axis`` as size 1 for soft or smoothed ones.
        soft_label: Whether ``label`` holds probabilities, shaped like ``input``. As in Paddle, they
            get no gradient, except through ``weight``.
        axis: The axis of the classes.
        use_softmax: False takes ``input`` to be probabilities already.
        label_smoothing: The share of the probability to move to a uniform distribution.

    >>> scores, labels = paddle.zeros([3, 2]), paddle.to_tensor([0, 1, 1])
    >>> round(paddle.nn.functional.cross_entropy(scores, labels).item(), 3)
    0.693
    """
    op = "cross_entropy"
    axis = _class_axis(op, input, label, weight, axis)
    ignore_index = as_count(op, "ignore_index", ignore_index)
    if (
        reduction == "mean"
        and use_softmax
        and weight is None
        and not soft_label
        and not label_smoothing
    ):
        plain = _plain_label(op, input, label, axis)
        return _softmax_losses(input, plain, axis, ignore_index, True)

    scores = _classes_last(input, axis)
    smoothing = as_number(op, "label_smoothing", label_smoothing)
    if not 0 <= smoothing <= 1:
        raise ValueError(f"{op}: label_smoothing is {smoothing}, but must be in [0, 1].")
    if smoothing and label.dtype.is_floating_point and shapes_match(label._shape, input._shape):
        soft_label = True  # As in Paddle, where smoothing takes one-hot labels too.
    if soft_label:
        loss.require_paired(input, label, f"{op}: with soft labels, ")
        if ignore_index != DEFAULT_IGNORE_INDEX:
            raise ValueError(f"{op}: ignore_index is {ignore_index}, but the labels are soft.")
        target = _classes_last(label, axis).astype(input.dtype)
        each = _soft_losses(scores, target, use_softmax)
        weights = ops.ones_like(each) if weight is None else (target * weight).sum(-1)
    else:
        plain = _plain_label(op, input, label, axis)
        each = _hard_losses(input, plain, axis, ignore_index, use_softmax)
        weights = _label_weights(scores, plain, weight, ignore_index)
    if smoothing:
        each = (1 - smoothing) * each + smoothing * _uniform_losses(scores, use_softmax)
        if weight is not None:
            kept = 1 if soft_label else _label_weights(scores, plain, None, ignore_index)
            weights = (1 - smoothing) * weights + smoothing * weight.mean() * kept
    each = each.unsqueeze(axis) if soft_label or smoothing else reshape_like(each, label)
    return _reduce_weighted(op, each, weights.astype(input.dtype), reduction)


def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = DEFAULT_IGNORE_INDEX,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return each `cross_entropy` with ``axis`` kept as size 1, and the softmax too if asked.

    ``numeric_stable_mode`` is a hint: the computation is always the stable one.
    """
    axis = _class_axis("softmax_with_cross_entropy", logits, label, None, axis)
    each = cross_entropy(logits, label, None, ignore_index, "none", soft_label, axis)
    each = each if each.ndim == logits.ndim else each.unsqueeze(axis)
    return (each, softmax(logits, axis)) if return_softmax else each


def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = DEFAULT_IGNORE_INDEX,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return minus the log-probability of each label, from ``input`` of shape ``[N, C, ...]``.

    The other arguments work as in `cross_entropy`, but ``weight`` gets no gradient.
    """
    op = "nll_loss"
    axis = _class_axis(op, input, label, weight, 1)
    ignore_index = as_count(op, "ignore_index", ignore_index)
    scores, plain = _classes_last(input, axis), _plain_label(op, input, label, axis)
    each = -loss.pick_class(scores, plain, ignore_index)
    weight = None if weight is None else weight.detach()
    weights = _label_weights(scores, plain, weight, ignore_index)
    return _reduce_weighted(op, each, weights, reduction)


def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """Move the share ``epsilon`` of each distribution to ``prior_dist``, or to a uniform one."""
    require_tensors("label_smooth", label=label)
    if not 0 <= epsilon <= 1:
        raise ValueError(f"label_smooth: epsilon is {epsilon}, but must be in [0, 1].")
    if prior_dist is None:
        prior_dist = 1 / ops.shape(label)[-1].astype(label.dtype)
    return label * (1 - epsilon) + prior_dist.detach() * epsilon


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
    labeled -100 has no loss.
    """
    op = "binary_cross_entropy_with_logits"
    require_same_shape(op, logit, label)
    label = label.detach().astype(logit.dtype)
    if pos_weight is None:
        each = loss.sigmoid_cross_entropy(logit, label)
    else:
        yes, no = log_sigmoid(logit) * pos_weight.detach(), log_sigmoid(-logit)
        each = ops.where(label == DEFAULT_IGNORE_INDEX, 0.0, (label * no - no) - label * yes)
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
    require_same_shape("kl_div", input, label)
    require_choice("kl_div", "reduction", reduction, KL_REDUCTIONS)
    label = label.detach()
    probability = ops.exp(label) if log_target else label
    # Masking the operands, as 0 times an infinite logarithm would be NaN in the gradient too.
    impossible = probability <= 0
    input = ops.where(input == -math.inf, _LOG_OF_MASKED, input)
    logarithm = label if log_target else ops.log(ops.where(impossible, 1.0, label))
    each = probability * ops.where(impossible, 0.0, logarithm - input)
    if reduction == "batchmean":
        return each.mean(0).sum()
    return reduce_losses("kl_div", each, reduction)


def log_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-4, name: str | None = None
) -> Tensor:
    """Return the cross-entropy of each probability, with ``epsilon`` added in the logarithms."""
    require_same_shape("log_loss", input, label)
    label = label.detach()
    return (label - 1) * ops.log(1 - input + epsilon) - label * ops.log(input + epsilon)
