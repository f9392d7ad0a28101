"""Layers that normalise weights."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sampan.core import Tensor, no_grad
from sampan.core.arguments import as_axis
from sampan.core.dtypes import DTypeLike
from sampan.nn._layer import Layer
from sampan.nn._parameters import ParamAttr
from sampan.nn.initializer import Normal

__all__ = ["SpectralNorm"]


def spectrally_normalized(
    weight: Tensor, u: Tensor, v: Tensor, dim: int, steps: int, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Improve ``u`` and ``v`` by power iteration. Return ``weight`` over its norm, and them."""
    matrix = weight.moveaxis(dim, 0).reshape([weight.shape[dim], -1])
    with no_grad():
        for _ in range(steps):
            v = u @ matrix
            v = v / (v.norm() + eps)
            u = matrix @ v
            u = u / (u.norm() + eps)
    return weight / (u @ matrix @ v), u, v


class SpectralNorm(Layer):
    """Divides a weight by an estimate of its largest singular value, with ``dim`` as the rows."""

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._settings = dim, power_iters, eps
        rows = weight_shape[as_axis("SpectralNorm", dim, len(weight_shape), "dim")]
        self.weight_u, self.weight_v = (
            self.create_parameter([size], ParamAttr(trainable=False), dtype, False, Normal())
            for size in (rows, math.prod(weight_shape) // rows)
        )

    def forward(self, weight: Tensor) -> Tensor:
        """Return the normalised ``weight``."""
        return spectrally_normalized(weight, self.weight_u, self.weight_v, *self._settings)[0]
