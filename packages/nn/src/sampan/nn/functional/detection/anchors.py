"""Grids of anchors, and the boxes that are decoded from them, in whole pixels."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from sampan.core import Tensor, ops, to_tensor
from sampan.core.arguments import require_rank
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.ops.sizes import positions, size_of
from sampan.nn.functional.detection.boxes import decode_boxes, require_shape
from sampan.nn.functional.sequence import take_rows

__all__: list[str] = []


def _cells(caller: str, x: Tensor) -> Tensor:
    """Return the column and the row of each place in a feature map, ``[height, width, 1, 2]``."""
    require_rank(caller, x, [4])
    places = ops.broadcast_tensors([positions(x, 3), positions(x, 2)])
    return ops.stack(places, -1)[0, 0].unsqueeze(2).astype(x.dtype)


def _with_variances(caller: str, boxes: Tensor, variance: Sequence[float]) -> tuple[Tensor, Tensor]:
    if len(variance) != 4:
        raise ValueError(f"{caller}: variance is {list(variance)}, but must be four numbers.")
    return boxes, ops.zeros_like(boxes) + to_tensor(list(variance), boxes.dtype)


def anchor_generator(
    input: Tensor,
    sizes: Sequence[float],
    ratios: Sequence[float],
    variance: Sequence[float],
    stride: Sequence[float],
    offset: float,
) -> tuple[Tensor, Tensor]:
    """Return Faster R-CNN's anchors, ``[height, width, ratios * sizes, 4]``, and their variances.

    A ratio is a height over a width, and is applied to a cell of ``stride`` in whole pixels.
    """
    if len(stride) != 2 or not (sizes and ratios) or min(*stride, *ratios) <= 0:
        raise ValueError(
            f"anchor_generator: anchor_sizes is {sizes}, aspect_ratios is {ratios} and stride is "
            f"{stride}, but each needs positive numbers, and the last two of them."
        )
    halves = []
    for ratio, size in itertools.product(ratios, sizes):
        width = math.floor(math.sqrt(math.prod(stride) / ratio) + 0.5)
        sides = width, math.floor(width * ratio + 0.5)
        halves.append([(size / step * n - 1) / 2 for step, n in zip(stride, sides, strict=True)])
    steps, reach = to_tensor(list(stride), input.dtype), to_tensor(halves, input.dtype)
    centers = _cells("anchor_generator", input) * steps + (steps - 1) * offset
    boxes = ops.concat([centers - reach, centers + reach], -1)
    return _with_variances("anchor_generator", boxes, variance)


def density_prior_box(
    input: Tensor,
    image: Tensor,
    densities: Sequence[int],
    sizes: Sequence[float],
    ratios: Sequence[float],
    variance: Sequence[float],
    clip: bool,
    steps: Sequence[float],
    offset: float,
    flatten: bool,
) -> tuple[Tensor, Tensor]:
    """Return priors in fractions of the image, ``density ** 2`` of each size in each cell."""
    if len(densities) != len(sizes) or len(steps) != 2 or not ratios or min(densities or [0]) < 1:
        raise ValueError(
            f"density_prior_box: densities is {densities}, fixed_sizes is {sizes}, fixed_ratios is "
            f"{ratios} and steps is {steps}, but each size needs a positive density, and there "
            "must be a ratio and two steps."
        )
    rows = [
        [density, column + 0.5, row + 0.5, size * ratio**0.5 / 2, size / ratio**0.5 / 2]
        for density, size in zip(map(int, densities), sizes, strict=True)
        for ratio, row, column in itertools.product(ratios, range(density), range(density))
    ]
    counts, places, reach = to_tensor(rows, input.dtype).split([1, 2, 2], 1)
    cells, pixels = (ops.shape(x)[2:].flip(0).astype(input.dtype) for x in (input, image))
    step = to_tensor(list(steps), input.dtype) if all(steps) else pixels / cells
    side = step.mean().floor()
    centers = (_cells("density_prior_box", input) + offset) * step
    centers = centers + (side / counts).floor() * places - side / 2
    boxes = ops.concat(
        [((centers - reach) / pixels).clip(0), ((centers + reach) / pixels).clip(None, 1)], -1
    )
    boxes = boxes.clip(0, 1) if clip else boxes
    return _with_variances("density_prior_box", boxes.flatten(0, 2) if flatten else boxes, variance)


def box_decoder_and_assign(
    priors: Tensor, variance: Tensor, deltas: Tensor, scores: Tensor, limit: float
) -> tuple[Tensor, Tensor]:
    """Decode each prior's ``4 * classes`` deltas, and pick the box of its best class but the first.

    ``limit`` bounds the logarithm of a side's growth.
    """
    require_shape("box_decoder_and_assign: prior_box", priors, [UNKNOWN, 4])
    require_shape("box_decoder_and_assign: box_score", scores, [priors.shape[0], UNKNOWN])
    priors = priors.detach().unsqueeze(1)
    codes = ops.unflatten(deltas.detach(), 1, [size_of(scores, 1), 4]) * variance.flatten()[:4]
    codes = ops.concat([codes[..., :2], codes[..., 2:].clip(None, limit)], -1).detach()
    boxes = decode_boxes(codes, priors, 1.0, False)
    best = ops.where(positions(scores, 1) > 0, scores, -1.0).argmax(1)
    options = ops.concat([priors, boxes[:, 1:]], 1).flatten(0, 1)
    return boxes.flatten(1), take_rows(options, best + positions(best, 0) * size_of(scores, 1))


def decode_best(
    deltas: Tensor, scores: Tensor, anchors: Tensor, threshold: float, top_k: int
) -> tuple[Tensor, Tensor]:
    """Decode the boxes of each image's ``top_k`` pairs of an anchor and a class.

    ``scores`` is ``[images, anchors, classes]``. Return ``[images, top_k, 4]`` boxes and ``[images,
    classes, top_k]`` scores, which are 0 in other classes and where not above ``threshold``.
    """
    require_shape("retinanet_detection_output: scores", scores, [UNKNOWN] * 3)
    require_shape("retinanet_detection_output: bboxes", deltas, [*scores.shape[:2], 4])
    flat, classes = scores.detach().flatten(1), size_of(scores, 2)
    count = size_of(flat, 1)
    if top_k >= 0:
        count = count.clip(None, top_k) if isinstance(count, Tensor) else min(count, top_k)
    best, at = ops.topk(flat, count, 1)
    rows = at // classes
    codes = take_rows(deltas.detach().flatten(0, 1), rows + positions(at, 0) * size_of(scores, 1))
    boxes = decode_boxes(codes, take_rows(anchors.detach().reshape([-1, 4]), rows), 1.0, False)
    is_own = (at % classes).unsqueeze(1) == ops.arange(classes).unsqueeze(1)
    return boxes, ops.where(is_own & (best > threshold).unsqueeze(1), best.unsqueeze(1), 0.0)


def polygon_box_transform(input: Tensor, name: str | None = None) -> Tensor:
    """Turn EAST's offsets into corners. Even channels are across, and a cell is 4 pixels wide."""
    require_rank("polygon_box_transform", input, [4])
    cells = ops.where(positions(input, 1) % 2 == 0, positions(input, 3), positions(input, 2))
    return (cells * 4).astype(input.dtype) - input.detach()
