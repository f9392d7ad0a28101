"""Detectors' functions on boxes that a LoD, or else a tensor of counts, divides among images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.indexing import put_at
from sampan.core.ops.sizes import positions, size_of
from sampan.inference.lod import lod_of, with_lod
from sampan.nn.functional.detection import anchors, boxes, nms, proposals, roi
from sampan.nn.functional.sequence import take_rows
from sampan.nn.ops.segment import row_owners, sequence_offsets
from sampan.static.ir.builder import current_builder

__all__: list[str] = []


def counts_of(rois: Tensor, given: Tensor | None, offsets: Tensor | None = None) -> Tensor:
    """Return how many boxes each image has: as given, by offsets or a LoD, or else all in one."""
    if given is not None:
        return given
    levels = lod_of(rois) if offsets is None else [offsets.flatten()]
    return ops.diff(levels[-1]) if levels else ops.shape(rois)[:1]


def image_offsets(rois: Tensor, counts: Tensor | None = None) -> Tensor:
    """Return the offsets of `counts_of`."""
    levels = lod_of(rois) if counts is None else []
    return levels[-1] if levels else sequence_offsets(counts_of(rois, counts))


def by_image(counts: Tensor, *results: Tensor) -> tuple[Tensor, ...]:
    """Return the results, in a program with the LoD of ``counts``, and then those as int32."""
    if current_builder() is not None:
        lod = [sequence_offsets(counts)]
        results = tuple(with_lod(each, lod) for each in results)
        return (*results, with_lod(counts.astype("int32"), []))
    return (*results, counts.astype("int32"))


def box_clip(input: Tensor, im_info: Tensor, name: str | None = None) -> Tensor:
    """Clip boxes to their images, whose height, width and scale are the rows of ``im_info``."""
    limits = ((im_info[:, :2] / im_info[:, 2:] + 0.5).floor() - 1).flip(1).tile([1, 2])
    if lod := lod_of(input):
        limits = take_rows(limits, row_owners(lod[-1], input))
    return ops.minimum(input, limits.unsqueeze([1] * (input.ndim - 2))).clip(0)


def bipartite_match(distances: Tensor, match_type: str | None, least: float) -> tuple[Tensor, ...]:
    """Return for each image and column the row that matches it, or -1, and their entry."""
    threshold = match_threshold("bipartite_match", match_type, least)
    rows, entries = boxes.bipartite_match(distances, image_offsets(distances), threshold)
    return with_lod(rows.astype("int32"), []), with_lod(entries, [])


def match_threshold(caller: str, match_type: str | None, threshold: float) -> float | None:
    """Return the least overlap at which a column that is left over is matched, if any is."""
    if match_type not in (None, "bipartite", "per_prediction"):
        raise ValueError(
            f"{caller}: match_type is {match_type!r}, but must be 'bipartite' or 'per_prediction'."
        )
    return threshold if match_type == "per_prediction" else None


def _detections(rows: Tensor, index: Tensor, counts: Tensor) -> tuple[Tensor, ...]:
    return by_image(counts, rows, index.astype("int32").unsqueeze(1))


def multiclass_nms(
    bboxes: Tensor, scores: Tensor, counts: Tensor | None, *settings: Any
) -> tuple[Tensor, ...]:
    """Return the detections, their indices and how many each image has.

    Scores of two dimensions have a box for each class, and their rows are divided among the images.
    """
    if getattr(scores, "ndim", None) == 2:
        offsets = image_offsets(bboxes, counts)
        return _detections(*nms.per_class_nms(bboxes, scores, offsets, *settings))
    return _detections(*nms.multiclass_nms(bboxes, scores, *settings))


def matrix_nms(*arguments: Any) -> tuple[Tensor, ...]:
    """Return the detections, their indices and how many each image has."""
    return _detections(*nms.matrix_nms_op(*arguments))


def generate_proposals(*arguments: Any) -> tuple[Tensor, ...]:
    """Return the proposals, their scores and how many each image has."""
    rois, scores, counts = proposals.generate_proposals_op(*arguments)
    return by_image(counts, rois, scores)


def distribute_fpn_proposals(
    rois: Tensor, counts: Tensor | None, *settings: Any
) -> tuple[list[Tensor], list[Tensor], Tensor]:
    """Return each level's boxes, each level's counts by image, and the index that undoes this."""
    *listed, restore = proposals.distribute_fpn_proposals_op(
        rois, image_offsets(rois, counts), *settings
    )
    levels = list(map(by_image, listed[len(listed) // 2 :], listed))
    return [each for each, _ in levels], [each for _, each in levels], with_lod(restore, [])


def collect_fpn_proposals(
    rois: Sequence[Tensor], scores: Sequence[Tensor], counts: Sequence[Tensor] | None, limit: int
) -> tuple[Tensor, ...]:
    """Return the best boxes of all the levels, and how many each image has."""
    offsets = list(map(sequence_offsets, counts) if counts else map(image_offsets, rois))
    best, found = proposals.collect_fpn_proposals(list(rois), list(scores), offsets, limit)
    return by_image(found, best)


def psroi_pool(
    x: Tensor, rois: Tensor, counts: Tensor | None, size: Any, channels: int, scale: float
) -> Tensor:
    """Pool by position, into so many ``channels``."""
    wanted = [-1, channels * size[0] * size[1], -1, -1]
    boxes.require_shape(f"psroi_pool: for {channels} output channels, the input", x, wanted)
    return with_lod(roi.psroi_pool(x, rois, counts_of(rois, counts), size, scale), [])


def retinanet_detection_output(
    deltas: Sequence[Tensor],
    scores: Sequence[Tensor],
    grids: Sequence[Tensor],
    im_info: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    nms_eta: float,
) -> Tensor:
    """Return rows ``[class, score, *box]``, best first, from each level's best anchors.

    Boxes are in the original image, classes start at 1, and the last level has no threshold.
    """
    thresholds = [score_threshold] * (len(scores) - 1) + [0.0]
    levels = [
        anchors.decode_best(*each, nms_top_k)
        for each in zip(deltas, scores, grids, thresholds, strict=True)
    ]
    corners = ops.concat([each for each, _ in levels], 1) / im_info[:, 2:].unsqueeze(1)
    chances = ops.concat([each for _, each in levels], 2)
    settings = 0.0, -1, keep_top_k, nms_threshold, False, nms_eta, -1
    rows, _, counts = nms.multiclass_nms(box_clip(corners, im_info), chances, *settings)
    images = row_owners(sequence_offsets(counts), rows).astype("float64")
    ranks = ops.argsort(ops.argsort(-rows[:, 1], stable=True)).astype("float64")
    rows = take_rows(rows, ops.argsort(images * ops.shape(rows)[0].astype("float64") + ranks))
    return by_image(counts, ops.concat([rows[:, :1] + 1, rows[:, 1:]], 1))[0]


def target_assign(
    x: Tensor, matches: Tensor, negatives: Tensor | None, fill: float
) -> tuple[Tensor, Tensor]:
    """Return for each image and column its matched row of ``x``, or ``fill``, and a weight.

    That is 1 for a match and for each of the columns that ``negatives`` lists, which get ``fill``.
    """
    starts, matches = image_offsets(x)[:-1].unsqueeze(1), matches.astype("int64")
    x = x.detach() if x.ndim == 3 else x.detach().unsqueeze(1)
    rows = (matches + starts) * size_of(x, 1)
    is_weighted = is_matched = matches >= 0
    if negatives is not None:
        owners = row_owners(image_offsets(negatives), negatives)
        place = [owners, negatives.flatten().astype("int64")]
        is_listed = put_at(ops.zeros_like(matches), place, ops.ones_like(owners), (0, 1)) > 0
        is_weighted, is_matched = is_matched | is_listed, is_matched & ~is_listed
    rows = ops.where(is_matched, rows + positions(matches, 1) % size_of(x, 1), -1)
    results = take_rows(x.flatten(0, 1), rows, fill), is_weighted.unsqueeze(2).astype("float32")
    return with_lod(results[0], []), with_lod(results[1], [])
