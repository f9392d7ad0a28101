"""Initializers that are not scaled by the parameter's size."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sampan.core import DType, Tensor, ops, to_tensor
from sampan.core.ops.random import truncated_normal
from sampan.nn.initializer.base import Initializer, Shape


class Constant(Initializer):
    """Puts ``value`` everywhere.

    Args:
        value: A number.

    >>> paddle.nn.Linear(1, 2, paddle.nn.initializer.Constant(0.5)).weight.tolist()
    [[0.5, 0.5]]
    """

    def __init__(self, value: float = 0.0) -> None:
        self._value = value

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        return ops.full(shape, self._value, dtype)


class Assign(Initializer):
    """Copies an array, a list or a tensor that has the parameter's shape, or is flat.

    Args:
        value: The values.

    >>> paddle.nn.Linear(1, 2, paddle.nn.initializer.Assign([[3.0, 4.0]])).weight.tolist()
    [[3.0, 4.0]]
    """

    def __init__(self, value: Any, name: str | None = None) -> None:
        self._value = value.detach().clone() if isinstance(value, Tensor) else value

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        value = to_tensor(self._value, dtype)
        sizes = [size for size in value.shape if size != 1]
        is_flat = len(sizes) <= 1 and value.size == math.prod(shape)
        if not is_flat and sizes != [size for size in shape if size != 1]:
            raise ValueError(
                f"Assign: the value has shape {value.shape}, but the parameter has shape "
                f"{list(shape)}."
            )
        return ops.reshape(value, shape).detach()


class Bilinear(Initializer):
    """Fills square filters with the window by which a transposed convolution upsamples linearly."""

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        if len(shape) != 4 or shape[2] != shape[3]:
            raise ValueError(f"Bilinear: the shape is {list(shape)}, but must be [m, n, k, k].")
        factor = math.ceil(shape[3] / 2)
        center = (2 * factor - 1 - factor % 2) / (2 * factor)
        line = 1 - ops.abs(ops.arange(shape[3], dtype=DType.FLOAT64) / factor - center)
        return ops.expand(ops.outer(line, line).astype(dtype), shape)


class Uniform(Initializer):
    """Draws uniformly from ``[low, high)``.

    Args:
        low, high: The bounds.

    >>> layer = paddle.nn.Linear(8, 8, paddle.nn.initializer.Uniform(-0.5, 0.5))
    >>> layer.weight.abs().max().item() <= 0.5
    True
    """

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._low, self._high = low, high

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        return ops.uniform(shape, dtype, self._low, self._high)


class Normal(Initializer):
    """Draws from a normal distribution.

    Args:
        mean, std: Its mean and standard deviation.

    >>> layer = paddle.nn.Linear(100, 100, paddle.nn.initializer.Normal(std=0.02))
    >>> round(layer.weight.std().item(), 2)
    0.02
    """

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std = mean, std

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        return ops.normal_(ops.empty(shape, dtype), self._mean, self._std)


class TruncatedNormal(Initializer):
    """Draws from the part of a normal distribution between the values ``a`` and ``b``.

    Args:
        mean, std: The mean and standard deviation before the cut.
        a, b: The least and the greatest value. They are not scaled by ``std``.

    >>> layer = paddle.nn.Linear(8, 8, paddle.nn.initializer.TruncatedNormal(a=-0.5, b=0.5))
    >>> layer.weight.abs().max().item() <= 0.5
    True
    """

    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        self._mean, self._std, self._a, self._b = mean, std, a, b

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        return truncated_normal(shape, self._mean, self._std, self._a, self._b, dtype)


class Dirac(Initializer):
    """Makes a convolution pass its channels on unchanged, within each of ``groups``."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        self._groups = groups

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        """Return filters with a 1 in the middle."""
        if len(shape) < 3 or self._groups < 1 or shape[0] % self._groups:
            raise ValueError(
                f"Dirac: {list(shape)} is no shape of filters in {self._groups} groups."
            )
        filters, within = np.zeros(shape), np.arange(shape[0]) % (shape[0] // self._groups)
        middle: Any = (..., *(size // 2 for size in shape[2:]))
        filters[middle] = within[:, None] == np.arange(shape[1])
        return to_tensor(filters, dtype)
