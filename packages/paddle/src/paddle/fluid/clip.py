"""Gradient clipping. ``need_clip``, if given, says of each parameter whether to clip it."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import Any

from paddle.fluid.framework import Program, default_main_program
from sampan.core import Tensor
from sampan.optimizer import clip as _modern
from sampan.optimizer.clip import Pair

__all__ = [
    "GradientClipBase",
    "GradientClipByGlobalNorm",
    "GradientClipByNorm",
    "GradientClipByValue",
    "set_gradient_clip",
]

Filter = Callable[[Tensor], bool] | None


class GradientClipBase(_modern.ClipGradBase):
    """A way to limit the gradients of chosen parameters."""

    _need_clip: Filter = None

    def _choose(self, need_clip: Filter) -> None:
        if need_clip is not None and not callable(need_clip):
            raise TypeError(
                f"{type(self).__name__}: need_clip must be a function of a parameter, not "
                f"{type(need_clip).__name__}."
            )
        self._need_clip = need_clip

    def _chooses(self, param: Tensor) -> bool:
        return super()._chooses(param) and (self._need_clip is None or self._need_clip(param))


class GradientClipByValue(GradientClipBase, _modern.ClipGradByValue):
    """Limits each element to [min, max]. ``min`` is ``-max`` unless given."""

    def __init__(self, max: float, min: float | None = None, need_clip: Filter = None) -> None:
        super().__init__(max, min)
        self._choose(need_clip)


class GradientClipByNorm(GradientClipBase, _modern.ClipGradByNorm):
    """Scales each gradient down, on its own, to a Euclidean norm of at most ``clip_norm``."""

    def __init__(self, clip_norm: float, need_clip: Filter = None) -> None:
        super().__init__(clip_norm)
        self._choose(need_clip)


class GradientClipByGlobalNorm(GradientClipBase, _modern.ClipGradByGlobalNorm):
    """Scales the gradients down by one factor, to a joint norm of at most ``clip_norm``."""

    _keeps_result = False

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", need_clip: Filter = None
    ) -> None:
        super().__init__(clip_norm, group_name)
        self._choose(need_clip)


def append_gradient_clip_ops(param_grads: Sequence[Pair]) -> list[Pair]:
    """Clip each gradient as `set_gradient_clip` asked."""
    by_clip: dict[Any, list[Pair]] = collections.defaultdict(list)
    for pair in param_grads:
        by_clip[getattr(pair[0], "gradient_clip_attr", None)].append(pair)
    clipped = {clip: iter(clip(own) if clip else own) for clip, own in by_clip.items()}
    return [next(clipped[getattr(param, "gradient_clip_attr", None)]) for param, _ in param_grads]


def set_gradient_clip(
    clip: _modern.ClipGradBase,
    param_list: Sequence[Tensor | str] | None = None,
    program: Program | None = None,
) -> None:
    """Have a later ``minimize`` clip the gradients of ``param_list``, or of all parameters so far.

    An optimizer's own ``grad_clip`` takes precedence.
    """
    if not isinstance(clip, _modern.ClipGradBase):
        raise TypeError(f"set_gradient_clip: clip is {clip!r}, but must be a GradientClipBy...")
    block = (program or default_main_program()).global_block()
    for each in block.all_parameters() if param_list is None else param_list:
        name = each if isinstance(each, str) else each.name
        vars(block.var(name))["gradient_clip_attr"] = clip
