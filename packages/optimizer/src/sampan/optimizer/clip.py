"""Gradient clipping, as an optimizer's ``grad_clip`` or in place on each ``grad``."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TypeAlias

from sampan.core import Tensor, no_grad, ops
from sampan.core.ops.copy import overwrite
from sampan.core.ops.fused.optimizer import joint_norm, scale_all
from sampan.core.ops.selected_rows import map_values
from sampan.optimizer import _checks

__all__ = [
    "ClipGradBase",
    "ClipGradByGlobalNorm",
    "ClipGradByNorm",
    "ClipGradByValue",
    "clip_grad_norm_",
    "clip_grad_value_",
]

Pair: TypeAlias = tuple[Tensor, Tensor]
"""A parameter and its gradient."""


class ClipGradBase:
    """A way to limit gradients. It spares the parameters whose ``need_clip`` is false."""

    # Whether, in dynamic mode, the gradients that it is given take the clipped values.
    _keeps_result = False

    def __call__(self, params_grads: Iterable[tuple[Tensor, Tensor | None]]) -> list[Pair]:
        """Return the pairs that have a gradient, with the clipped ones in their place.

        A subclass may override ``_dygraph_clip``, and for programs ``_static_clip``.
        """
        pairs = [(param, grad) for param, grad in params_grads if grad is not None]
        is_eager = not pairs or pairs[0][1]._is_initialized()
        with no_grad():
            return self._dygraph_clip(pairs) if is_eager else self._static_clip(pairs)

    def _dygraph_clip(self, params_grads: list[Pair]) -> list[Pair]:
        return self._clip_chosen(params_grads, self._keeps_result)

    def _static_clip(self, params_grads: list[Pair]) -> list[Pair]:
        return self._clip_chosen(params_grads, False)

    def _chooses(self, param: Tensor) -> bool:
        return getattr(param, "need_clip", True)

    def _clip_chosen(self, params_grads: list[Pair], in_place: bool) -> list[Pair]:
        pairs = [(param, grad) for param, grad in params_grads if grad is not None]
        chosen = [i for i, (param, _) in enumerate(pairs) if self._chooses(param)]
        clipped = map_values(self._clip, [pairs[i][1] for i in chosen])
        for i, grad in zip(chosen, clipped, strict=True):
            param, given = pairs[i]
            if not in_place:
                pairs[i] = param, grad
            elif given._is_exclusive():
                given._use_memory_of(grad)
            else:
                overwrite(given, grad)
        return pairs

    def _clip(self, grads: list[Tensor]) -> list[Tensor]:
        raise NotImplementedError(f"{type(self).__name__} must define _dygraph_clip.")


class ClipGradByValue(ClipGradBase):
    """Limits each element to [min, max]. ``min`` is ``-max`` unless given."""

    def __init__(self, max: float, min: float | None = None) -> None:
        self.min = (
            -_checks.positive(self, "max", max) if min is None else _checks.real(self, "min", min)
        )
        self.max = _checks.real(self, "max", max, least=self.min)

    def __str__(self) -> str:
        return f"Clip Gradient By Value, min = {self.min:f}, max={self.max:f}"

    def _clip(self, grads: list[Tensor]) -> list[Tensor]:
        return [grad.clip(self.min, self.max) for grad in grads]


def _scaled(grads: list[Tensor], norm: Tensor, limit: float) -> list[Tensor]:
    """Return ``grads``, scaled down by as much as ``norm`` exceeds ``limit``."""
    return scale_all(grads, ops.minimum(limit / norm, 1.0))


class ClipGradByNorm(ClipGradBase):
    """Scales each gradient down, on its own, to a Euclidean norm of at most ``clip_norm``."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = _checks.positive(self, "clip_norm", clip_norm)

    def __str__(self) -> str:
        return f"Gradient Clip By Norm, clip_norm={self.clip_norm:f}"

    def _clip(self, grads: list[Tensor]) -> list[Tensor]:
        return [_scaled([grad], joint_norm([grad]), self.clip_norm)[0] for grad in grads]


class ClipGradByGlobalNorm(ClipGradBase):
    """Scales all gradients down by one factor, to a joint Euclidean norm of at most ``clip_norm``.

    As in Paddle 3, this clip alone also changes each ``grad``. ``group_name`` is a label.
    ``auto_skip_clip`` is a tuning hint, and does nothing.
    """

    _keeps_result = True

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm = _checks.positive(self, "clip_norm", clip_norm)
        self.group_name = group_name
        self.auto_skip_clip = auto_skip_clip

    def __str__(self) -> str:
        return f"Gradient Clip By GlobalNorm, global_norm={self.clip_norm:f}"

    def _clip(self, grads: list[Tensor]) -> list[Tensor]:
        return _scaled(grads, joint_norm(grads), self.clip_norm)


def _gradients(caller: str, parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    tensors = [parameters] if isinstance(parameters, Tensor) else parameters
    distinct = dict.fromkeys(
        _checks.instance(caller, "a parameter", tensor, Tensor, "a Tensor") for tensor in tensors
    )
    if any(vars(tensor).get("block") is not None for tensor in distinct):
        raise RuntimeError(f"{caller}: a program's variables have no grad. Use grad_clip instead.")
    return [grad for tensor in distinct if (grad := tensor.grad) is not None]


def _norm(grads: list[Tensor], order: float) -> Tensor:
    grads = [grad for grad in grads if grad.size]
    if order == 2 or not grads:
        return joint_norm(grads)
    dtype = "float64" if any(grad.dtype.itemsize == 8 for grad in grads) else "float32"
    sizes = [grad.abs().astype(dtype) for grad in grads]
    if order in (0, math.inf):
        peaks = ops.stack([size.max() for size in sizes])
        return peaks.max() if order else peaks.sign().sum()
    return ops.stack([(size**order).sum() for size in sizes]).sum() ** (1 / order)


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients in place to a joint norm of at most ``max_norm``, and return the old one.

    ``norm_type`` may be infinite. Zero counts the gradients that are not all zeros.
    """
    limit = _checks.real("clip_grad_norm_", "max_norm", max_norm, least=0)
    order = math.inf if norm_type == "inf" else norm_type  # type: ignore[comparison-overlap]
    grads = _gradients("clip_grad_norm_", parameters)
    norm = _norm(grads, _checks.real("clip_grad_norm_", "norm_type", order, least=0))
    if error_if_nonfinite and not math.isfinite(norm):
        raise RuntimeError(
            f"clip_grad_norm_: the gradients' norm of order {norm_type} is {float(norm)}, which is "
            "non-finite, so they were left as they are."
        )
    # Paddle's margin, which also keeps zero from being divided by zero.
    for grad, scaled in zip(grads, _scaled(grads, norm + 1e-6, limit), strict=True):
        overwrite(grad, scaled)
    return norm


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Limit each element of the gradients, in place, to [-clip_value, clip_value]."""
    limit = _checks.real("clip_grad_value_", "clip_value", clip_value, least=0)
    for grad in _gradients("clip_grad_value_", parameters):
        overwrite(grad, grad.clip(-limit, limit))
