"""Initializers. A ``seed`` other than 0 gives the same values in every run."""

from __future__ import annotations

import math
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.ops.random import gaussian, truncated_normal
from sampan.nn import initializer as _modern
from sampan.nn.initializer import Bilinear, Initializer, set_global_initializer
from sampan.nn.initializer.base import Shape
from sampan.nn.initializer.variance_scaling import compute_fans

__all__ = [
    "MSRA",
    "Bilinear",
    "BilinearInitializer",
    "Constant",
    "ConstantInitializer",
    "Initializer",
    "MSRAInitializer",
    "Normal",
    "NormalInitializer",
    "NumpyArrayInitializer",
    "TruncatedNormal",
    "TruncatedNormalInitializer",
    "Uniform",
    "UniformInitializer",
    "Xavier",
    "XavierInitializer",
    "set_global_initializer",
]


class ConstantInitializer(_modern.Constant):
    """Puts ``value`` everywhere. ``force_cpu`` is a hint."""

    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        super().__init__(value)


class NumpyArrayInitializer(_modern.Assign):
    """Copies an array."""

    def __init__(self, value: Any) -> None:
        super().__init__(value)


class UniformInitializer(Initializer):
    """Draws uniformly from ``[low, high)``.

    The first ``diag_num`` elements that lie ``diag_step + 1`` apart are set to ``diag_val``.
    """

    def __init__(
        self,
        low: float = -1.0,
        high: float = 1.0,
        seed: int = 0,
        diag_num: int = 0,
        diag_step: int = 0,
        diag_val: float = 1.0,
    ) -> None:
        self._low, self._high, self._seed = low, high, seed
        self._diag_num, self._diag_step, self._diag_val = diag_num, diag_step, diag_val

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        """Return a new value."""
        value = ops.uniform(shape, dtype, self._low, self._high, self._seed)
        if not self._diag_num:
            return value
        places = ops.arange(self._diag_num) * (self._diag_step + 1)
        return ops.index_fill(value.flatten(), places, 0, self._diag_val).reshape(shape)


class NormalInitializer(Initializer):
    """Draws from a normal distribution."""

    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        self._mean, self._std_dev, self._seed = loc, scale, seed

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        """Return a new value."""
        return gaussian(shape, self._mean, self._std_dev, self._seed, dtype)


class TruncatedNormalInitializer(NormalInitializer):
    """Draws from the part of a normal distribution within two standard deviations of ``loc``."""

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        """Return a new value."""
        return truncated_normal(shape, dtype=dtype, seed=self._seed) * self._std_dev + self._mean


class XavierInitializer(Initializer):
    """Draws with variance ``2 / (fan_in + fan_out)`` (Glorot and Bengio, 2010)."""

    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        fan_out: float | None = None,
        seed: int = 0,
    ) -> None:
        self._uniform, self._fan_in, self._fan_out, self._seed = uniform, fan_in, fan_out, seed

    def _fan(self, shape: Shape) -> float:
        fan_in, fan_out = compute_fans(shape)
        return (self._fan_in or fan_in) + (self._fan_out or fan_out)

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        """Return a new value."""
        std = math.sqrt(2 / (self._fan(shape) or 1))
        if self._uniform:
            return ops.uniform(shape, dtype, -math.sqrt(3) * std, math.sqrt(3) * std, self._seed)
        return gaussian(shape, 0.0, std, self._seed, dtype)


class MSRAInitializer(XavierInitializer):
    """Draws with variance ``2 / fan_in`` (He et al., 2015)."""

    def __init__(self, uniform: bool = True, fan_in: float | None = None, seed: int = 0) -> None:
        super().__init__(uniform, fan_in, None, seed)

    def _fan(self, shape: Shape) -> float:
        return self._fan_in or compute_fans(shape)[0]


BilinearInitializer = Bilinear
Constant = ConstantInitializer
MSRA = MSRAInitializer
Normal = NormalInitializer
TruncatedNormal = TruncatedNormalInitializer
Uniform = UniformInitializer
Xavier = XavierInitializer
