"""Gradient clipping. ``need_clip``, if given, says of each parameter whether to clip it."""

from __future__ import annotations

from collections.abc import Callable

from paddle.nn.clip import append_gradient_clip_ops as append_gradient_clip_ops
from paddle.nn.clip import set_gradient_clip
from sampan.core import Tensor
from sampan.optimizer import clip as _modern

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
