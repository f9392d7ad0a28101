"""The 3 by 3 matrices that move the points of an image, whose y points down."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


def translation(right: float, down: float) -> Any:
    """Return the matrix that moves a point."""
    return np.array([[1, 0, right], [0, 1, down], [0, 0, 1]], float)


def rotation(degrees: float) -> Any:
    """Return the matrix that turns a point clockwise about the origin."""
    cos, sin = (round(f(math.radians(degrees)), 15) for f in (math.cos, math.sin))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def about(center: Sequence[float], matrix: Any) -> Any:
    """Return ``matrix`` with ``center`` in place of the origin."""
    return translation(*center) @ matrix @ translation(-center[0], -center[1])


def shearing(degrees: float | Sequence[float]) -> Any:
    """Return the matrix that shears across, and then down."""
    across, down = np.radians([*np.ravel(degrees), 0][:2])
    slope, drop = math.tan(across), math.tan(down)
    return np.array([[1, -slope, 0], [-drop, 1 + slope * drop, 0], [0, 0, 1]])


def homography(sources: Sequence[Sequence[float]], targets: Sequence[Sequence[float]]) -> Any:
    """Return the matrix that takes four points to four others."""
    equations = [
        row
        for (x, y), (u, v) in zip(sources, targets, strict=True)
        for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
    ]
    solved = np.linalg.lstsq(np.array(equations, float), np.ravel(targets), rcond=None)[0]
    return np.append(solved, 1).reshape(3, 3)


def bounds(matrix: Any, height: int, width: int) -> tuple[int, int]:
    """Return the height and the width, in whole pixels, that a moved image covers."""
    reached = (matrix @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]).round(9)
    across, down = (np.ceil(reached.max(1)) - np.floor(reached.min(1)))[:2]
    return int(down), int(across)
