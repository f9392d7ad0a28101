"""Detectors' functions on boxes that a LoD, or else a tensor of counts, divides among images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.inference.lod import lod_of, with_lod
from sampan.nn.functional.detection import boxes, nms, proposals, roi
from sampan.nn.functional.sequence import take_rows
from sampan.nn.ops.segment import row_owners, sequence_offsets
from sampan.static.ir.builder import current_builder

__all__: list[str] = []


def counts_of(rois: Tensor, given: Tensor | None = None) -> Tensor:
    """Return how many boxes each image has: as given, by their LoD, or else all in one."""
    if given is not None:
        return given
    return ops.diff(levels[-1]) if (levels := lod_of(rois)) else ops.shape(rois)[:1]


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
    return roi.psroi_pool(x, rois, counts_of(rois, counts), size, scale)
