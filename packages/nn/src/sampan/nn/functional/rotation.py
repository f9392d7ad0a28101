"""Rotary position embeddings (Su et al., 2021)."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.ops.sizes import positions, size_of

__all__: list[str] = []


def rotary_tables(x: Tensor, axis: int, base: float, interleaved: bool) -> tuple[Tensor, Tensor]:
    """Return the sine and the cosine for each position along ``axis``, and each feature."""
    size = size_of(x, -1)
    rates = base ** (ops.arange(0, size, 2, "float64") / -size)
    angles = positions(x, axis).reshape([-1, 1]) * rates
    angles = ops.stack([angles, angles], 2 if interleaved else 1).flatten(1)
    return angles.sin(), angles.cos()


def rotary_embedding(x: Tensor, sin: Tensor, cos: Tensor, interleaved: bool) -> Tensor:
    """Turn each pair of features, which are neighbours or else half the size apart."""
    a, b = (x[..., ::2], x[..., 1::2]) if interleaved else ops.chunk(x, 2, -1)
    return x * cos + ops.stack([-b, a], -1 if interleaved else -2).flatten(-2) * sin
