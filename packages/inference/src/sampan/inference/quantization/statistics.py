"""What the samples show of a layer's input."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.core import Tensor, ops
from sampan.inference.quantization.rounding import Array

# A channel's range covers at least this many standard deviations.
_DEVIATIONS = 4
# With this many values or fewer, their variance and extremes may be far from the true ones.
_FEW = 32
# A limit is an extreme that this many channels come within this share of their ranges of.
_FEWEST_SHARING, _LIMIT_TOLERANCE = 4, 1e-4


class Statistics:
    """The range and the moments of each channel of a layer's input."""

    def __init__(self) -> None:
        self.low: Any = math.inf
        self.high: Any = -math.inf
        self.sums: Any = 0.0
        self.squares: Any = 0.0
        self.products: Any = None
        self.nonzeros: Any = 0
        self.count = 0
        # For each axis of an image, the products of neighbors along it, and how many there were.
        self._neighbors: Any = 0.0
        self._pairs: Any = 0

    def add(self, x: Tensor, axis: int, with_products: bool) -> None:
        """Take in a batch whose channels lie along ``axis``."""
        if not x.size:
            return
        x = x.reshape([math.prod(x.shape[:axis]), x.shape[axis], -1])
        self.low = np.minimum(self.low, x.min([0, 2]).numpy())
        self.high = np.maximum(self.high, x.max([0, 2]).numpy())
        self.sums += x.sum([0, 2]).numpy().astype(float)
        self.squares += (x * x).sum([0, 2]).numpy().astype(float)
        self.nonzeros += (x != 0).astype("float32").sum([0, 2]).numpy().astype(float)
        self.count += x.size // x.shape[1]
        if with_products:
            rows = x.transpose([1, 0, 2]).flatten(1)
            products = ops.matmul(rows, rows, False, True).numpy()
            self.products = products if self.products is None else self.products + products

    def add_neighbors(self, x: Tensor) -> None:
        """Take in how alike the neighboring pixels of a batch of images are."""
        lines = (x.moveaxis(axis, -1) for axis in range(2, x.ndim))
        products = [line[..., 1:] * line[..., :-1] for line in lines]
        self._neighbors += np.array([float(each.sum()) for each in products])
        self._pairs += np.array([each.size // x.shape[1] for each in products])

    @property
    def mean(self) -> Array:
        """That of each channel."""
        return np.asarray(self.sums / self.count)

    @property
    def variance(self) -> Array:
        """That of each channel."""
        return np.asarray((self.squares / self.count - self.mean**2).clip(0))

    def bounds(self) -> tuple[Array, Array]:
        """Return the range that each channel's levels should cover.

        Other inputs will pass the samples' extremes, so few or alike samples get more room. But
        nothing passes a limit that an activation sets, which shows as an extreme of many channels.
        """
        margin = _DEVIATIONS * np.sqrt(self.variance * (1 + _FEW / np.maximum(self.nonzeros, 1)))
        tolerance = _LIMIT_TOLERANCE * (self.high - self.low)

        def extended(extremes: Array, wanted: Array) -> Array:
            limit = extremes.max()
            sharing = np.count_nonzero((limit - extremes <= tolerance) & (tolerance > 0))
            is_limit = sharing >= max(_FEWEST_SHARING, len(extremes) // 8)
            is_limit &= limit == 0 or self.count > _FEW
            return np.asarray(wanted.clip(extremes, limit if is_limit else math.inf))

        return -extended(-self.low, margin - self.mean), extended(self.high, self.mean + margin)

    def tap_covariance(self, window: Sequence[int], dilation: Sequence[int]) -> Array | None:
        """Return the correlations of a filter's taps, if they fall geometrically with distance."""
        of_means = np.square(self.sums / max(self.count, 1)).sum()
        variation = np.sum(self.squares) - self.count * of_means
        if not variation > 0 or not np.any(self._pairs):
            return None
        nearest = ((self._neighbors - self._pairs * of_means) / variation).clip(0, 1)
        axes = (
            correlation ** (gap * abs(np.subtract.outer(np.arange(size), np.arange(size))))
            for correlation, size, gap in zip(nearest, window, dilation, strict=True)
        )
        return np.asarray(functools.reduce(np.kron, axes))

    def covariance(self, is_centered: bool) -> Array | None:
        """Return the mean products of the channels, about their means or about zero."""
        if self.products is None:
            return None
        mean = self.sums / self.count * is_centered
        return np.asarray(self.products / self.count - np.outer(mean, mean))
