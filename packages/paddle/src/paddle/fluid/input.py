"""Inputs, and the layers that take ids without a last axis of size 1."""

from __future__ import annotations

from collections.abc import Sequence

from paddle.fluid._adapting import builds
from paddle.static import nn
from sampan import static
from sampan.core.dtypes import DTypeLike

__all__ = ["data", "embedding"]

embedding = builds(nn.embedding)


@builds
def data(
    name: str, shape: Sequence[int | None], dtype: DTypeLike = "float32", lod_level: int = 0
) -> static.Variable:
    """Declare an input with exactly this shape. Feeds are checked against it."""
    return static.data(name, shape, dtype, lod_level)
