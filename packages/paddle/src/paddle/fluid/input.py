"""Inputs, and the layers that take ids without a last axis of size 1."""

from __future__ import annotations

from collections.abc import Sequence

from paddle.fluid._adapting import builds, layer
from paddle.fluid.layers._shaping import _one_hot
from paddle.static import nn
from sampan import static
from sampan.core import Tensor
from sampan.core.arguments import IntLike
from sampan.core.dtypes import DTypeLike

__all__ = ["data", "embedding", "one_hot"]

embedding = builds(nn.embedding)


@builds
def data(
    name: str, shape: Sequence[int | None], dtype: DTypeLike = "float32", lod_level: int = 0
) -> static.Variable:
    """Declare an input with exactly this shape. Feeds are checked against it."""
    return static.data(name, shape, dtype, lod_level)


@layer("one_hot_v2")
def one_hot(input: Tensor, depth: IntLike, allow_out_of_range: bool = False) -> Tensor:
    """Add a last axis of ``depth`` zeros with a 1 at each id."""
    return _one_hot(input, depth, allow_out_of_range)
