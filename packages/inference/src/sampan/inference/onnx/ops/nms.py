"""Non-maximum suppression (NMS)."""

from __future__ import annotations

import math
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.indexing import take_at
from sampan.core.ops.sizes import positions, size_of
from sampan.inference.onnx.emit import emit
from sampan.inference.onnx.exporter import (
    UnsupportedError,
    exports,
    literal,
    with_control_flow,
)
from sampan.inference.onnx.sizes import (
    are_fixed,
    count_up,
    larger,
    sizes_of,
    smaller,
)
from sampan.nn.ops.segment import row_owners, sequence_offsets
from sampan.static.control_flow import while_loop


def take(x: Tensor, *indices: Tensor) -> Tensor:
    """Index the leading axes."""
    return take_at(x, list(indices), tuple(range(len(indices))))


def where_true(mask: Tensor) -> list[Tensor]:
    """Return the indices of the true elements, a vector for each axis."""
    found = ops.nonzero(mask)
    return [found[:, axis] for axis in range(mask.ndim)]


def ranking(x: Tensor, descending: bool = False) -> Tensor:
    """Return the stable order along the last axis."""
    return x.argsort(-1, descending=descending, stable=True)


def count_per_image(images: Tensor, count: Any) -> Tensor:
    """Return how often each of ``count`` images occurs."""
    return (images.unsqueeze(1) == count_up(count)).sum(0)


def select(
    boxes: Tensor, scores: Tensor, limit: Any, overlap: float, eta: float, normalized: bool
) -> list[Tensor]:
    """Suppress ``[images, count, 4]`` boxes by ``[images, classes, count]`` scores above -inf.

    Return the image, the class and the box of each that is kept, in that order and best first.
    """
    if eta < 1 and overlap > 0.5:
        raise UnsupportedError("with a threshold that adapts (an eta below 1)")
    boxes = boxes.astype("float32")
    low, high = boxes[..., :2], boxes[..., 2:]
    # ONNX would swap the corners of an inverted box, which here overlaps nothing.
    boxes = ops.concat([low, ops.where(high >= low, high + float(not normalized), low)], -1)
    kept = emit(
        "NonMaxSuppression",
        *(
            boxes,
            scores.astype("float32"),
            [size_of(boxes, 1) if are_fixed(limit) and limit < 0 else limit],
        ),
        *(literal([n], DType.FLOAT32) for n in (min(max(overlap, 0), 1), -math.inf)),
        like=Spec([UNKNOWN, 3], DType.INT64),
    )
    return [kept[:, column] for column in range(3)]


@with_control_flow
def _first_of_touching(boxes: Tensor, groups: Tensor) -> Tensor:
    """Return the indices of the boxes that touch no earlier kept one of their group."""

    def step(kept: Tensor, rest: Tensor) -> tuple[Tensor, Tensor]:
        best, others = take(boxes, rest[:1]), take(boxes, rest[1:])
        touches = ((others[:, :2] <= best[:, 2:]) & (others[:, 2:] >= best[:, :2])).all(1)
        stays = ~touches | (take(groups, rest[1:]) != take(groups, rest[:1]))
        return ops.concat([kept, rest[:1]]), take(rest[1:], *where_true(stays))

    every = positions(groups, 0)
    kept: Tensor = while_loop(lambda _, rest: ops.numel(rest) > 0, step, (every[:0], every))[0]
    return kept


def _select_detections(
    boxes: Tensor, scores: Tensor, limit: int, overlap: float, eta: float, normalized: bool
) -> list[Tensor]:
    """Like `select`, but a box without an area suppresses another that it touches, as in Paddle.

    Clipping to the image makes many such boxes. More than ``limit`` of a class may be kept.
    """
    if not normalized:
        return select(boxes, scores, limit, overlap, eta, normalized)
    width, height = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    is_empty = ops.minimum(width, height) == 0
    most = limit if limit < 0 else is_empty.sum() + limit
    images, labels, at = found = select(boxes, scores, most, overlap, eta, normalized)
    (empty,), (solid,) = map(where_true, (mask := take(is_empty, images, at), ~mask))
    groups = images * size_of(scores, 1) + labels
    (first,) = _first_of_touching(take(take(boxes, images, at), empty), take(groups, empty))
    kept = ops.sort(ops.concat([solid, take(empty, first)]))
    return [take(x, kept) for x in found]


def _candidates(scores: Tensor, axis: int, threshold: float, background: int) -> Tensor:
    """Put -inf for the scores that do not pass. The classes lie along ``axis``."""
    passes = (scores > threshold) & (positions(scores, axis) != background)
    return ops.where(passes, scores, -math.inf)


def _only_best(scores: Tensor, count: int) -> Tensor:
    """Put -inf for all but the ``count`` best along the last axis."""
    if count < 0 or 0 <= scores.shape[-1] <= count:
        return scores
    values, best = ops.topk(scores, smaller(size_of(scores, -1), count))
    empty = ops.full_like(scores, -math.inf)
    return emit("ScatterElements", empty, best, values, axis=scores.ndim - 1, like=scores)


def _best_of_images(images: Tensor, scores: Tensor, count: Any, limit: int) -> Tensor:
    """Return the indices of each image's ``limit`` best, by image and then best first."""
    order = ranking(scores, True)
    order = take(order, ranking(take(images, order)))
    if limit < 0:
        return order
    starts = sequence_offsets(count_per_image(images, count))
    ranks = positions(order, 0) - take(starts, take(images, order))
    return take(order, *where_true(ranks < limit))


def _rows(labels: Tensor, scores: Tensor, boxes: Tensor) -> Tensor:
    columns = [x.astype(boxes.dtype).unsqueeze(1) for x in (labels, scores)]
    return ops.concat([*columns, boxes], 1)


def _detections(boxes: Tensor, images: Tensor, labels: Tensor, at: Tensor, scores: Tensor) -> Any:
    index = images * size_of(boxes, 1) + at
    rows = _rows(labels, scores, take(boxes.flatten(0, 1), index))
    return [rows, index, count_per_image(images, size_of(boxes, 0))]


@exports("multiclass_nms")
def _multiclass_nms(boxes: Tensor, scores: Tensor, *settings: Any) -> Any:
    threshold, top_k, limit, overlap, normalized, eta, background = settings
    candidates = _only_best(_candidates(scores, 1, threshold, background), top_k)
    found = _select_detections(boxes, candidates, limit, overlap, eta, normalized)
    found.append(take(scores, *found))
    if limit >= 0:
        kept = ops.sort(_best_of_images(found[0], found[3], size_of(boxes, 0), limit))
        found = [take(x, kept) for x in found]
    return _detections(boxes, *found)


@exports("per_class_nms")
def _per_class_nms(boxes: Tensor, scores: Tensor, offsets: Tensor, *settings: Any) -> Any:
    """Each class has its own boxes, so the classes take the place of ONNX's images."""
    threshold, top_k, limit, overlap, normalized, eta, background = settings
    (rows, classes), count = sizes_of(scores), size_of(offsets, 0) - 1
    is_own = row_owners(offsets, boxes) == count_up(count).unsqueeze(1)
    passed = _candidates(scores, 1, threshold, background).t().unsqueeze(1)
    candidates = _only_best(ops.where(is_own, passed, -math.inf), top_k)
    labels, images, at = _select_detections(
        boxes.swapaxes(0, 1), candidates, limit, overlap, eta, normalized
    )
    order = ranking((images * classes + labels) * rows + at)
    images, flat, scores = take(images, order), take(at * classes + labels, order), scores.flatten()
    kept = ops.sort(_best_of_images(images, take(scores, flat), count, limit))
    flat = take(flat, kept)
    found = _rows(flat % classes, take(scores, flat), take(boxes.flatten(0, 1), flat))
    return [found, flat, count_per_image(take(images, kept), count)]


@exports("suppress")
def _suppress(boxes: Tensor, scores: Tensor, groups: Tensor | None, overlap: float) -> Tensor:
    # Ranks stand in for the scores, which may be of any dtype.
    order = ranking(scores, True)
    ranks = -positions(order, 0).astype("float32").unsqueeze(0)
    if groups is not None:
        ranks = ops.where(take(groups, order) == ops.unique(groups).unsqueeze(1), ranks, -math.inf)
    kept = select(take(boxes, order).unsqueeze(0), ranks.unsqueeze(0), -1, overlap, 1, True)[2]
    return take(order, ops.sort(kept))


def _overlaps(boxes: Tensor, extra: float) -> Tensor:
    """Return the IoU of every pair of boxes, with 0 where it is not defined."""
    first, second = boxes.unsqueeze(-2), boxes.unsqueeze(-3)
    width, height = (
        ops.minimum(first[..., at + 2], second[..., at + 2])
        - ops.maximum(first[..., at], second[..., at])
        for at in (0, 1)
    )
    shared = (width + extra) * (height + extra)
    areas = (boxes[..., 2] - boxes[..., 0] + extra) * (boxes[..., 3] - boxes[..., 1] + extra)
    union = areas.unsqueeze(-1) + areas.unsqueeze(-2) - shared
    return ops.where((width >= 0) & (height >= 0) & (shared > 0), shared / union, 0.0)


@exports("matrix_nms")
def _matrix_nms(boxes: Tensor, scores: Tensor, *settings: Any) -> Any:
    threshold, top_k, limit, least, is_gaussian, sigma, background, normalized = settings
    candidates = _candidates(scores, 1, threshold, background)
    # The matrices need only be as large as the class with the most candidates.
    most = (candidates > -math.inf).sum(-1).max()
    most = smaller(larger(most if top_k < 0 else smaller(most, top_k), 1), size_of(scores, 2))
    values, best = ops.topk(candidates, most)
    is_earlier = count_up(most).unsqueeze(1) < count_up(most)
    ious = ops.where(
        is_earlier, _overlaps(take(boxes, positions(best, 0), best), 1.0 - normalized), 0.0
    )
    worst = ious.max(-2).unsqueeze(-1)
    factors = ((worst**2 - ious**2) * sigma).exp() if is_gaussian else (1 - ious) / (1 - worst)
    lowered = values * ops.where(is_earlier & (factors < 1), factors, 1.0).min(-2)
    found = where_true((values > -math.inf) & (lowered > least) & (top_k != 0))
    found = [*found[:2], take(best, *found), take(lowered, *found)]
    kept = _best_of_images(found[0], found[3], size_of(boxes, 0), limit)
    return _detections(boxes, *(take(x, kept) for x in found))
