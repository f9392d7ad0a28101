"""The masks that Mask R-CNN learns, drawn from polygons with the pixels that COCO's tools give."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.dtypes import DType
from sampan.nn.functional.detection.boxes import require_shape
from sampan.nn.functional.detection.targets import joined, overlaps, rows_by_image
from sampan.nn.ops.segment import INDICES, count_sequences

__all__: list[str] = []

# An outline is traced on a grid that is this much finer than the mask.
_FINENESS = 5


def _rasterize(xp: Xp, points: Array, side: int) -> Array:
    """Return which pixels of a square are in a polygon, by the crossings above their centers."""
    starts = xp.trunc(points.astype(xp.float64) * _FINENESS + 0.5)
    ends = xp.roll(starts, -1, 0)
    is_wide = abs(ends - starts)[:, :1] >= abs(ends - starts)[:, 1:]
    is_backward = xp.where(is_wide, starts[:, :1] > ends[:, :1], starts[:, 1:] > ends[:, 1:])
    starts, ends = xp.where(is_backward, ends, starts), xp.where(is_backward, starts, ends)
    (x, y), (across, down) = starts.T[..., None], (ends - starts).T[..., None]

    # An edge crosses a column where it steps between the fine columns `middle` and the next.
    middle = xp.arange(side) * _FINENESS + _FINENESS // 2
    crosses = (xp.minimum(x, x + across) <= middle) & (middle < xp.maximum(x, x + across))
    shallow = xp.trunc(y + down / across * (middle - x + (down < 0)) + 0.5)
    steps = (middle + 0.5 - x) * down / across
    steep = y + xp.where(across > 0, xp.ceil(steps) - 1, xp.floor(steps))
    rows = xp.ceil((xp.where(is_wide, shallow, steep) + 0.5) / _FINENESS - 0.5)
    return (crosses & (rows <= xp.arange(side)[:, None, None])).sum(1) % 2 == 1


def _infer_masks(
    points: Spec, levels: Sequence[Spec], usable: Spec, rois: Spec, offsets: Spec, *rest: Any
) -> list[Spec]:
    _, info, side = rest
    if len(levels) != 3:
        raise ValueError(f"gt_segms has {len(levels)} levels of LoD, but must have 3.")
    require_shape("gt_segms", points, [UNKNOWN, 2])
    require_shape("rois", rois, [UNKNOWN, 4])
    require_shape("im_info", info, [images := count_sequences(offsets, rois), 3])
    masks = Spec([UNKNOWN, side * side], DType.INT32)
    return [INDICES, masks, Spec([images], DType.INT64)]


@op(infer=_infer_masks, constants=["points", "rois", "im_info"])
def mask_targets(
    xp: Xp,
    points: Array,
    levels: Sequence[Array],
    is_usable: Array,
    rois: Array,
    offsets: Array,
    labels: Array,
    im_info: Array,
    side: int,
) -> list[Array]:
    """Draw in each box that has a positive label the usable object that it overlaps most.

    ``levels`` divide the objects among the images, the polygons among the objects, and the points
    among the polygons. Return the boxes' rows, their masks, and how many each image has. An image
    with no such box gets its first one, with a mask of -1.
    """
    polygons = [points[rows] for rows in rows_by_image(xp, levels[2], points)]
    shapes = rows_by_image(xp, levels[1], levels[2][1:])
    images = rows_by_image(xp, levels[0], levels[1][1:], is_usable)
    parts = []
    for objects, rows, scale in zip(
        images, rows_by_image(xp, offsets, rois, labels), im_info[:, 2], strict=True
    ):
        outlines = [
            [polygons[at] for at in shapes[each].tolist()]
            for each in objects[is_usable.ravel()[objects]].tolist()
            if len(shapes[each])
        ]
        chosen = rows[labels.ravel()[rows] > 0]
        if not (len(chosen) and outlines):
            blank = xp.full((len(rows[:1]), side * side), -1, xp.int32)
            parts.append([rows[:1], blank, xp.asarray([len(blank)])])
            continue
        corners = [xp.concatenate(each) for each in outlines]
        bounds = xp.stack([xp.concatenate([each.min(0), each.max(0)]) for each in corners])
        boxes, masks = rois[chosen] / scale, xp.zeros((len(chosen), side, side), bool)
        matches = overlaps(xp, boxes, bounds).argmax(1).tolist()
        for mask, box, match in zip(masks, boxes, matches, strict=True):
            for polygon in outlines[match]:
                scaled = (polygon - box[:2]) * side / (box[2:] - box[:2]).clip(1)
                mask |= _rasterize(xp, scaled, side)
        parts.append([chosen, masks.reshape(len(masks), -1), xp.asarray([len(masks)])])
    none = xp.zeros(0, xp.int64)
    return joined(xp, parts, [none, xp.zeros((0, side * side), xp.int32), none])
