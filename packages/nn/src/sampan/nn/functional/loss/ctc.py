"""The CTC and RNN-T losses, which sum over every alignment of labels with frames."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.arguments import as_int, require_rank, require_tensors
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import Spec, broadcast_shapes
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.sizes import positions, size_of
from sampan.nn.functional.loss.reduction import reduce_losses
from sampan.nn.ops.ctc import LOG_ZERO, checked_lengths, ctc_loss_op

__all__ = ["ctc_loss", "rnnt_loss"]


def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """Return the CTC loss of scores ``[frames, batch, classes]`` (Graves et al., 2006).

    The mean divides by each label's length first. ``norm_by_times`` divides only the gradient, by
    the frames. As in Paddle, a label that does not fit its frames has a loss of 0 and no gradient,
    so there is no infinity for ``zero_infinity`` to replace.
    """
    require_tensors(
        "ctc_loss",
        log_probs=log_probs,
        labels=labels,
        input_lengths=input_lengths,
        label_lengths=label_lengths,
    )
    logits = log_probs.astype("float32") if log_probs.dtype.is_half else log_probs
    ids, frames, counts = (x.astype("int64") for x in (labels, input_lengths, label_lengths))
    each = ctc_loss_op(logits, ids, frames, counts, as_int("ctc_loss", "blank", blank))
    if norm_by_times:
        each = each.detach() + (each - each.detach()) / frames.clip(min=1).astype(each.dtype)
    each = each / counts.clip(min=1).astype(each.dtype) if reduction == "mean" else each
    return reduce_losses("ctc_loss", each, reduction).astype(log_probs.dtype)


def _infer_transducer_paths(blanks: Spec, emitted: Spec, lengths: Spec) -> Spec:
    batch = broadcast_shapes(*(each.shape[:1] for each in (blanks, emitted, lengths)))
    return Spec([*batch, blanks.shape[2]], blanks.dtype)


@composite(infer=_infer_transducer_paths, unrolls=True)
def transducer_paths_op(blanks: Tensor, emitted: Tensor, lengths: Tensor) -> Tensor:
    """Return the log-probability of leaving the last frame with each count of labels."""
    total = ops.where(positions(blanks, 2)[0] == 0, ops.zeros_like(blanks[:, 0]), LOG_ZERO)
    reach = pad_axes(emitted, ((0, 0), (0, 0), (1, 0))).cumsum(2)
    for step, (leave, along) in enumerate(zip(blanks.unbind(1), reach.unbind(1), strict=True)):
        arrived = along + ops.logcumsumexp(total - along, 1) + leave
        total = ops.where(lengths.unsqueeze(1) > step, arrived, total)
    return total


def rnnt_loss(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the transducer loss of log-probabilities ``[batch, frames, labels + 1, classes]``.

    ``fastemit_lambda`` adds that share to the gradient of emitting a label (Yu et al., 2021).
    """
    require_rank("rnnt_loss", input, [4])
    frames = checked_lengths("rnnt_loss", "input_lengths", input_lengths, 1, size_of(input, 1))
    counts = checked_lengths("rnnt_loss", "label_lengths", label_lengths, 0, size_of(label, 1))
    ids = ops.where(positions(label, 1) < counts.unsqueeze(1), label, blank).unsqueeze([1, 3])
    emitted = ops.take_along_axis(input[:, :, :-1], ids, 3).squeeze(3)
    emitted = emitted + fastemit_lambda * (emitted - emitted.detach())
    total = transducer_paths_op(input[..., blank], emitted, frames)
    each = -ops.take_along_axis(total, counts.unsqueeze(1), 1, False).squeeze(1)
    return reduce_losses("rnnt_loss", each, reduction)
