"""How alike vectors are."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.arguments import require_tensors

__all__ = ["cosine_similarity"]


def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-8) -> Tensor:
    """Return the cosines between vectors along ``axis``. The divisor is at least ``eps``."""
    require_tensors("cosine_similarity", x1=x1, x2=x2)
    x1, x2 = ops.broadcast_tensors([x1, x2])
    lengths = ops.norm(x1, 2, axis) * ops.norm(x2, 2, axis)
    return (x1 * x2).sum(axis) / lengths.clip(min=eps)
