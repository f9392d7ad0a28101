"""Anchors, region proposals, and the pooling of regions."""

from __future__ import annotations

import math
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.ops.indexing import take_at
from sampan.core.ops.sizes import positions, size_of
from sampan.inference.onnx.emit import emit, vector
from sampan.inference.onnx.exporter import (
    exporter,
    exports,
    literal,
)
from sampan.inference.onnx.ops.nms import count_per_image, ranking, select, take, where_true
from sampan.inference.onnx.sizes import (
    count_up,
    expand_to,
    reshape_to,
    sizes_of,
    smaller,
)
from sampan.nn.ops.segment import row_owners

_MAX_LOG_SCALE = math.log(1000 / 16)


@exports("prior_grid")
def _prior_grid(like: Tensor, image: Tensor, sides: Any, steps: Any, offset: float) -> Tensor:
    real = DType.FLOAT64
    cells, pixels = (vector(sizes_of(x)[:1:-1]).astype(real) for x in (like, image))
    rows, columns = ops.meshgrid(count_up(size_of(like, 2)), count_up(size_of(like, 3)))
    places = ops.stack([columns, rows], -1).unsqueeze(2).astype(real)
    centers = (places + offset) * (literal(steps, real) if all(steps) else pixels / cells)
    halves = literal(sides, real, [-1, 2]) / 2
    return ops.concat([(centers - halves) / pixels, (centers + halves) / pixels], -1)


@exports("roi_align")
def _roi_align(x: Tensor, boxes: Tensor, offsets: Tensor, *settings: Any) -> Tensor:
    (height, width), scale, samples, aligned = settings
    mode: dict[str, Any] = {}
    if aligned or exporter().opset >= 16:
        mode["coordinate_transformation_mode"] = "half_pixel" if aligned else "output_half_pixel"
    return emit(
        "RoiAlign",
        *(x, boxes.astype(x.dtype), row_owners(offsets, boxes)),
        output_height=height,
        output_width=width,
        spatial_scale=scale,
        sampling_ratio=max(samples, 0),
        **mode,
    )


@exports("generate_proposals")
def _generate_proposals(
    scores: Tensor, deltas: Tensor, sizes: Tensor, anchors: Tensor, variances: Tensor, *rest: Any
) -> list[Tensor]:
    top_k, limit, overlap, min_size, eta, pixel_offset, is_scaled = rest
    count, extra = size_of(scores, 0), float(pixel_offset)
    ranks = scores.transpose([0, 2, 3, 1]).flatten(1)
    total = size_of(ranks, 1)
    chances, order = ops.topk(ranks, smaller(total, top_k) if top_k > 0 else total)
    shifts = reshape_to(deltas.transpose([0, 2, 3, 1]), [count, total, 4])
    shifts = take(shifts, positions(order, 0), order) * take(variances.reshape([-1, 4]), order)
    priors, sizes = take(anchors.reshape([-1, 4]), order), sizes.astype(deltas.dtype).unsqueeze(1)
    sides = priors[..., 2:] - priors[..., :2] + extra
    centers = shifts[..., :2] * sides + (priors[..., :2] + sides / 2)
    halves = shifts[..., 2:].clip(max=_MAX_LOG_SCALE).exp() * sides / 2
    bounds = take_at(sizes, [literal([1, 0, 1, 0])], (2,)) - extra
    boxes = ops.minimum(ops.concat([centers - halves, centers + halves - extra], 2), bounds).clip(
        min=0
    )
    sides = (boxes[..., 2:] - boxes[..., :2]) / (sizes[..., 2:3] if is_scaled else 1) + extra
    is_large = (sides >= max(min_size, 1)).all(-1)
    if overlap > 0:
        passed = ops.where(is_large, chances, -math.inf).unsqueeze(1)
        images, _, at = select(boxes, passed, limit or -1, overlap, eta, not pixel_offset)
    else:
        images, at = where_true(is_large)
    rows = take(ops.concat([boxes, chances.astype(boxes.dtype).unsqueeze(2)], 2), images, at)
    # An image without proposals gets one of zeros.
    counts = count_per_image(images, count)
    (empty,) = where_true(counts == 0)
    rows = ops.concat([rows, expand_to(literal(0, rows.dtype), [size_of(empty, 0), 5])])
    rows = take(rows, ranking(ops.concat([images, empty])))
    return [rows[:, :4], rows[:, 4:], counts.clip(min=1)]


@exports("distribute_fpn_proposals")
def _distribute_fpn_proposals(rois: Tensor, offsets: Tensor, *settings: Any) -> list[Tensor]:
    low, high, refer_level, refer_scale, pixel_offset = settings
    sides = rois[:, 2:] - rois[:, :2]
    areas = (sides[:, 0] + float(pixel_offset)) * (sides[:, 1] + float(pixel_offset))
    scales = ops.where((sides >= 0).all(1), areas, 0.0).sqrt()
    levels = ((scales / refer_scale + 1e-6).log2() + refer_level).floor().clip(low, high)
    chosen = [where_true(levels == level)[0] for level in range(low, high + 1)]
    images, count = row_owners(offsets, rois), size_of(offsets, 0) - 1
    counts = [count_per_image(take(images, at), count) for at in chosen]
    return [*(take(rois, at) for at in chosen), *counts, ranking(ops.concat(chosen)).unsqueeze(1)]


@exports("collect_fpn_proposals")
def _collect_fpn_proposals(rois: Any, scores: Any, offsets: Any, limit: int) -> list[Tensor]:
    images = ops.concat(list(map(row_owners, offsets, rois)))
    best = ranking(ops.concat([each.flatten() for each in scores]), True)[:limit]
    best = take(best, ranking(take(images, best)))
    counts = count_per_image(take(images, best), size_of(offsets[0], 0) - 1)
    return [take(ops.concat(rois), best), counts]
