"""Losses. Most give one for each sample or element, to be averaged by `mean`."""

from __future__ import annotations

from paddle import _lazy
from paddle.fluid._adapting import Helper, at_least_1d, builds, layer, operator
from paddle.fluid.layers._arithmetic import elementwise_sub, reduce_mean
from paddle.fluid.layers._sampled_losses import hsigmoid, nce, sampled_softmax_with_cross_entropy
from paddle.fluid.layers.ops import square
from sampan.core import Tensor, no_grad, ops
from sampan.core.ops.copy import overwrite
from sampan.inference.lod import offsets_of, with_lod
from sampan.nn import functional as F
from sampan.nn.functional import sequence
from sampan.nn.functional.loss.classification import DEFAULT_IGNORE_INDEX
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "center_loss",
    "cross_entropy",
    "hsigmoid",
    "huber_loss",
    "kldiv_loss",
    "log_loss",
    "margin_rank_loss",
    "mse_loss",
    "nce",
    "rank_loss",
    "sampled_softmax_with_cross_entropy",
    "sigmoid_cross_entropy_with_logits",
    "smooth_l1",
    "softmax_with_cross_entropy",
    "square_error_cost",
    "teacher_student_sigmoid_loss",
    "warpctc",
]

log_loss = layer()(F.log_loss)
softmax_with_cross_entropy = layer()(F.softmax_with_cross_entropy)


@builds
def cross_entropy(
    input: Tensor, label: Tensor, soft_label: bool = False, ignore_index: int = DEFAULT_IGNORE_INDEX
) -> Tensor:
    """Return the cross-entropy of each distribution in ``input``, which holds probabilities."""
    with operator("cross_entropy" if soft_label else "cross_entropy2"):
        return F.cross_entropy(input, label, None, ignore_index, "none", soft_label, -1, False)


@builds
def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """Return ``(input - label) ** 2``."""
    return square(elementwise_sub(input, label))


@builds
def mse_loss(input: Tensor, label: Tensor) -> Tensor:
    """Return the mean squared error."""
    return reduce_mean(square_error_cost(input, label))


@layer()
def sigmoid_cross_entropy_with_logits(
    x: Tensor,
    label: Tensor,
    ignore_index: int = DEFAULT_IGNORE_INDEX,
    name: str | None = None,
    normalize: bool = False,
) -> Tensor:
    """Return the cross-entropy of each ``sigmoid(x)``, which is 0 if its label is ignored.

    ``normalize`` divides by the number of labels that count.
    """
    if ignore_index != DEFAULT_IGNORE_INDEX:
        label = ops.where(label == ignore_index, DEFAULT_IGNORE_INDEX, label)
    each = F.binary_cross_entropy_with_logits(x, label, reduction="none")
    if normalize:
        return each / (label != DEFAULT_IGNORE_INDEX).sum().clip(min=1).astype(each.dtype)
    return each


@layer()
def rank_loss(label: Tensor, left: Tensor, right: Tensor, name: str | None = None) -> Tensor:
    """Return RankNet's loss, where ``label`` is the probability that ``left`` ranks higher."""
    return F.binary_cross_entropy_with_logits(left - right, label, reduction="none")


@layer()
def margin_rank_loss(
    label: Tensor, left: Tensor, right: Tensor, margin: float = 0.1, name: str | None = None
) -> Tensor:
    """Return ``max(0, margin - label * (left - right))``, for labels of 1 and -1."""
    return F.margin_ranking_loss(left, right, label.detach(), margin, "none")


@layer("smooth_l1_loss")
def smooth_l1(
    x: Tensor,
    y: Tensor,
    inside_weight: Tensor | None = None,
    outside_weight: Tensor | None = None,
    sigma: float | None = None,
) -> Tensor:
    """Return a column with each sample's total loss, which is linear beyond ``1 / sigma ** 2``.

    ``inside_weight`` scales the errors, and ``outside_weight`` their losses.
    """
    if inside_weight is not None:
        x, y = x * inside_weight.detach(), y * inside_weight.detach()
    each = F.smooth_l1_loss(x, y, "none", 1.0 if sigma is None else sigma**-2, is_huber=False)
    each = each if outside_weight is None else each * outside_weight.detach()
    return each.flatten(1).sum(1, keepdim=True)


@layer()
def huber_loss(input: Tensor, label: Tensor, delta: float) -> Tensor:
    """Return half the squared error up to ``delta``, and a linear loss beyond."""
    return F.smooth_l1_loss(input, label, "none", delta)


@layer()
def kldiv_loss(
    x: Tensor, target: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the Kullback-Leibler divergence, where ``x`` holds log-probabilities."""
    return at_least_1d(F.kl_div(x, target, reduction))


@layer()
def warpctc(
    input: Tensor,
    label: Tensor,
    blank: int = 0,
    norm_by_times: bool = False,
    input_length: Tensor | None = None,
    label_length: Tensor | None = None,
) -> Tensor:
    """Return a column of CTC losses, for scores with a LoD or padded as ``[steps, batch, n]``."""
    if input_length is None or label_length is None:
        padded, input_length = sequence.sequence_pad(input, offsets_of("warpctc", input))
        label, label_length = sequence.sequence_pad(label.flatten(), offsets_of("warpctc", label))
        input = padded.transpose([1, 0, 2])
    lengths = input_length.flatten(), label_length.flatten()
    return with_lod(
        F.ctc_loss(input, label, *lengths, blank, "none", norm_by_times).unsqueeze(1), []
    )


@builds
def center_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    alpha: Tensor | float,
    param_attr: ParamAttrLike,
    update_center: bool = True,
) -> Tensor:
    """Return half the squared distance of each row from its class's center (Wen and others, 2016).

    Each run moves the centers towards their rows at the rate ``alpha``, if ``update_center``.
    """
    helper = Helper("center_loss", None, input.dtype)
    centers = helper.required_weight([num_classes, *helper.sizes(input, 1)], param_attr)
    centers.stop_gradient = True
    with operator("center_loss"):
        ids = label.flatten()
        offsets = input - F.embedding(ids, centers)
        if update_center:
            with no_grad():
                pulls = ops.index_add(ops.zeros_like(centers), ids, 0, offsets)
                counts = ops.index_add(ops.ones_like(centers), ids, 0, ops.ones_like(offsets))
                overwrite(centers, centers + pulls / counts * alpha)
        return ops.square(offsets).sum(1, keepdim=True) / 2


@layer()
def teacher_student_sigmoid_loss(
    input: Tensor,
    label: Tensor,
    soft_max_up_bound: float = 15.0,
    soft_max_lower_bound: float = -15.0,
) -> Tensor:
    """Add the logistic losses for a click and for a teacher's score, which ``label`` encodes.

    It is -2 or -1 for no click or one, and with a score that plus 0 or 1. Scores beyond the bounds
    get no gradient.
    """
    is_inside = (input > soft_max_lower_bound) & (input < soft_max_up_bound)
    x, target = ops.where(is_inside, input, input.detach()), label.detach()
    clicked = ops.where(target < -1, 0.0, x)
    return ops.where(target < 0, F.softplus(x) - clicked, 2 * F.softplus(x) - x * target)


__getattr__, __dir__ = _lazy.attach(__name__)
