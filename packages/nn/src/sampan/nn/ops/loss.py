"""The primitives of the losses.

Classes run along the last axis, and ``label`` has the shape of the other axes. A position labeled
``ignore_index`` has no loss and no gradient.
"""

from __future__ import annotations

from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    REAL,
    Spec,
    broadcast_shapes,
    can_broadcast,
    elementwise,
    require_kind,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.ops.binary import logaddexp
from sampan.core.ops.copy import astype
from sampan.core.ops.logic import where
from sampan.core.ops.nn.softmax import max_along, softmax
from sampan.core.ops.shape import moveaxis, unsqueeze
from sampan.core.promotion import common_floating, promote_types
from sampan.core.tensor import Tensor

__all__: list[str] = []

# Paddle's floors, which keep a certain and wrong prediction finite.
_MIN_LOG = -100.0
_MIN_VARIANCE = 1e-12


def _classes(xp: Xp, label: Array, count: int, ignore_index: int) -> tuple[Array, Array]:
    """Return the labels as indices along a new last axis, and which of them are not ignored."""
    whole = label.astype(xp.int64)
    kept = whole != ignore_index
    wrong = (whole != label) | (kept & ((whole < 0) | (whole >= count)))
    if wrong.any():
        raise IndexError(
            f"the label {label[wrong][0]} is out of range: it must be an integer in [0, {count}), "
            f"or ignore_index ({ignore_index})."
        )
    return xp.where(kept, whole, 0)[..., None], kept


def _pick(xp: Xp, x: Array, label: Array, ignore_index: int) -> Array:
    classes, kept = _classes(xp, label, x.shape[-1], ignore_index)
    if x.size == 0:
        return xp.zeros(label.shape, x.dtype)
    return xp.where(kept, xp.take_along_axis(x, classes, -1)[..., 0], 0)


def _infer_pick(x: Spec, label: Spec, ignore_index: int) -> Spec:
    require_kind(FLOATING, input=x)
    require_kind(REAL, label=label)
    if x.ndim == 0 or not shapes_match(x.shape[:-1], label.shape):
        raise ValueError(f"scores of shape {x.shape} do not fit labels of shape {label.shape}.")
    return Spec(label.shape, x.dtype)


@op(infer=_infer_pick, constants=["label"])
def pick_class(xp: Xp, x: Array, label: Array, ignore_index: int) -> Array:
    """Return the element of each row of ``x`` that ``label`` names."""
    return _pick(xp, x, label, ignore_index)


@pick_class.gradient("x")
def _(grad: Tensor, label: Tensor, like_x: Tensor, ignore_index: int) -> Tensor:
    return place_class(grad, label, like_x, ignore_index)


def _infer_place(x: Spec, label: Spec, like: Spec, ignore_index: int) -> Spec:
    picked = _infer_pick(like, label, ignore_index)
    if not can_broadcast(x.shape, picked.shape):
        raise ValueError(f"x has shape {x.shape}, but must broadcast to label's, {label.shape}.")
    return Spec(like.shape, x.dtype)


@op(infer=_infer_place, constants=["label", "like"])
def place_class(xp: Xp, x: Array, label: Array, like: Array, ignore_index: int) -> Array:
    """Return zeros shaped like ``like``, with ``x`` where `pick_class` would look."""
    classes, kept = _classes(xp, label, like.shape[-1], ignore_index)
    rows = xp.zeros((label.size, like.shape[-1]), x.dtype)
    if rows.size:
        rows[xp.arange(label.size), classes.ravel()] = xp.where(kept, x, 0).ravel()
    return rows.reshape(like.shape)


@place_class.gradient("x")
def _(grad: Tensor, label: Tensor, ignore_index: int) -> Tensor:
    return pick_class(grad, label, ignore_index)


def _infer_cross_entropy(logits: Spec, label: Spec, ignore_index: int, mean: bool) -> list[Spec]:
    losses = _infer_pick(logits, label, ignore_index)
    log_sum_exp = Spec([2, *label.shape], promote_types(logits.dtype, DType.FLOAT32))
    return [Spec([] if mean else losses.shape, logits.dtype), log_sum_exp]


@op(infer=_infer_cross_entropy, constants=["label"], auxiliary=1, traits=Trait.AUTOCAST_FLOAT32)
def cross_entropy(
    xp: Xp, logits: Array, label: Array, ignore_index: int, mean: bool
) -> list[Array]:
    """Return ``-log_softmax(logits)`` at each label, or its mean over those not ignored.

    The second result is each row's log-sum-exp in two terms, the largest logit and the rest. Adding
    them would round the rest away when the logits are large.
    """
    largest = max_along(xp, logits, -1)
    shifted = logits - largest
    rest = xp.log(xp.exp(shifted).sum(-1, xp.float64))
    losses = _pick(xp, rest[..., None] - shifted, label, ignore_index)
    if mean:
        count = (label.astype(xp.int64) != ignore_index).sum()
        losses = losses.sum() / xp.maximum(count, min(label.size, 1))
    return [losses, xp.stack([largest[..., 0], rest])]


@cross_entropy.gradient("logits", survives_edits=True)
def _(
    grad: Tensor, auxiliary: Tensor, logits: Tensor, label: Tensor, ignore_index: int, mean: bool
) -> Tensor:
    return cross_entropy_grad_op(grad, logits, label, auxiliary, ignore_index, mean)


def _infer_grad(
    dy: Spec, logits: Spec, label: Spec, log_sum_exp: Spec, ignore_index: int, mean: bool
) -> Spec:
    results = _infer_cross_entropy(logits, label, ignore_index, mean)
    for name, given, wanted in zip(("dy", "log_sum_exp"), (dy, log_sum_exp), results, strict=True):
        if not shapes_match(given.shape, wanted.shape):
            raise ValueError(f"{name} has shape {given.shape}, but must have shape {wanted.shape}.")
    return logits


@composite(infer=_infer_grad, constants=["label", "log_sum_exp"])
def cross_entropy_grad_op(
    dy: Tensor, logits: Tensor, label: Tensor, log_sum_exp: Tensor, ignore_index: int, mean: bool
) -> Tensor:
    kept = astype(label, DType.INT64) != ignore_index
    # A count of labels can overflow half precision.
    share = astype(dy, promote_types(dy.dtype, DType.FLOAT32))
    if mean:
        share = share / kept.sum().clip(1)
    spread = softmax(logits, logits.ndim - 1) * unsqueeze(share.expand_as(label), -1)
    result = spread - place_class(share, label, logits, ignore_index)
    return astype(where(unsqueeze(kept, -1), result, 0.0), logits.dtype)


def _with_classes_last(logits: Spec, axis: int) -> Spec:
    if not 0 <= axis < logits.ndim:
        raise ValueError(f"axis is {axis}, but the scores have shape {logits.shape}.")
    return Spec([*logits.shape[:axis], *logits.shape[axis + 1 :], logits.shape[axis]], logits.dtype)


def _infer_along(logits: Spec, label: Spec, axis: int, ignore_index: int, mean: bool) -> list[Spec]:
    return _infer_cross_entropy(_with_classes_last(logits, axis), label, ignore_index, mean)


@composite(infer=_infer_along, constants=["label"], auxiliary=1, traits=Trait.AUTOCAST_FLOAT32)
def cross_entropy_along(
    logits: Tensor, label: Tensor, axis: int, ignore_index: int, mean: bool
) -> list[Tensor]:
    """Return `cross_entropy` with the classes along ``axis``, as those of an image's pixels are."""
    return cross_entropy(moveaxis(logits, axis, -1), label, ignore_index, mean)


def _infer_along_grad(
    grad: Spec, logits: Spec, label: Spec, auxiliary: Spec, axis: int, ignore_index: int, mean: bool
) -> Spec:
    _infer_grad(grad, _with_classes_last(logits, axis), label, auxiliary, ignore_index, mean)
    return logits


@cross_entropy_along.gradient("logits", survives_edits=True)
@composite(infer=_infer_along_grad, constants=["label", "auxiliary"])
def cross_entropy_along_grad_op(
    grad: Tensor,
    logits: Tensor,
    label: Tensor,
    auxiliary: Tensor,
    axis: int,
    ignore_index: int,
    mean: bool,
) -> Tensor:
    rows = moveaxis(logits, axis, -1)
    return moveaxis(
        cross_entropy_grad_op(grad, rows, label, auxiliary, ignore_index, mean), -1, axis
    )


def require_paired(input: Spec | Tensor, label: Spec | Tensor, prefix: str = "") -> None:
    """Raise unless there is one label for each element of ``input``."""
    if not shapes_match(input.shape, label.shape):
        raise ValueError(
            f"{prefix}input has shape {input.shape} and label has shape {label.shape}, but they "
            "must be equal."
        )


def _infer_binary(input: Spec, label: Spec) -> Spec:
    require_kind(FLOATING, input=input)
    require_kind(REAL, label=label)
    require_paired(input, label)
    return input


@op(infer=_infer_binary, constants=["label"], traits=Trait.AUTOCAST_FLOAT32)
def binary_cross_entropy(xp: Xp, input: Array, label: Array) -> Array:
    """Return the loss of each probability in ``input``, which is at most 100."""
    outside = (input < 0) | (input > 1)
    if outside.any():
        raise ValueError(
            f"input holds {input[outside][0]}, but a probability must be in [0, 1]. "
            "binary_cross_entropy_with_logits takes scores."
        )
    yes = xp.maximum(xp.log(input), _MIN_LOG)
    no = xp.maximum(xp.log1p(-input), _MIN_LOG)
    label = label.astype(input.dtype)
    return (label - 1) * no - label * yes


def _infer_binary_grad(grad: Spec, input: Spec, label: Spec) -> Spec:
    return Spec(broadcast_shapes(grad.shape, input.shape, label.shape), input.dtype)


@binary_cross_entropy.gradient("input")
@composite(infer=_infer_binary_grad, constants=["label"])
def binary_cross_entropy_grad_op(grad: Tensor, input: Tensor, label: Tensor) -> Tensor:
    p = astype(input, promote_types(input.dtype, DType.FLOAT32))
    return grad * (p - label) / (p * (1 - p)).clip(_MIN_VARIANCE)


_floating = elementwise(FLOATING)
_IGNORED_LABEL = -100


@composite(infer=_floating, constants=["label"], traits=Trait.AUTOCAST_FLOAT32)
def sigmoid_cross_entropy(logit: Tensor, label: Tensor) -> Tensor:
    """Return the cross-entropy of ``sigmoid(logit)``, and 0 for the label -100."""
    each = logit * (astype(logit > 0, logit.dtype) - label) + logaddexp(-logit.abs(), 0)
    return where(label == _IGNORED_LABEL, 0, each)


@sigmoid_cross_entropy.gradient("logit", survives_edits=True)
@composite(infer=_floating, constants=["label"])
def sigmoid_cross_entropy_grad_op(grad: Tensor, logit: Tensor, label: Tensor) -> Tensor:
    # sigmoid(logit) - label would cancel where a prediction is confident and right.
    slope = (1 - label) * logit.sigmoid() - label * (-logit).sigmoid()
    return where(label == _IGNORED_LABEL, 0, grad * slope)


@composite(infer=_floating, promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def huber_loss(input: Tensor, label: Tensor, delta: float) -> Tensor:
    """Return half the squared error up to ``delta``, and a linear loss beyond."""
    error = (input - label).abs()
    near = error.clip(max=delta)
    return near * (error - 0.5 * near)


@huber_loss.gradient("input", survives_edits=True)
@composite(infer=_floating, promote=common_floating)
def huber_loss_grad_op(grad: Tensor, input: Tensor, label: Tensor, delta: float) -> Tensor:
    return grad * (input - label).clip(-delta, delta)


@huber_loss.gradient("label", survives_edits=True)
def _(grad: Tensor, input: Tensor, label: Tensor, delta: float) -> Tensor:
    return huber_loss_grad_op(grad, label, input, delta)
