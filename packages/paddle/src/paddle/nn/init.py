"""Initializers as functions that fill a tensor and return it, as PyTorch has them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor
from sampan.nn import initializer as I
from sampan.nn.initializer import calculate_gain

__all__ = [
    "constant_",
    "normal_",
    "ones_",
    "orthogonal_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]


def _filled(tensor: Tensor, initializer: I.Initializer) -> Tensor:
    initializer(tensor)
    return tensor


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Apply `Constant`."""
    return _filled(tensor, I.Constant(val))


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with 0."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return constant_(tensor, 1)


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Apply `Normal`."""
    return _filled(tensor, I.Normal(mean, std))


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    """Apply `Uniform`."""
    return _filled(tensor, I.Uniform(a, b))


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> Tensor:
    """Apply `TruncatedNormal`."""
    return _filled(tensor, I.TruncatedNormal(mean, std, a, b))


def xavier_uniform_(tensor: Tensor, gain: float = 1.0) -> Tensor:
    """Apply `XavierUniform`."""
    return _filled(tensor, I.XavierUniform(gain=gain))


def xavier_normal_(tensor: Tensor, gain: float = 1.0) -> Tensor:
    """Apply `XavierNormal`."""
    return _filled(tensor, I.XavierNormal(gain=gain))


def orthogonal_(tensor: Tensor, gain: float = 1.0) -> Tensor:
    """Apply `Orthogonal`."""
    return _filled(tensor, I.Orthogonal(gain))
