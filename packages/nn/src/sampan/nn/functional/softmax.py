"""Turns scores into probabilities."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.arguments import as_axis, require_tensors
from sampan.core.dtypes import DTypeLike
from sampan.core.ops import softmax as primitives

__all__ = ["log_softmax", "softmax"]


def softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return ``exp(x)`` scaled to sum to 1 along ``axis``, after converting ``x`` to ``dtype``.

    Only minus infinity gets less than ``exp(-64)`` times the largest share, so the logarithm of the
    result is finite for finite scores.
    """
    require_tensors("softmax", x=x)
    scores = x if dtype is None else x.astype(dtype)
    return primitives.softmax(scores, as_axis("softmax", axis, x.ndim))


def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the logarithm of `softmax`, exact even where that stops at its floor."""
    require_tensors("log_softmax", x=x)
    scores = x if dtype is None else x.astype(dtype)
    return primitives.log_softmax(scores, as_axis("log_softmax", axis, x.ndim))
