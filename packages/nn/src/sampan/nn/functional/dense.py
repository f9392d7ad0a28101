"""Fully connected products."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.ops import matrix

__all__ = ["linear"]


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return ``x @ weight + bias``, where ``weight`` is ``[in_features, out_features]``."""
    return matrix.linear(x, weight, bias)
