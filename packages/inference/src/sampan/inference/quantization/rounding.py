"""Chooses the steps and the levels that lose the least. A weight is (outputs, inputs, taps)."""

from __future__ import annotations

import contextlib
from typing import Any, TypeAlias

import numpy as np

from sampan.nn.ops.quantization import max_level

Array: TypeAlias = np.ndarray[Any, Any]

TOP = max_level(8)
MIN_RANGE = 1 / 32
"""A channel that the samples left nearly idle is given this share of the widest one's range."""

# How much of the differences between channels' ranges moves into the weights.
_SMOOTHING = (0.0, 0.25, 0.5, 0.75)
# Keeps the rounding from fitting correlations that few samples show by chance.
_DAMPING = 0.02
_BLOCK = 64


def _with_feedback(exact: Array, covariance: Array) -> Array:
    """Round an input's weights at a time, and let the later ones make up for their errors.

    This is GPTQ (Frantar et al., 2023). ``exact`` has a row for each input.
    """
    ridge = _DAMPING * (np.diag(covariance).clip(0) + abs(np.diag(covariance)).mean()) + 1e-30
    factor = np.linalg.cholesky((covariance + np.diag(ridge))[::-1, ::-1])[::-1, ::-1]
    feedback = (factor / np.diag(factor)).T.astype(np.float32)
    errors = np.zeros_like(exact)
    levels = np.zeros(exact.shape, np.int8)
    for top in range(0, len(exact), _BLOCK):
        block = exact[top : top + _BLOCK] + feedback[top : top + _BLOCK, :top] @ errors[:top]
        for at, row in enumerate(block, top):
            levels[at] = np.rint(row + feedback[at, top:at] @ errors[top:at]).clip(-TOP, TOP)
            errors[at] = exact[at] - levels[at]
    return levels


def round_weight(weight: Array, covariance: Array | None) -> tuple[Array, Array]:
    """Return the levels, and each output's largest size. Only one tap may have a covariance."""
    largest = abs(weight).max((1, 2), keepdims=True)
    largest = np.where(largest > 1e-30, largest, np.float32(1))
    exact = weight * (TOP / largest)
    if covariance is not None:
        # Inputs that barely vary can leave a covariance that is all rounding error.
        with contextlib.suppress(np.linalg.LinAlgError):
            return _with_feedback(exact[..., 0].T.copy(), covariance).T[..., None], largest
    return np.rint(exact).astype(np.int8), largest


def smoothed_steps(weight: Array, reach: Array, power: Array) -> Array:
    """Return each input channel's step, by the smoothing whose rounding adds the least noise.

    ``reach`` is a channel's largest size, and ``power`` its mean square.
    """
    sizes, energy = abs(weight).max(2), np.square(weight).sum((0, 2))
    share = (sizes / np.maximum(sizes.max(1, keepdims=True), 1e-30)).max(0).clip(MIN_RANGE)

    def steps(strength: float) -> Array:
        shape = reach**strength / share ** min(strength, 1 - strength)
        return np.asarray(shape * (reach / shape).max() / TOP, np.float32)

    def noise(step: Array) -> float:
        of_weights = np.square((sizes * step).max(1) / TOP).sum() * weight.shape[2]
        return float(energy @ np.square(step) + of_weights * (power / np.square(step)).sum())

    return min(map(steps, _SMOOTHING), key=noise)
