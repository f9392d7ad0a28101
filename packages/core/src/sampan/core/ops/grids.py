"""Reads a channels-first tensor at fractional places.

A grid's last axis holds (x, y) or (x, y, z), which run from -1 to 1 across the spatial axes in
reverse order. With ``align_corners`` those ends are the centres of the outer elements, and without
it their outer edges.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence

from sampan.core._tensor import Tensor
from sampan.core.arguments import require_tensors
from sampan.core.inference import dims_match
from sampan.core.ops.arithmetic import clip, minimum
from sampan.core.ops.creation import ones_like
from sampan.core.ops.indexing import take_at
from sampan.core.ops.joining import stack, unstack
from sampan.core.ops.matrix import matmul
from sampan.core.ops.ranges import arange, meshgrid
from sampan.core.ops.rounding import floor
from sampan.core.ops.sizes import positions, shape
from sampan.core.ops.views import unsqueeze
from sampan.core.ops.windows import to_channels_first

__all__: list[str] = []


def _place(fraction: Tensor, size: Tensor, padding_mode: str, align_corners: bool) -> Tensor:
    """Return a grid's coordinate in elements."""
    span, edge = (size - 1, 0.0) if align_corners else (size, 0.5)
    place = (fraction + 1) * (span * 0.5)
    if padding_mode == "reflection":
        span = clip(span, 1)
        place = span - (place % (2 * span) - span).abs()
    place = place - edge
    return place if padding_mode == "zeros" else minimum(clip(place, 0), size - 1)


def grid_sample(
    x: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    """Return ``x`` at the places in ``grid``, by "bilinear" or "nearest" interpolation.

    Outside ``x`` there are "zeros", its "border", or its "reflection".
    """
    require_tensors("grid_sample", x=x, grid=grid)
    for name, value, choices in (
        ("mode", mode, ["bilinear", "nearest"]),
        ("padding_mode", padding_mode, ["zeros", "border", "reflection"]),
    ):
        if value not in choices:
            raise ValueError(f"grid_sample: {name} is {value!r}, but must be one of {choices}.")
    rank = x.ndim - 2
    is_fitting = rank in (2, 3) and grid.ndim == x.ndim and grid._shape[-1] == rank
    if not is_fitting or not dims_match(x._shape[0], grid._shape[0]):
        raise ValueError(
            f"grid_sample: x has shape {x.shape} and grid has shape {grid.shape}, but they must be "
            "[N, C, H, W] and [N, h, w, 2], or [N, C, D, H, W] and [N, d, h, w, 3]."
        )
    sizes, taps = unstack(shape(x).astype(grid.dtype))[2:], []
    for fraction, size in zip(unstack(grid, -1)[::-1], sizes, strict=True):
        place = _place(fraction, size, padding_mode, align_corners)
        if mode == "nearest":
            options = [(place.round(), ones_like(place))]
        else:
            below = floor(place).detach()
            options = [(below, below + 1 - place), (below + 1, place - below)]
        inside = [minimum(clip(at.nan_to_num(), 0), size - 1) for at, _ in options]
        pairs = zip(inside, options, strict=True)
        taps.append([(i.astype("int64"), w * (i == at).astype(w.dtype)) for i, (at, w) in pairs])

    batch, axes = positions(taps[0][0][0], 0), (0, *range(2, x.ndim))
    terms = []
    for corner in itertools.product(*taps):
        indices, weights = zip(*corner, strict=True)
        weight = unsqueeze(functools.reduce(operator.mul, weights), -1)
        terms.append(take_at(x, [batch, *indices], axes) * weight)
    return to_channels_first(functools.reduce(operator.add, terms))


def affine_grid(theta: Tensor, sizes: Sequence[int | Tensor], align_corners: bool) -> Tensor:
    """Return the grid of the spatial ``sizes``, moved by each of the matrices in ``theta``."""
    require_tensors("affine_grid", theta=theta)
    rank = len(sizes)
    if rank not in (2, 3) or theta._shape[1:] != (rank, rank + 1):
        raise ValueError(
            f"affine_grid: theta has shape {theta.shape} and out_shape has {rank + 2} sizes, but "
            "they must be [N, 2, 3] and 4, or [N, 3, 4] and 5."
        )
    lines = []
    for size in sizes:
        steps = arange(0, size, 1, "int64").astype(theta.dtype)
        count = shape(steps).astype(theta.dtype)
        lines.append(
            2 * steps / clip(count - 1, 1) - 1 if align_corners else (2 * steps + 1) / count - 1
        )
    places = meshgrid(*lines)
    points = stack([*places[::-1], ones_like(places[0])], -1)
    return matmul(points, unsqueeze(theta, [1] * (rank - 1)), transpose_y=True)
