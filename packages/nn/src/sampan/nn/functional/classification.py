"""Losses that compare the scores of several classes with the right class."""

from __future__ import annotations

from sampan.core import DType, Tensor, ops
from sampan.core.arguments import as_axis, as_int, as_number
from sampan.core.inference import shapes_match
from sampan.core.ops import losses
from sampan.core.ops.broadcasting import broadcast_like
from sampan.core.ops.softmax import log_softmax, softmax
from sampan.core.ops.views import reshape_like
from sampan.core.promotion import promote_types
from sampan.nn.functional._checks import require_tensors
from sampan.nn.functional.losses import DEFAULT_IGNORE_INDEX, reduce_losses

__all__ = ["cross_entropy", "nll_loss", "softmax_with_cross_entropy"]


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
    return losses.pick_class(broadcast_like(weight, scores), label, ignore_index)


def _reduce_weighted(op: str, each: Tensor, weights: Tensor | None, reduction: str) -> Tensor:
    """Weigh and reduce losses. The mean divides by the total weight, and is 0 if that is."""
    if weights is None:
        return reduce_losses(op, each, reduction)
    weighted = each * reshape_like(weights, each)
    if reduction != "mean":
        return reduce_losses(op, weighted, reduction)
    # A ratio of means, since the sums overflow half precision.
    average = weights.mean()
    return weighted.mean() / (average + (average == 0))


def _soft_losses(logarithms: Tensor, target: Tensor) -> Tensor:
    # A class that is masked out with -inf, and has no probability, must not add NaN.
    masked = (target == 0) & (logarithms == float("-inf"))
    return -(target * ops.where(masked, 0.0, logarithms)).sum(-1)


def _from_distribution(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    is_soft: bool,
    axis: int,
    use_softmax: bool,
    smoothing: float,
) -> tuple[Tensor, Tensor | None]:
    """Return the losses and their weights, for labels that are soft or become so by smoothing."""
    scores, kept = _classes_last(input, axis), None
    scores = scores.astype(promote_types(scores.dtype, DType.FLOAT32))
    if is_soft:
        losses.require_paired(input, label, "cross_entropy: with soft labels, ")
        if ignore_index != DEFAULT_IGNORE_INDEX:
            raise ValueError(
                f"cross_entropy: ignore_index is {ignore_index}, but soft labels have no index."
            )
        target = _classes_last(label, axis).astype(scores.dtype)
    else:
        label = _plain_label("cross_entropy", input, label, axis)
        kept = _label_weights(scores, label, None, ignore_index)
        target = losses.place_class(kept, label, scores, ignore_index)
    if smoothing:
        ones = ops.ones_like(target)
        target = (1 - smoothing) * target + smoothing / ones.sum(-1, keepdim=True)
        target = target if kept is None else target * kept.unsqueeze(-1)
    if use_softmax:
        logarithms = log_softmax(scores, scores.ndim - 1)
    else:
        logarithms = ops.log(ops.where((target == 0) & (scores == 0), 1.0, scores))
    weights = kept if weight is None else (target * weight.astype(scores.dtype)).sum(-1)
    return _soft_losses(logarithms, target).unsqueeze(axis), weights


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

    ``label`` holds class numbers, with ``axis`` left out or of size 1, and positions labelled
    ``ignore_index`` do not count. With ``soft_label`` it holds probabilities, shaped like
    ``input``. ``label_smoothing`` moves that share of the probability to a uniform distribution.
    ``use_softmax=False`` takes ``input`` to be probabilities already.

    Each loss is multiplied by the ``weight`` of its class, or for a distribution by the expected
    weight, and "mean" divides by the total of these. "none" gives the shape of a hard label, and
    keeps ``axis`` as size 1 for soft or smoothed ones.
    """
    op = "cross_entropy"
    axis = _class_axis(op, input, label, weight, axis)
    ignore_index = as_int(op, "ignore_index", ignore_index)
    if soft_label or label_smoothing:
        smoothing = as_number(op, "label_smoothing", label_smoothing)
        if not 0 <= smoothing <= 1:
            raise ValueError(f"{op}: label_smoothing is {smoothing}, but must be in [0, 1].")
        is_soft = soft_label or (
            label.dtype.is_floating_point and shapes_match(label._shape, input._shape)
        )
        each, weights = _from_distribution(
            input, label, weight, ignore_index, is_soft, axis, use_softmax, smoothing
        )
        return _reduce_weighted(op, each, weights, reduction).astype(input.dtype)

    scores, plain = _classes_last(input, axis), _plain_label(op, input, label, axis)
    if use_softmax and weight is None and reduction == "mean":
        return losses.cross_entropy(scores, plain, ignore_index, True)[0]
    if use_softmax:
        each = losses.cross_entropy(scores, plain, ignore_index, False)[0]
    else:
        # Shifting an ignored label's 0 up to 1 keeps its logarithm finite.
        ignored = 1 - _label_weights(scores, plain, None, ignore_index)
        each = -ops.log(losses.pick_class(scores, plain, ignore_index) + ignored)
    is_weighted = weight is not None or reduction == "mean"
    weights = _label_weights(scores, plain, weight, ignore_index) if is_weighted else None
    return _reduce_weighted(op, reshape_like(each, label), weights, reduction)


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

    The other arguments work as in `cross_entropy`.
    """
    op = "nll_loss"
    axis = _class_axis(op, input, label, weight, 1)
    ignore_index = as_int(op, "ignore_index", ignore_index)
    scores, plain = _classes_last(input, axis), _plain_label(op, input, label, axis)
    each = -losses.pick_class(scores, plain, ignore_index)
    return _reduce_weighted(
        op, each, _label_weights(scores, plain, weight, ignore_index), reduction
    )
