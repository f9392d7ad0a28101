"""Non-maximum suppression (NMS).

`greedy_nms` and `nms_decay` do the quadratic work, for all images and classes in one call. The
other ops choose their candidates and gather the results.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.core import Tensor, ops
from sampan.core.arguments import as_int, as_ints
from sampan.core.dispatch.op import Array, Op, Xp, op
from sampan.core.dispatch.shape_inference import FLOATING, UNKNOWN, Spec, require_kind
from sampan.core.dtypes import DType, as_dtype
from sampan.core.ops.sizes import positions
from sampan.core.tensor import from_array
from sampan.nn.functional.detection.boxes import require_shape
from sampan.nn.functional.sequence import take_rows
from sampan.nn.ops.segment import INDICES, checked_lengths, count_sequences

__all__: list[str] = []


def _iou_with(xp: Xp, box: Array, others: Array, normalized: bool) -> Array:
    """Return a box's IoU with each of ``others``. It is NaN where two without an area touch."""
    extra = int(not normalized)
    sides = xp.minimum(box[2:], others[:, 2:]) - xp.maximum(box[:2], others[:, :2])
    shared = (sides + extra).prod(1)
    areas = (box[2:] - box[:2] + extra).prod() + (others[:, 2:] - others[:, :2] + extra).prod(1)
    return xp.where((sides >= 0).all(1), shared / (areas - shared), 0)


def _groups(xp: Xp, offsets: Array, rows: int) -> list[tuple[int, int]]:
    checked_lengths(xp, offsets, rows)
    return list(zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True))


def _infer_per_box(boxes: Spec, offsets: Spec, *_: object) -> Spec:
    require_kind(FLOATING, boxes=boxes)
    require_shape("boxes", boxes, [UNKNOWN, 4])
    count_sequences(offsets, boxes)
    return Spec(boxes.shape[:1], boxes.dtype)


@op(infer=lambda *given: Spec(_infer_per_box(*given).shape, DType.BOOL), constants=["boxes"])
def greedy_nms(
    xp: Xp,
    boxes: Array,
    offsets: Array,
    threshold: float,
    eta: float,
    normalized: bool,
    limit: int,
    drops_empty: bool,
) -> Array:
    """Return whether each box overlaps no earlier kept one of its group by more than ``threshold``.

    While that is above 0.5, each kept box multiplies it by ``eta``. A group keeps ``limit`` boxes
    at most, or any number if that is negative. With ``drops_empty``, a box without an area
    suppresses another that it touches.
    """
    is_kept = xp.zeros(len(boxes), bool)
    for start, stop in _groups(xp, offsets, len(boxes)):
        rest, worst = xp.arange(start, stop), xp.zeros(stop - start, boxes.dtype)
        count, bound = 0, threshold
        while len(rest) and count != limit:
            is_kept[rest[0]], count = True, count + 1
            bound *= eta if eta < 1 and bound > 0.5 else 1
            ious = _iou_with(xp, boxes[rest[0]], boxes[rest[1:]], normalized)
            worst = (xp.maximum if drops_empty else xp.fmax)(worst[1:], ious)
            rest, worst = rest[1:][worst <= bound], worst[worst <= bound]
    return is_kept


@op(infer=_infer_per_box, constants=["boxes"])
def nms_decay(xp: Xp, boxes: Array, offsets: Array, sigma: float | None, normalized: bool) -> Array:
    """Return the factor of each box's score in Matrix NMS: Gaussian, or linear without a ``sigma``.

    An earlier box of its group lowers it by their overlap, as far as that box is not itself
    overlapped by an earlier one.
    """
    decay, worst = xp.ones(len(boxes), boxes.dtype), xp.zeros(len(boxes), boxes.dtype)
    for start, stop in _groups(xp, offsets, len(boxes)):
        for at in range(start, stop - 1):
            later, own = slice(at + 1, stop), worst[at]
            ious = _iou_with(xp, boxes[at], boxes[later], normalized)
            factors = (
                (1 - ious) / (1 - own) if sigma is None else xp.exp((own**2 - ious**2) * sigma)
            )
            decay[later], worst[later] = xp.fmin(decay[later], factors), xp.fmax(worst[later], ious)
    return decay


def run_on_groups(xp: Xp, kernel: Op[Tensor], boxes: Array, groups: Array, *settings: Any) -> Array:
    """From a body, call one of the two ops above on boxes whose ``groups`` never fall.

    Each step depends on the last, so the host's kernel serves every device.
    """
    own, ids = (x if isinstance(x, np.ndarray) else x.get() for x in (boxes, groups))
    offsets = np.concatenate([[0], np.flatnonzero(np.diff(ids)) + 1, [len(ids)]])
    inputs = from_array(own, as_dtype(own.dtype)), from_array(offsets, DType.INT64)
    return xp.asarray(kernel.compute(*inputs, *settings).numpy())


def best_of_groups(xp: Xp, groups: Array, scores: Array, limit: int) -> Array:
    """Return the indices of each group's ``limit`` best, by group and then best first."""
    order = xp.argsort(-scores, kind="stable")
    order = order[xp.argsort(groups[order], kind="stable")]
    if limit < 0:
        return order
    ranks = xp.arange(len(order)) - xp.searchsorted(groups[order], groups[order])
    return order[ranks < limit]


def count_per_image(xp: Xp, images: Array, count: int) -> Array:
    """Return how often each image occurs among ``images``, which never fall."""
    return xp.diff(xp.searchsorted(images, xp.arange(count + 1)))


def _infer_suppress(boxes: Spec, scores: Spec, groups: Spec | None, threshold: float) -> Spec:
    require_shape("boxes", boxes, [UNKNOWN, 4])
    for name, spec in (("scores", scores), ("category_idxs", groups)):
        if spec is not None:
            require_shape(name, spec, boxes.shape[:1])
    return INDICES


@op(infer=_infer_suppress, constants=["boxes", "scores"])
def suppress(xp: Xp, boxes: Array, scores: Array, groups: Array | None, threshold: float) -> Array:
    """Return, best first, the boxes that no better one of their group overlaps too much."""
    groups = xp.zeros(len(boxes), xp.int8) if groups is None else groups
    boxes = boxes if boxes.dtype.kind == "f" else boxes.astype(xp.float64)
    order = best_of_groups(xp, groups, scores, -1)
    settings = threshold, 1.0, True, -1, False
    kept = xp.sort(order[run_on_groups(xp, greedy_nms, boxes[order], groups[order], *settings)])
    return kept[xp.argsort(-scores[kept], kind="stable")]


def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """Return, best first, the boxes that no better one of their category overlaps too much.

    Without ``scores``, earlier boxes are better. Only the listed ``categories`` are kept.
    """
    ranks = -positions(boxes, 0).flatten().astype(boxes.dtype) if scores is None else scores
    kept = suppress(boxes, ranks, category_idxs, float(iou_threshold))
    if category_idxs is not None and categories is not None:
        listed = ops.assign(list(as_ints("nms", "categories", categories)))
        kept = kept[(take_rows(category_idxs, kept).unsqueeze(1) == listed).any(1)]
    return kept[:top_k]


def _is_candidate(xp: Xp, scores: Array, threshold: float, background: int) -> Array:
    """Return which scores pass. Their second axis is that of the classes."""
    passes = scores > threshold
    if 0 <= background < scores.shape[1]:
        passes[:, background] = False
    return passes


def _candidates(
    xp: Xp, boxes: Array, scores: Array, threshold: float, top_k: int, background: int
) -> tuple[Array, Array, Array]:
    """Return the image, class and box of each class's ``top_k`` scores, in that order."""
    # Paddle compares the sizes only in a run, so programs declare any.
    require_shape("scores", scores, [len(boxes), UNKNOWN, boxes.shape[1]])
    passes = _is_candidate(xp, scores, threshold, background)
    if 0 < top_k < scores.shape[2] and passes.sum() > 2 * top_k * passes[..., 0].size:
        # Selecting is far cheaper than sorting all that pass.
        passes &= scores >= xp.partition(xp.where(passes, scores, -xp.inf), -top_k)[..., [-top_k]]
    flat = xp.flatnonzero(passes)
    flat = flat[best_of_groups(xp, flat // max(scores.shape[2], 1), scores.ravel()[flat], top_k)]
    rows, at = xp.divmod(flat, max(scores.shape[2], 1))
    return (*xp.divmod(rows, max(scores.shape[1], 1)), at)


def _rows(xp: Xp, labels: Array, scores: Array, boxes: Array) -> Array:
    return xp.concatenate([labels[:, None].astype(boxes.dtype), scores[:, None], boxes], 1)


def _infer_detections(boxes: Spec, scores: Spec, *_: object) -> list[Spec]:
    require_kind(FLOATING, bboxes=boxes, scores=scores)
    require_shape("bboxes", boxes, [UNKNOWN, UNKNOWN, 4])
    require_shape("scores", scores, [UNKNOWN] * 3)
    return [Spec([UNKNOWN, 6], boxes.dtype), INDICES, Spec(boxes.shape[:1], DType.INT64)]


@op(infer=_infer_detections, constants=["boxes", "scores"])
def multiclass_nms(
    xp: Xp,
    boxes: Array,
    scores: Array,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    normalized: bool,
    nms_eta: float,
    background_label: int,
) -> list[Array]:
    """Suppress each class's boxes, ``[images, count, 4]``, by ``[images, classes, count]`` scores.

    Return a row ``[class, score, *box]`` for each that is kept, its index among all the boxes, and
    how many each image has. A negative ``top_k`` is no limit.
    """
    images, labels, at = _candidates(
        xp, boxes, scores, score_threshold, nms_top_k, background_label
    )
    settings = nms_threshold, nms_eta, normalized, keep_top_k, True
    groups = images * scores.shape[1] + labels
    kept = xp.flatnonzero(run_on_groups(xp, greedy_nms, boxes[images, at], groups, *settings))
    found = scores[images[kept], labels[kept], at[kept]]
    kept = kept[xp.sort(best_of_groups(xp, images[kept], found, keep_top_k))]
    images, labels, at = images[kept], labels[kept], at[kept]
    rows = _rows(xp, labels, scores[images, labels, at], boxes[images, at])
    return [rows, images * boxes.shape[1] + at, count_per_image(xp, images, len(boxes))]


def _infer_per_class(boxes: Spec, scores: Spec, offsets: Spec, *_: object) -> list[Spec]:
    require_kind(FLOATING, bboxes=boxes, scores=scores)
    require_shape("bboxes", boxes, [UNKNOWN, UNKNOWN, 4])
    require_shape("scores", scores, boxes.shape[:2])
    counts = Spec([count_sequences(offsets, boxes)], DType.INT64)
    return [Spec([UNKNOWN, 6], boxes.dtype), INDICES, counts]


@op(infer=_infer_per_class, constants=["boxes", "scores"])
def per_class_nms(
    xp: Xp,
    boxes: Array,
    scores: Array,
    offsets: Array,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    normalized: bool,
    nms_eta: float,
    background_label: int,
) -> list[Array]:
    """Like `multiclass_nms`, for ``[count, classes]`` scores that each have a box of their own.

    ``offsets`` divide the rows among the images, and a class's results are in the rows' order.
    """
    lengths, classes = checked_lengths(xp, offsets, len(boxes)), max(scores.shape[1], 1)
    flat = xp.flatnonzero(_is_candidate(xp, scores, score_threshold, background_label))
    boxes, scores = boxes.reshape(-1, 4), scores.ravel()
    groups = (xp.searchsorted(offsets, flat // classes, "right") - 1) * classes + flat % classes
    order = best_of_groups(xp, groups, scores[flat], nms_top_k)
    settings = nms_threshold, nms_eta, normalized, keep_top_k, True
    order = order[run_on_groups(xp, greedy_nms, boxes[flat[order]], groups[order], *settings)]
    order = order[xp.lexsort(xp.stack([order, groups[order]]))]
    best = best_of_groups(xp, groups[order] // classes, scores[flat[order]], keep_top_k)
    flat, images = flat[order[xp.sort(best)]], groups[order[xp.sort(best)]] // classes
    rows = _rows(xp, flat % classes, scores[flat], boxes[flat])
    return [rows, flat, count_per_image(xp, images, len(lengths))]


@op(infer=_infer_detections, constants=["boxes", "scores"])
def matrix_nms_op(
    xp: Xp,
    boxes: Array,
    scores: Array,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float,
    use_gaussian: bool,
    gaussian_sigma: float,
    background_label: int,
    normalized: bool,
) -> list[Array]:
    """Like `multiclass_nms`, but overlaps lower the scores, and an image's best come first."""
    images, labels, at = _candidates(
        xp, boxes, scores, score_threshold, nms_top_k, background_label
    )
    settings = gaussian_sigma if use_gaussian else None, normalized
    groups = images * scores.shape[1] + labels
    decay = run_on_groups(xp, nms_decay, boxes[images, at], groups, *settings)
    lowered = scores[images, labels, at] * decay
    kept = xp.flatnonzero(lowered > post_threshold)
    kept = kept[best_of_groups(xp, images[kept], lowered[kept], keep_top_k)]
    images, at = images[kept], at[kept]
    rows = _rows(xp, labels[kept], lowered[kept], boxes[images, at])
    return [rows, images * boxes.shape[1] + at, count_per_image(xp, images, len(boxes))]


def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Lower each class's scores by their boxes' overlaps, and keep those above ``post_threshold``.

    ``bboxes`` is ``[images, count, 4]`` and ``scores`` is ``[images, classes, count]``. Return rows
    of ``[class, score, *box]``, how many each image has, and their indices among all the boxes.
    Either of the last two is None unless it is asked for. A negative ``top_k`` is no limit.
    """
    rows, index, counts = matrix_nms_op(
        bboxes,
        scores,
        float(score_threshold),
        as_int("matrix_nms", "nms_top_k", nms_top_k),
        as_int("matrix_nms", "keep_top_k", keep_top_k),
        float(post_threshold),
        bool(use_gaussian),
        float(gaussian_sigma),
        as_int("matrix_nms", "background_label", background_label),
        bool(normalized),
    )
    return (
        rows,
        counts.astype("int32") if return_rois_num else None,
        index.astype("int32").unsqueeze(1) if return_index else None,
    )
