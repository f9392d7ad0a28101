"""Precise, deformable and perspective RoI pooling. ``images`` has the image of each box."""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core import Tensor, ops, to_tensor
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.ops.indexing import take_at
from sampan.core.ops.sizes import size_of
from sampan.nn.functional.detection.boxes import require_shape

__all__: list[str] = []


def _check(caller: str, x: Tensor, rois: Tensor, width: int, size: Sequence[int]) -> None:
    require_shape(f"{caller}: input", x, [UNKNOWN] * 4)
    require_shape(f"{caller}: rois", rois, [UNKNOWN, width])
    if min(size) < 1:
        raise ValueError(f"{caller}: the output's size is {list(size)}, but must be positive.")


def _steps(count: int | Tensor, like: Tensor) -> Tensor:
    return ops.arange(count).astype(like.dtype)


def _bin_integrals(ends: Tensor, bins: int, pixels: int | Tensor) -> Tensor:
    """Return each pixel's mean weight under linear interpolation, ``[boxes, bins, pixels]``."""
    step = (ends[:, 1:] - ends[:, :1]).clip(0).unsqueeze(2) / bins
    edges = ends[:, :1].unsqueeze(2) + step * _steps(bins + 1, ends).unsqueeze(1)
    reach = (edges - _steps(pixels, ends)).clip(-1, 1)
    return ops.diff(reach - reach * reach.abs() / 2, axis=1) / ops.where(step > 0, step, 1.0)


def prroi_pool(
    x: Tensor, rois: Tensor, images: Tensor, size: Sequence[int], scale: float
) -> Tensor:
    """Integrate the bilinear image over each bin, so that the boxes have a gradient too."""
    _check("prroi_pool", x, rois, 4, size)
    rows = _bin_integrals(rois[:, 1::2] * scale, size[0], size_of(x, 2))
    columns = _bin_integrals(rois[:, ::2] * scale, size[1], size_of(x, 3))
    # A box has no weights in other images, which saves copying its own for it.
    is_own = (images.unsqueeze(1) == ops.arange(size_of(x, 0))).astype(x.dtype)
    rows = (rows.unsqueeze(2) * is_own.unsqueeze([1, 3])).flatten(2)
    strips = rows @ x.transpose([0, 2, 1, 3]).flatten(0, 1).flatten(1)
    strips = ops.unflatten(strips, 2, [size_of(x, 1), size_of(x, 3)])
    return strips.transpose([0, 2, 1, 3]) @ columns.transpose([0, 2, 1]).unsqueeze(1)


def _sampled(
    x: Tensor, images: Tensor, channels: Tensor, rows: Tensor, columns: Tensor
) -> tuple[Tensor, Tensor]:
    """Return bilinear samples, which are 0 outside the outer pixels, and which are inside."""
    taps, insides = [], []
    for axis, place in ((2, rows), (3, columns)):
        last = ops.shape(x)[axis].astype(x.dtype) - 1
        insides.append((place >= -0.5) & (place <= last + 0.5))
        place = ops.minimum(ops.where(insides[-1], place, 0.0).clip(0), last)
        below, above = place.floor().detach(), place.ceil().detach()
        taps.append([(below, below + 1 - place), (above, place - below)])
    terms = [
        take_at(x, [images, channels, i.astype("int64"), j.astype("int64")], (0, 1, 2, 3)) * (a * b)
        for i, a in taps[0]
        for j, b in taps[1]
    ]
    is_inside = insides[0] & insides[1]
    return ops.where(is_inside, ops.add_n(terms), 0.0), is_inside


def deformable_roi_pool(
    x: Tensor,
    rois: Tensor,
    images: Tensor,
    shifts: Tensor | None,
    channels: int,
    size: Sequence[int],
    groups: Sequence[int],
    parts: Sequence[int],
    samples: int,
    scale: float,
) -> Tensor:
    """Average ``samples`` squared samples in each bin, moved by ``shifts`` of its box's sides.

    Those are ``[boxes, 2 * classes, *parts]``, and the classes share the ``channels`` of the
    result. The channels of ``x`` are ``[channels, *groups]``, and a bin reads its group's.
    """
    _check("deformable_roi_pooling", x, rois, 4, size)
    rois = ops.trunc(rois + rois.sign() / 2).detach()
    starts = rois[:, :2] * scale - 0.5
    sides = ((rois[:, 2:] + 1) * scale - 0.5 - starts).clip(0.1)
    # The axes are those of the result, and then a bin's rows and columns of samples.
    own = ops.arange(channels).reshape([-1, 1, 1, 1, 1])
    bins = [ops.arange(size[0]).reshape([-1, 1, 1, 1]), ops.arange(size[1]).reshape([-1, 1, 1])]
    within = [_steps(samples, x).unsqueeze(1), _steps(samples, x)]
    places, read = [], own
    for axis in (0, 1):
        fraction = (bins[axis].astype(x.dtype) + within[axis] / samples) / size[axis]
        if shifts is not None:
            pair = own // (channels // (size_of(shifts, 1) // 2)) * 2 + 1 - axis
            part = [at * n // count for at, n, count in zip(bins, parts, size, strict=True)]
            box = ops.arange(size_of(rois, 0)).unsqueeze([1] * 5)
            fraction = fraction + take_at(shifts, [box, pair, *part], (0, 1, 2, 3))
        start, side = (each[:, 1 - axis].unsqueeze([1] * 5) for each in (starts, sides))
        places.append(start + fraction * side)
        read = read * groups[axis] + bins[axis] * groups[axis] // size[axis]
    values, is_inside = _sampled(x, images.unsqueeze([1] * 5), read, *places)
    return values.sum([4, 5]) / is_inside.astype(x.dtype).sum([4, 5]).clip(1)


def roi_perspective_transform(
    x: Tensor, quads: Tensor, images: Tensor, size: Sequence[int], scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Map each convex quadrilateral, clockwise from its top left, to a rectangle of like shape.

    Return the samples, which are 0 to the right of that, a mask of those that are not, and the
    matrices that take a place in the result to one in ``x``.
    """
    _check("roi_perspective_transform", x, quads, 8, size)
    corners = (quads.detach() * scale).reshape([-1, 4, 2])
    lengths = (corners - corners.roll(-1, 1)).square().sum(2).sqrt()
    down = max(size[0], 2) - 1
    across = lengths[:, ::2].sum(1, keepdim=True) * down / lengths[:, 1::2].sum(1, keepdim=True)
    across = (across + 0.5).floor().nan_to_num().clip(1, max(size[1], 2) - 1)

    def cross(u: Tensor, v: Tensor) -> Tensor:
        return u[:, :1] * v[:, 1:] - u[:, 1:] * v[:, :1]

    a, b, c, d = corners.unbind(1)
    skew, area = a - b + c - d, cross(b - c, d - c) + 1e-5
    g, h = cross(skew, d - c) / area, cross(b - c, skew) / area
    columns = [
        ops.concat([b - a + g * b, g], 1) / across,
        ops.concat([d - a + h * d, h], 1) / down,
        ops.concat([a, ops.ones_like(g)], 1),
    ]
    matrices = ops.stack(columns, 2)
    grid = [[[j, i, 1] for j in range(size[1])] for i in range(size[0])]
    u, v, w = (to_tensor(grid, x.dtype) @ matrices.transpose([0, 2, 1]).unsqueeze(1)).split(3, 3)
    channels = ops.arange(size_of(x, 1))
    values, is_inside = _sampled(x, images.unsqueeze([1, 1, 1]), channels, v / w, u / w)
    is_kept = is_inside & (_steps(size[1], x).unsqueeze(1) <= across.unsqueeze([1, 1]))
    results = ops.where(is_kept, values, 0.0), is_kept.astype("int32")
    return (
        results[0].transpose([0, 3, 1, 2]),
        results[1].transpose([0, 3, 1, 2]),
        matrices.flatten(1),
    )
