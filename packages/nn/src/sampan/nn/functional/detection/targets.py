"""Training targets: which anchors and proposals learn from which true boxes.

Boxes count whole pixels. True boxes are in those of the original image, and a row of ``im_info``
has the height and width of the resized one and the factor between the two. A ``key`` makes a sample
random; without one the first candidates are taken.
"""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core import Tensor, ops
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.dtypes import DType
from sampan.core.ops.random import generator_for
from sampan.core.ops.sizes import positions
from sampan.nn.functional.activation import softplus
from sampan.nn.functional.detection.boxes import require_shape
from sampan.nn.ops.segment import INDICES, checked_lengths, count_sequences

__all__: list[str] = []

# Overlaps that differ by less are tied.
_TIE = 1e-5


def overlaps(xp: Xp, boxes: Array, truths: Array) -> Array:
    """Return the IoU of each box with each of ``truths``."""
    width, height = (
        xp.minimum(boxes[:, None, at + 2], truths[:, at + 2])
        - xp.maximum(boxes[:, None, at], truths[:, at])
        + 1
        for at in (0, 1)
    )
    shared = width.clip(0) * height.clip(0)
    own, theirs = ((each[:, 2:] - each[:, :2] + 1).prod(1) for each in (boxes, truths))
    return xp.where(shared > 0, shared / (own[:, None] + theirs - shared), 0)


def _best_match(xp: Xp, ious: Array) -> tuple[Array, Array]:
    """Return each row's largest entry and its column, or 0 and -1 if there are no columns."""
    if ious.shape[1]:
        return ious.max(1), ious.argmax(1)
    return xp.zeros(len(ious), ious.dtype), xp.full(len(ious), -1)


def _sample(xp: Xp, generator: Array | None, is_candidate: Array, count: int | None) -> Array:
    found = xp.flatnonzero(is_candidate)
    if generator is None or count is None or len(found) <= count:
        return found[:count]
    return found[xp.sort(xp.argsort(generator.random(len(found)))[:count])]


def rows_by_image(xp: Xp, offsets: Array, *divided: Array) -> list[Array]:
    """Return each image's row numbers in arrays that ``offsets`` must divide."""
    for each in divided:
        checked_lengths(xp, offsets, len(each))
    return list(map(xp.arange, offsets[:-1].tolist(), offsets[1:].tolist()))


def joined(xp: Xp, parts: Sequence[Sequence[Array]], empties: Sequence[Array]) -> list[Array]:
    """Concatenate each of the images' results, after its entry in ``empties``."""
    return [xp.concatenate(column) for column in zip(empties, *parts, strict=True)]


def _infer_anchors(
    key: Spec | None, anchors: Spec, truths: Spec, offsets: Spec, _: Spec, info: Spec, *rest: object
) -> list[Spec]:
    require_shape("im_info", info, [images := count_sequences(offsets, truths), 3])
    require_shape("the anchors", anchors, [UNKNOWN, 4])
    require_shape("gt_boxes", truths, [UNKNOWN, 4])
    boxes, counts = Spec([UNKNOWN, 4], anchors.dtype), Spec([images], DType.INT64)
    return [INDICES, INDICES, counts, INDICES, boxes, boxes, counts]


def _deltas(xp: Xp, boxes: Array, truths: Array) -> Array:
    """Return the shifts and the logarithms of the scales that turn boxes into ``truths``."""
    sides, wanted = (each[:, 2:] - each[:, :2] + 1 for each in (boxes, truths))
    shifts = (truths[:, :2] + wanted / 2 - (boxes[:, :2] + sides / 2)) / sides
    return xp.concatenate([shifts, xp.log(wanted / sides)], 1)


@op(infer=_infer_anchors, constants=["anchors", "truths", "is_crowd", "im_info"])
def anchor_targets(
    xp: Xp,
    key: Array | None,
    anchors: Array,
    truths: Array,
    offsets: Array,
    is_crowd: Array,
    im_info: Array,
    batch_size: int,
    fraction: float,
    straddle: float,
    positive: float,
    negative: float,
) -> list[Array]:
    """Choose ``batch_size`` anchors in each image, up to ``fraction`` of them foreground, or all.

    An anchor is foreground if it overlaps a true box by ``positive`` or is that box's best, and
    background if it overlaps none by ``negative``. One that is both counts as background, and adds
    a box of no weight. Unless ``straddle`` is negative, anchors further outside the image are left
    out. Return, with anchors numbered through all the images:

    - the anchors that learn a score, the true box of each or -1, and how many each image has;
    - the anchors that learn a box, their deltas and weights, and how many each image has.
    """
    generator, parts = None if key is None else generator_for(xp, key), []
    is_sampled = batch_size > 0 and fraction > 0
    for image, rows in enumerate(rows_by_image(xp, offsets, truths, is_crowd)):
        rows, ends = rows[is_crowd.ravel()[rows] == 0], im_info[image, 1::-1] + straddle
        is_inside = ((anchors[:, :2] >= -straddle) & (anchors[:, 2:] < ends)).all(1)
        inside = xp.flatnonzero(is_inside | (straddle < 0))
        own = truths[rows] * im_info[image, 2]
        ious = overlaps(xp, anchors[inside], own)
        best, match = _best_match(xp, ious)
        is_best = (_best_match(xp, ious.T)[0] - ious < _TIE).any(1)
        most = int(fraction * batch_size) if is_sampled else None
        objects = _sample(xp, generator, is_best | ((best >= positive) & (match >= 0)), most)
        rest = max(batch_size - len(objects), 0) if batch_size >= 0 else None
        others = _sample(xp, generator, best < negative, rest)
        kept = objects[~xp.isin(objects, others)]
        boxed = xp.concatenate([objects[:1].repeat(len(objects) - len(kept)), kept])
        weights = xp.arange(len(boxed))[:, None].repeat(4, 1) >= len(boxed) - len(kept)
        parts.append(
            [
                inside[xp.concatenate([kept, others])] + image * len(anchors),
                xp.concatenate([rows[match[kept]], xp.full(len(others), -1)]),
                xp.asarray([len(kept) + len(others)]),
                inside[boxed] + image * len(anchors),
                _deltas(xp, anchors[inside[boxed]], own[match[boxed]]),
                weights,
                xp.asarray([len(boxed)]),
            ]
        )
    none = xp.zeros(0, xp.int64)
    return joined(xp, parts, [none, none, none, none, anchors[:0], anchors[:0], none])


def _infer_proposals(
    key: Spec | None,
    rois: Spec,
    roi_offsets: Spec,
    truths: Spec,
    offsets: Spec,
    is_crowd: Spec,
    info: Spec,
    *_: object,
) -> list[Spec]:
    require_shape("im_info", info, [images := count_sequences(offsets, truths), 3])
    require_shape("the offsets of rpn_rois", roi_offsets, offsets.shape)
    require_shape("rpn_rois", rois, [UNKNOWN, 4])
    require_shape("gt_boxes", truths, [UNKNOWN, 4])
    boxes = Spec([UNKNOWN, 4], rois.dtype)
    return [boxes, INDICES, boxes, Spec([images], DType.INT64)]


@op(infer=_infer_proposals, constants=["rois", "truths", "is_crowd", "im_info"])
def proposal_targets(
    xp: Xp,
    key: Array | None,
    rois: Array,
    roi_offsets: Array,
    truths: Array,
    offsets: Array,
    is_crowd: Array,
    im_info: Array,
    batch_size: int,
    fraction: float,
    positive: float,
    negative: tuple[float, ...],
    is_cascade: bool,
) -> list[Array]:
    """Choose ``batch_size`` of each image's true boxes and proposals, the foreground first.

    That overlaps a true box by ``positive``, and the background's best overlap is in the range
    ``negative``. A cascade's later stage has the true boxes among its proposals already, and takes
    all that have an area. Return the boxes, each one's true box or -1, its deltas, and the counts.
    """
    generator, parts = None if key is None else generator_for(xp, key), []
    images = rows_by_image(xp, roi_offsets, rois), rows_by_image(xp, offsets, truths, is_crowd)
    for proposed, rows, scale in zip(*images, im_info[:, 2], strict=True):
        own, boxes = truths[rows], rois[proposed] / scale
        if is_cascade:
            boxes[: len(own)] = rois[proposed[: len(own)]]
        else:
            boxes = xp.concatenate([own, boxes])
        best, match = _best_match(xp, overlaps(xp, boxes, own))
        best[xp.flatnonzero(is_crowd.ravel()[rows][: len(best)])] = -1
        is_valid = (boxes[:, 2:] - boxes[:, :2] + 1 > 0).all(1) | (not is_cascade)
        is_object = is_valid & (best >= positive) & (match >= 0)
        is_other = is_valid & ~is_object & (best >= negative[0]) & (best < negative[1])
        most = None if is_cascade else int(batch_size * fraction)
        objects = _sample(xp, generator, is_object, most)
        rest = None if is_cascade else max(batch_size - len(objects), 0)
        others = _sample(xp, generator, is_other, rest)
        deltas = _deltas(xp, boxes[objects], own[match[objects]])
        parts.append(
            [
                boxes[xp.concatenate([objects, others])] * scale,
                xp.concatenate([rows[match[objects]], xp.full(len(others), -1)]),
                xp.concatenate([deltas, xp.zeros((len(others), 4), deltas.dtype)]),
                xp.asarray([len(objects) + len(others)]),
            ]
        )
    none = xp.zeros(0, xp.int64)
    return joined(xp, parts, [rois[:0], none, rois[:0], none])


def spread_by_class(values: Tensor, labels: Tensor, classes: int, fill: float) -> Tensor:
    """Return rows with a part for each class: ``values`` in a positive label's, or ``fill``."""
    is_own = (labels.reshape([-1, 1]) == ops.arange(classes).astype(labels.dtype)).unsqueeze(2)
    is_own = is_own & (labels.reshape([-1, 1, 1]) > 0)
    return ops.where(is_own, values.unsqueeze(1), fill).flatten(1)


def class_focal_loss(x: Tensor, label: Tensor, count: Tensor, gamma: float, alpha: float) -> Tensor:
    """Return the focal loss of each logit, divided by ``count``.

    Classes are numbered from 1. The label 0 is the background, and -1 is ignored.
    """
    require_shape("sigmoid_focal_loss: x", x, [UNKNOWN, UNKNOWN])
    require_shape("sigmoid_focal_loss: label", label, [x.shape[0], 1])
    is_own = label.astype("int64") == positions(x, 1) + 1
    errors = ops.where(is_own, -x, x)
    losses = softplus(errors) * (-gamma * softplus(-errors)).exp()
    weighted = ops.where(is_own, losses * alpha, losses * (1 - alpha))
    return ops.where(label == -1, 0.0, weighted) / count.reshape([]).clip(1).astype(x.dtype)
