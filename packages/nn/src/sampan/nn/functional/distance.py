"""Distances and similarities between vectors."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.arguments import require_tensors

__all__ = ["cosine_similarity", "pairwise_distance"]


def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-8) -> Tensor:
    """Return the cosines between vectors along ``axis``. The divisor is at least ``eps``."""
    require_tensors("cosine_similarity", x1=x1, x2=x2)
    if x1._dims != x2._dims:
        x1, x2 = ops.broadcast_tensors([x1, x2])
    lengths = ops.norm(x1, 2, axis) * ops.norm(x2, 2, axis)
    return (x1 * x2).sum(axis) / lengths.clip(min=eps)


def pairwise_distance(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    epsilon: float = 1e-6,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the ``p``-norms of ``x - y + epsilon`` along the last axis."""
    return ops.norm(x - y + epsilon, p, -1, keepdim)
