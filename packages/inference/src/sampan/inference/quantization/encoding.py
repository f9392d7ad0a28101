"""Chooses how a layer's input becomes levels.

Paddle's files have one symmetric scale for an activation. So each channel is first shifted and
rescaled, which the weights and the bias undo, as in SmoothQuant (Xiao et al., 2023). The integer
kernels do that step as they round.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sampan.inference.quantization.rounding import (
    TOP,
    WIDE_TOP,
    Array,
    SumLimit,
    unexplained_shares,
    weight_ranges,
)
from sampan.inference.quantization.statistics import Statistics

# A channel that the samples left nearly idle is given this share of the widest one's range.
_MIN_RANGE = 1 / 32
# The square of a smaller range's step would underflow in float32.
_MIN_REACH = 1e-15
# A narrow channel's range moves this far towards the widest one's, on a logarithmic scale, since
# other inputs may well stir it more than the samples did.
_HEADROOM, _DEPTHWISE_HEADROOM = 0.25, 0.5
# The shares of the channels whose steps are tried larger than their ranges need.
_COARSENED = (0, 0.25, 0.5, 0.75, 0.9, 1)
# The outputs that an estimate of the noise looks at.
_SAMPLED_OUTPUTS = 64
# An input in int16 and the weights share the 32 bits of a sum. This is about half for a few hundred
# terms. One of the bits is spare, as the layer is sensitive to clipping too.
_WIDE_BITS, _WIDE_RANGE = 13, 2


class Encoding(NamedTuple):
    """A channel's level is ``(x - center) / step``. The weights must keep within ``limit``."""

    center: Array
    step: Array
    limit: SumLimit | None = None
    bits: int = 8


class InputLevels:
    """The ways to encode a layer's input. Padding is level 0, so a padded one is not centered."""

    def __init__(self, seen: Statistics, is_padded: bool) -> None:
        self._seen, self._is_padded = seen, is_padded
        self._low, self._high = seen.bounds()

    def _least_steps(self, is_centered: bool, headroom: float) -> Array:
        low, high = self._low, self._high
        # A channel that hardly varies about a large mean may fall to zero with other inputs.
        reach = np.maximum(high - low, abs(high + low)) / 2
        reach = reach if is_centered else np.maximum(high, -low)
        reach = np.maximum(reach, _MIN_RANGE * reach.max() or 1).clip(_MIN_REACH)
        return np.asarray(reach ** (1 - headroom) * reach.max() ** headroom / TOP)

    def _encoding(self, step: Array, is_centered: bool, limit: SumLimit | None = None) -> Encoding:
        step = step.astype(np.float32)
        if not is_centered:
            return Encoding(np.zeros(len(step)), step, limit)
        # Zero gets a level, as most of a ReLU's results are zero. Spare levels go above the floor.
        is_floor = self._low == self._low.min()
        middle = np.where(is_floor, self._low + TOP * step, (self._low + self._high) / 2)
        return Encoding(np.rint(middle / step) * step, step, limit)

    def with_one_step(self) -> Encoding:
        """Return that for a weight which other layers share, and so cannot take the steps in."""
        is_centered = not self._is_padded
        return self._encoding(self._least_steps(is_centered, headroom=1), is_centered)

    def for_depthwise(self) -> Encoding:
        """Return that for filters which each see one channel."""
        is_centered = not self._is_padded
        return self._encoding(self._least_steps(is_centered, _DEPTHWISE_HEADROOM), is_centered)

    def for_int16(self) -> Encoding:
        """Return that for a layer which is too sensitive for 8 bits."""
        is_centered = not self._is_padded
        step = self._least_steps(is_centered, _HEADROOM) * _WIDE_RANGE / 2 ** (_WIDE_BITS - 8)
        step, middle = step.astype(np.float32), is_centered * (self._low + self._high) / 2
        return Encoding(np.rint(middle / step) * step, step, bits=_WIDE_BITS)

    def for_dense(
        self, weight: Array, covariance: Array | None, of_taps: Array | None, run: int | None
    ) -> Encoding:
        """Return the one whose rounding, and that of ``weight``, adds the least noise.

        A finer step for a channel makes its weights smaller beside the others', and so coarser.
        With a ``run``, sums must fit int16, so levels that are never negative, which take a bit
        less, leave that bit to the weights.
        """
        seen, share = self._seen, min(_SAMPLED_OUTPUTS / len(weight), 1)
        rows = weight[np.linspace(0, len(weight) - 1, round(share * len(weight))).astype(int)]
        energy = np.square(weight, dtype=float).sum((0, 2))
        # The noise, for a step of 1 in a channel's levels and in its weights.
        of_input = energy * seen.nonzeros / seen.count
        of_weights = seen.variance * (
            weight.shape[2] if of_taps is None else unexplained_shares(of_taps).sum()
        )
        if covariance is not None:
            of_weights *= unexplained_shares(covariance)

        def noise(encoding: Encoding) -> float:
            step = encoding.step.astype(float)
            ranges = weight_ranges(rows * step[:, None], encoding.limit)
            coarseness = np.square(ranges / TOP).sum() / share
            return float(of_input @ np.square(step) + coarseness * (of_weights / step**2).sum())

        # If ranges did not bound the steps, the best would be in about these proportions.
        above, below = (x + 1e-3 * x.mean() + 1e-30 for x in (of_weights, energy))
        balanced = (above / below) ** 0.25
        is_unsigned, candidates = (seen.low >= 0).all(), []
        for is_centered in [False] if self._is_padded else [True, False]:
            # The kernel adds 128 to every level if any is negative.
            top = TOP if is_unsigned and not is_centered else 2 * TOP + 1
            limit = SumLimit(run, WIDE_TOP // top) if run else None
            least = self._least_steps(is_centered, _HEADROOM)
            for scale in np.quantile(least / balanced, _COARSENED):
                step = np.maximum(least, scale * balanced)
                candidates.append(self._encoding(step, is_centered, limit))
        return min(candidates, key=noise)
