"""The primitive of the CTC loss (Graves et al., 2006).

``logits`` are ``[steps, batch, classes]`` and ``labels`` ``[batch, longest]``. ``frames`` and
``counts`` say how much of each a sequence uses. Its states are its labels, with a blank before,
between and after them.
"""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    is_outside,
    require_kind,
    require_same_dtype,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import Kind
from sampan.core.ops.assertions import checked
from sampan.core.ops.nn.softmax import log_softmax, softmax
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.shape import broadcast_like
from sampan.core.ops.sizes import positions, size_of

__all__: list[str] = []

# The logarithm of 0. It is finite so that gradients hold no NaN.
LOG_ZERO = -1e30


def checked_lengths(op: str, name: str, lengths: Tensor, least: int, most: object) -> Tensor:
    """Return ``lengths`` as int64, or raise if one is outside ``[least, most]``."""
    is_valid = (lengths >= least) & (lengths <= most)
    complaint = f"{op}: {name} holds {{}}, which does not fit the input."
    return checked(lengths, is_valid, complaint).astype("int64")


def _shifted(x: Tensor, count: int, fill: float = LOG_ZERO) -> Tensor:
    """Move the columns to the right, or with a negative ``count`` to the left."""
    if count > 0:
        return pad_axes(x, ((0, 0), (count, 0)), "constant", fill)[:, :-count]
    return pad_axes(x, ((0, 0), (0, -count)), "constant", fill)[:, -count:]


class _Trellis:
    """The paths of a batch, as log-probabilities ``[batch, states]`` for each step."""

    def __init__(
        self, logits: Tensor, labels: Tensor, frames: Tensor, counts: Tensor, blank: int
    ) -> None:
        frames = checked_lengths("ctc_loss", "input_lengths", frames, 0, size_of(logits, 0))
        counts = checked_lengths("ctc_loss", "label_lengths", counts, 0, size_of(labels, 1))
        ids = ops.where(positions(labels, 1) < counts.unsqueeze(1), labels.astype("int64"), blank)
        is_class = (ids >= 0) & (ids < size_of(logits, 2))
        ids = checked(ids, is_class, "ctc_loss: labels holds {}, which is not among the classes.")
        paired = ops.stack([ids, ops.full_like(ids, blank)], 2).flatten(1)
        self.states = states = pad_axes(paired, ((0, 0), (1, 0)), "constant", blank)
        may_skip = (states != blank) & (states != _shifted(states, 2, blank))
        left = 2 * counts.unsqueeze(1) - positions(states, 1)
        self.is_used = positions(logits, 0) < frames.unsqueeze(1)
        self.scores = log_softmax(ops.where(self.is_used, logits, 0), 2)
        emitted = ops.take_along_axis(self.scores, states.unsqueeze(0), 2).clip(min=LOG_ZERO)
        self.steps = list(zip(emitted.unbind(), self.is_used.unbind(), strict=True))
        certain = ops.zeros_like(states, logits.dtype)
        self.skips, self.first, self.last = (
            ops.where(mask, certain, LOG_ZERO)
            for mask in (may_skip, positions(states, 1) == 0, (left == 0) | (left == 1))
        )

    def forward(self) -> list[Tensor]:
        """Return the paths from the start, before the first step and after each."""
        found = [self.first]
        for emitted, is_used in self.steps:
            old = found[-1]
            ways = ops.stack([old, _shifted(old, 1), _shifted(old, 2) + self.skips])
            found.append(ops.where(is_used, ops.logsumexp(ways, 0) + emitted, old))
        return found

    def backward(self) -> list[Tensor]:
        """Return the paths to the end, before the first step and after each."""
        found = [self.last]
        for emitted, is_used in reversed(self.steps):
            new = found[-1] + emitted
            ways = ops.stack([new, _shifted(new, -1), _shifted(new + self.skips, -2)])
            found.append(ops.where(is_used, ops.logsumexp(ways, 0), found[-1]))
        return found[::-1]

    def total(self, final: Tensor) -> tuple[Tensor, Tensor]:
        """Return each label's log-probability, and whether no path spells it."""
        total = ops.logsumexp(final + self.last, 1)
        return total, total < LOG_ZERO / 2


def _infer(logits: Spec, labels: Spec, frames: Spec, counts: Spec, blank: int) -> Spec:
    require_kind(FLOATING, log_probs=logits)
    require_kind([Kind.INTEGER], labels=labels, input_lengths=frames, label_lengths=counts)
    if (
        logits.ndim != 3
        or labels.ndim != 2
        or not shapes_match(labels.shape[:1], logits.shape[1:2])
    ):
        raise ValueError(
            f"log_probs has shape {logits.shape} and labels has shape {labels.shape}, but they "
            "must be [frames, batch, classes] and [batch, length]."
        )
    for name, lengths in [("input_lengths", frames), ("label_lengths", counts)]:
        if not shapes_match(lengths.shape, logits.shape[1:2]):
            raise ValueError(
                f"{name} has shape {lengths.shape}, but log_probs of shape {logits.shape} needs "
                "one length for each sequence."
            )
    if is_outside(blank, 0, logits.shape[2] - 1):
        raise ValueError(f"blank is {blank}, but there are {logits.shape[2]} classes.")
    return Spec(logits.shape[1:2], logits.dtype)


@composite(infer=_infer, unrolls=True, traits=Trait.AUTOCAST_FLOAT32)
def ctc_loss_op(
    logits: Tensor, labels: Tensor, frames: Tensor, counts: Tensor, blank: int
) -> Tensor:
    """Return each sequence's loss under ``softmax(logits)``, and 0 if no path spells its label."""
    trellis = _Trellis(logits, labels, frames, counts, blank)
    total, is_impossible = trellis.total(trellis.forward()[-1])
    return ops.where(is_impossible, 0, -total)


def _infer_grad(
    logits: Spec, labels: Spec, frames: Spec, counts: Spec, grad: Spec, blank: int
) -> Spec:
    losses = _infer(logits, labels, frames, counts, blank)
    require_same_dtype(logits=logits, grad=grad)
    if not shapes_match(grad.shape, losses.shape):
        raise ValueError(f"grad has shape {grad.shape}, but the result has shape {losses.shape}.")
    return logits


@ctc_loss_op.gradient("logits", survives_edits=True)
@composite(infer=_infer_grad, unrolls=True)
def ctc_loss_grad_op(
    logits: Tensor, labels: Tensor, frames: Tensor, counts: Tensor, grad: Tensor, blank: int
) -> Tensor:
    trellis = _Trellis(logits, labels, frames, counts, blank)
    forward = trellis.forward()
    visits = softmax((ops.stack(forward) + ops.stack(trellis.backward()))[1:], 2)
    states = broadcast_like(trellis.states, visits)
    slopes = ops.put_along_axis(trellis.scores.exp(), states, -visits, 2, "add", broadcast=False)
    counts_toward = trellis.is_used & ~trellis.total(forward[-1])[1].unsqueeze(1)
    return ops.where(counts_toward, slopes * grad.unsqueeze(1), 0)
