"""Gradient clipping, and the old way of asking for it on a program's parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from paddle import _lazy
from sampan.core import Tensor, ops
from sampan.optimizer.clip import ClipGradBase
from sampan.optimizer.fused_step import append_gradient_clip_ops

if TYPE_CHECKING:
    from sampan.static import Program

__all__ = ["ClipGradBase", "append_gradient_clip_ops", "clip_by_norm", "set_gradient_clip"]

GradientClipBase = ClipGradBase


def clip_by_norm(x: Tensor, max_norm: float, name: str | None = None) -> Tensor:
    """Return ``x``, scaled down to a Euclidean norm of at most ``max_norm``, with no gradient."""
    x = x.detach()
    return x * (max_norm / ops.clip(ops.norm(x.flatten()), min=max_norm))


def set_gradient_clip(
    clip: ClipGradBase,
    param_list: Sequence[Tensor | str] | None = None,
    program: Program | None = None,
) -> None:
    """Have a later ``minimize`` clip the gradients of ``param_list``, or of all parameters so far.

    An optimizer's own ``grad_clip`` takes precedence.
    """
    from sampan.static import default_main_program

    if not isinstance(clip, ClipGradBase):
        raise TypeError(f"set_gradient_clip: clip is {clip!r}, but must be a GradientClipBy...")
    block = (program or default_main_program()).global_block()
    for each in block.all_parameters() if param_list is None else param_list:
        name = each if isinstance(each, str) else each.name
        vars(block.var(name))["gradient_clip_attr"] = clip


__getattr__, __dir__ = _lazy.attach(__name__)
