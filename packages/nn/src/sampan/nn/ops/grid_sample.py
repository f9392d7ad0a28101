"""Samples a channels-first tensor at fractional coordinates.

A grid's last axis holds (x, y) or (x, y, z), which run from -1 to 1 across the spatial axes in
reverse order. With ``align_corners`` those ends are the centers of the outer elements, and without
it their outer edges.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sampan.core.arguments import require_tensors
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    dims_match,
    require_kind,
    shapes_match,
)
from sampan.core.ops.binary import clip, minimum
from sampan.core.ops.concat_split import concat, stack, unstack
from sampan.core.ops.creation import arange, meshgrid, ones_like, zeros_like
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.logic import where
from sampan.core.ops.matmul import matmul
from sampan.core.ops.nn.window import to_channels_first, to_channels_last
from sampan.core.ops.shape import unsqueeze
from sampan.core.ops.sizes import positions, shape
from sampan.core.ops.unary import floor
from sampan.core.promotion import common
from sampan.core.tensor import Tensor

__all__: list[str] = []


class _Tap(NamedTuple):
    """A neighbor along one axis. ``slope`` is the weight's derivative in the grid's coordinate."""

    position: Tensor
    weight: Tensor
    slope: Tensor


def _taps(fraction: Tensor, size: Tensor, mode: str, padding: str, aligned: bool) -> list[_Tap]:
    span, edge = (size - 1, 0.0) if aligned else (size, 0.5)
    place, slope = (fraction + 1) * (span * 0.5), span * 0.5
    if padding == "reflection":
        span = clip(span, 1)
        past = place % (2 * span) - span
        place, slope = span - past.abs(), where(past > 0, -slope, slope)
    place = place - edge
    if padding != "zeros":
        slope = where((place > 0) & (place < size - 1), slope, 0)
        place = minimum(clip(place, 0), size - 1)
    if mode == "nearest":
        options = [(place.round(), ones_like(place), zeros_like(place))]
    else:
        below = floor(place).detach()
        options = [(below, below + 1 - place, -slope), (below + 1, place - below, slope)]
    taps = []
    for at, weight, rate in options:
        inside = minimum(clip(at.nan_to_num(), 0), size - 1)
        is_inside = (inside == at).astype(at.dtype)
        taps.append(_Tap(inside.astype("int64"), weight * is_inside, rate * is_inside))
    return taps


def _corners(
    x: Tensor, grid: Tensor, mode: str, padding: str, aligned: bool
) -> Iterator[tuple[list[Tensor], tuple[int, ...], tuple[_Tap, ...]]]:
    """Yield for each corner of a cell its indices in ``x``, their axes, and its taps."""
    pairs = zip(unstack(grid, -1)[::-1], unstack(shape(x).astype(grid.dtype))[2:], strict=True)
    for taps in itertools.product(*(_taps(*pair, mode, padding, aligned) for pair in pairs)):
        indices = [tap.position for tap in taps]
        yield [positions(indices[0], 0), *indices], (0, *range(2, x.ndim)), taps


def _product(factors: Iterable[Tensor]) -> Tensor:
    return unsqueeze(functools.reduce(operator.mul, factors), -1)


def _infer(x: Spec, grid: Spec, *_: object) -> Spec:
    require_kind(FLOATING, x=x)
    rank = x.ndim - 2
    is_fitting = rank in (2, 3) and grid.ndim == x.ndim and dims_match(grid.shape[-1], rank)
    if not is_fitting or not dims_match(x.shape[0], grid.shape[0]):
        raise ValueError(
            f"x has shape {x.shape} and grid has shape {grid.shape}, but they must be "
            "[N, C, H, W] and [N, h, w, 2], or [N, C, D, H, W] and [N, d, h, w, 3]."
        )
    return Spec([*x.shape[:2], *grid.shape[1:-1]], x.dtype)


@composite(infer=_infer, promote=common)
def grid_sample_op(
    x: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    terms = (
        take_at(x, indices, axes) * _product(tap.weight for tap in taps)
        for indices, axes, taps in _corners(x, grid, mode, padding_mode, align_corners)
    )
    return to_channels_first(functools.reduce(operator.add, terms))


def _infer_grads(grad: Spec, x: Spec, grid: Spec, *settings: object) -> list[Spec]:
    if not shapes_match(grad.shape, shape := _infer(x, grid, *settings).shape):
        raise ValueError(f"grad has shape {grad.shape}, but the result has shape {shape}.")
    return [x, grid]


@grid_sample_op.gradient("x")
@composite(infer=lambda *arguments: _infer_grads(*arguments)[0], constants=["like_x"])
def grid_sample_grad_op(
    grad: Tensor, like_x: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    total, shares = zeros_like(like_x), to_channels_last(grad)
    for indices, axes, taps in _corners(like_x, grid, mode, padding_mode, align_corners):
        total = put_at(total, indices, shares * _product(tap.weight for tap in taps), axes, True)
    return total


@grid_sample_op.gradient("grid")
@composite(infer=lambda *arguments: _infer_grads(*arguments)[1])
def grid_sample_grid_grad_op(
    grad: Tensor, x: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    total, shares = zeros_like(grid), to_channels_last(grad)
    for indices, axes, taps in _corners(x, grid, mode, padding_mode, align_corners):
        slopes = [_product(t.slope if t is own else t.weight for t in taps) for own in taps[::-1]]
        effect = (take_at(x, indices, axes) * shares).sum(-1, keepdim=True)
        total = total + effect * concat(slopes, -1)
    return total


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
    return grid_sample_op(x, grid, mode, padding_mode, bool(align_corners))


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
