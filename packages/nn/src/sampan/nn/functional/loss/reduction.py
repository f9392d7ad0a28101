"""What every loss shares. ``reduction`` is "mean", "sum", or "none" to keep each loss."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.arguments import require_choice, require_tensors
from sampan.nn.ops import loss

__all__: list[str] = []

REDUCTIONS = ("mean", "sum", "none")
KL_REDUCTIONS = (*REDUCTIONS, "batchmean")


def reduce_losses(op: str, each: Tensor, reduction: str) -> Tensor:
    """Apply ``reduction`` to the losses ``each``."""
    require_choice(op, "reduction", reduction, REDUCTIONS)
    return each if reduction == "none" else each.mean() if reduction == "mean" else each.sum()


def require_same_shape(op: str, input: Tensor, label: Tensor) -> None:
    require_tensors(op, input=input, label=label)
    loss.require_paired(input, label, f"{op}: ")
