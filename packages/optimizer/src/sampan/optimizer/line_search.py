"""A search for a step that meets the strong Wolfe conditions (Nocedal and Wright, chapter 3.5)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from sampan.core import Tensor

_DECREASE, _CURVATURE, _MOST_TRIALS = 1e-4, 0.9, 25


class Point(NamedTuple):
    """The objective at a distance along a line, with its gradient and its slope along the line."""

    distance: float
    loss: float
    grad: Tensor
    slope: float


def _cubic_minimum(a: Point, b: Point, low: float, high: float) -> float:
    """Return where in [low, high] the cubic that fits two points is least, or else the middle."""
    span = b.distance - a.distance
    bend = a.slope + b.slope - 3 * (b.loss - a.loss) / span
    discriminant = bend * bend - a.slope * b.slope
    if math.isfinite(discriminant) and discriminant >= 0:
        root = math.copysign(math.sqrt(discriminant), span)
        if divisor := b.slope - a.slope + 2 * root:
            return min(max(b.distance - span * (b.slope + root - bend) / divisor, low), high)
    return (low + high) / 2


def strong_wolfe(
    probe: Callable[[float], Point], start: Point, distance: float, resolution: float
) -> Point:
    """Search from a first guess at the ``distance``, to no finer than ``resolution``."""

    def overshoots(point: Point, best: Point) -> bool:
        promised = start.loss + _DECREASE * point.distance * start.slope
        return not point.loss <= promised or (best is not start and point.loss >= best.loss)

    # The answer is beyond `best`, and before `bound` once there is one.
    best, bound = start, None
    for _ in range(_MOST_TRIALS):
        point, previous = probe(distance), best
        if overshoots(point, best):
            bound = point
        elif abs(point.slope) <= -_CURVATURE * start.slope:
            return point
        else:
            onwards = 1.0 if bound is None else bound.distance - best.distance
            best, bound = point, best if point.slope * onwards >= 0 else bound
        if bound is None:
            least = distance + 0.01 * (distance - previous.distance)
            distance = _cubic_minimum(previous, point, least, 10 * distance)
            continue
        low, high = sorted([best.distance, bound.distance])
        if high - low <= resolution:
            break
        margin = 0.1 * (high - low)
        distance = _cubic_minimum(best, bound, low + margin, high - margin)
    return best
