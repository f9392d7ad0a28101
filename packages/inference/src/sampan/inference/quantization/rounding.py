"""Rounds a weight to the levels that lose the least. A weight is (outputs, inputs, taps)."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeAlias

import numpy as np

from sampan.nn.ops.quantization import max_level

Array: TypeAlias = np.ndarray[Any, Any]

TOP, WIDE_TOP = max_level(8), max_level(16)

# Keeps the rounding from fitting correlations that few samples show by chance.
_DAMPING = 0.02
_BLOCK = 64


def _factor(covariance: Array) -> Array:
    """Return the upper triangle whose product with its transpose is the damped covariance."""
    ridge = _DAMPING * (np.diag(covariance).clip(0) + abs(np.diag(covariance)).mean()) + 1e-30
    try:
        return np.linalg.cholesky((covariance + np.diag(ridge))[::-1, ::-1])[::-1, ::-1]
    except np.linalg.LinAlgError:
        # Inputs that barely vary can leave a covariance that is all rounding error.
        return np.diag(np.sqrt(ridge))


def _feedback(covariance: Array) -> Array:
    """Return how much of each earlier weight's error a weight should make up for."""
    factor = _factor(covariance)
    return np.asarray((factor / np.diag(factor)).T, np.float32)


def unexplained_shares(covariance: Array) -> Array:
    """Return the share of each input's variance that weights rounded later cannot make up for."""
    scales = np.sqrt(np.diag(covariance).clip(1e-30))
    factor = _factor(covariance / np.outer(scales, scales))
    return np.asarray(np.diag(factor).clip(max=1) ** 2)


def _round_inputs(exact: Array, owed: Array, feedback: Array | None) -> tuple[Array, Array]:
    """Round an input's weights at a time, and let the later ones make up for their errors.

    This is GPTQ (Frantar et al., 2023). ``exact`` has a row for each input, and ``owed`` is what
    they make up for already. Returns the levels, and the errors that they pass on.
    """
    goal = exact + owed
    if feedback is None:
        levels = np.rint(goal).clip(-TOP, TOP)
        return levels, exact - levels
    levels, errors, passed = np.zeros((3, *exact.shape), exact.dtype)
    for top in range(0, len(exact), _BLOCK):
        passed[top : top + _BLOCK] = feedback[top : top + _BLOCK, :top] @ errors[:top]
        for at in range(top, min(top + _BLOCK, len(exact))):
            passed[at] += feedback[at, top:at] @ errors[top:at]
            levels[at] = np.rint(goal[at] + passed[at]).clip(-TOP, TOP)
            errors[at] = exact[at] - levels[at]
    return levels, passed + errors


def _round_taps(exact: Array, of_inputs: Array | None, of_taps: Array | None) -> Array:
    """Round as if a patch's covariance were the Kronecker product of these two."""
    across = None if of_inputs is None else _feedback(of_inputs)
    along = np.eye(exact.shape[2], dtype=np.float32) if of_taps is None else _feedback(of_taps)
    taps = np.ascontiguousarray(exact.T)
    levels, passed = np.zeros(taps.shape, np.int8), np.zeros_like(taps)
    for at, tap in enumerate(taps):
        owed = np.tensordot(along[at, :at], passed[:at], 1)
        levels[at], passed[at] = _round_inputs(tap, owed, across)
    return levels.T


@dataclasses.dataclass(frozen=True)
class SumLimit:
    """Keeps weights small enough for the kernel that adds up products in int16.

    It takes an output's weights tap by tap, four at a step. One sum gets the first two of each of
    ``run`` steps, and another the last two. Nothing overflows if in each sum neither the positive
    weights nor the negative ones add up to more than ``total``.
    """

    run: int
    total: int

    def grouped(self, weight: Array) -> Array:
        """Return a copy as (outputs, sums, terms), padded with zeros."""
        rows = weight.swapaxes(1, 2).reshape(len(weight), -1)
        rows = np.pad(rows, [(0, 0), (0, -rows.shape[1] % (4 * self.run))])
        steps = rows.reshape(len(rows), -1, self.run, 2, 2)
        return steps.swapaxes(2, 3).reshape(len(rows), -1, 2 * self.run)

    def least_range(self, weight: Array) -> Array:
        """Return the size that each output's top level must stand for."""
        terms, ones = self.grouped(weight), np.ones(2 * self.run, weight.dtype)
        largest = (abs(terms) @ ones + abs(terms @ ones)).max(1) / 2
        return np.asarray(largest * (TOP / self.total))[:, None, None]

    def enforce(self, levels: Array, exact: Array) -> Array:
        """Take back, in the few sums that rounding pushed over, the steps that cost the least."""
        terms, wanted = self.grouped(levels), self.grouped(exact)
        for sign in (1, -1):
            at = np.nonzero((sign * terms.astype(np.int16)).clip(0).sum(2) > self.total)
            sizes, goals = sign * terms[at].astype(np.int16), sign * wanted[at]
            while len(over := np.flatnonzero(sizes.clip(0).sum(1) > self.total)):
                sizes[over, np.where(sizes > 0, sizes - goals, -np.inf)[over].argmax(1)] -= 1
            terms[at] = sign * sizes
        outputs, inputs, taps = levels.shape
        rows = terms.reshape(outputs, -1, 2, self.run, 2).swapaxes(2, 3).reshape(outputs, -1)
        return rows[:, : inputs * taps].reshape(outputs, taps, inputs).swapaxes(1, 2)


def weight_ranges(weight: Array, limit: SumLimit | None) -> Array:
    """Return the size that each output's top level stands for."""
    largest = abs(weight).max((1, 2), keepdims=True)
    return np.asarray(np.maximum(largest, limit.least_range(weight)) if limit else largest)


def largest_total(bits: int) -> int:
    """Return what the sizes of an output's weights may add up to, for its sums to fit int32."""
    return max_level(32) >> (bits - 1)


def round_wide_weight(weight: Array, bits: int) -> tuple[Array, Array]:
    """Return the finest levels of int16 that may meet inputs of ``bits``, and the ranges."""
    sizes = abs(weight.astype(float))
    # Rounding adds at most a half to each.
    least = sizes.sum((1, 2), keepdims=True) / (largest_total(bits) - weight[0].size / 2)
    largest = np.maximum(sizes.max((1, 2), keepdims=True), least * WIDE_TOP)
    largest = np.where(largest > 1e-30, largest, 1)
    return np.rint(weight * (WIDE_TOP / largest)).astype(np.int16), largest


def round_weight(
    weight: Array,
    covariance: Array | None,
    limit: SumLimit | None = None,
    tap_covariance: Array | None = None,
) -> tuple[Array, Array]:
    """Return the levels, and each output's range. ``covariance`` is that of the inputs."""
    largest = weight_ranges(weight, limit)
    largest = np.where(largest > 1e-30, largest, np.float32(1))
    exact = weight * (TOP / largest)
    if covariance is None and tap_covariance is None:
        levels = np.rint(exact).astype(np.int8)
    else:
        levels = _round_taps(exact, covariance, tap_covariance)
    return (limit.enforce(levels, exact) if limit else levels), largest
