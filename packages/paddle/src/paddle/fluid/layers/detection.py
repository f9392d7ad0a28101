"""Layers for detectors. A LoD divides true boxes and detections among images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle import _lazy
from paddle.fluid._adapting import builds, layer
from paddle.fluid.layers import _two_stage
from paddle.fluid.layers._learned import conv2d
from paddle.fluid.layers._two_stage import *
from sampan.core import Tensor, ops
from sampan.core.ops.sizes import size_of
from sampan.inference import lod_detection
from sampan.inference.lod import lod_of, offsets_of, with_lod
from sampan.nn import functional as F
from sampan.nn.functional.detection import anchors, boxes, yolo_ssd
from sampan.nn.functional.sequence import take_rows
from sampan.nn.ops.segment import row_owners, sequence_offsets

__all__ = [
    "bipartite_match",
    "box_clip",
    "box_coder",
    "density_prior_box",
    "detection_output",
    "iou_similarity",
    "matrix_nms",
    "multi_box_head",
    "multiclass_nms",
    "polygon_box_transform",
    "prior_box",
    "ssd_loss",
    "target_assign",
    "yolo_box",
    "yolov3_loss",
]
__all__ += _two_stage.__all__

box_clip = layer()(lod_detection.box_clip)
polygon_box_transform = layer()(anchors.polygon_box_transform)
yolo_box = layer()(yolo_ssd.yolo_box)
yolov3_loss = layer("yolov3_loss")(yolo_ssd.yolo_loss)


@layer()
def iou_similarity(
    x: Tensor, y: Tensor, box_normalized: bool = True, name: str | None = None
) -> Tensor:
    """Return the intersection over the union of each box of ``x`` with each of ``y``."""
    return boxes.box_iou(x.unsqueeze(1), y, box_normalized)


@layer()
def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    name: str | None = None,
    axis: int = 0,
) -> Tensor:
    """Encode boxes against priors, or decode them, as `paddle.vision.ops.box_coder` does."""
    return boxes.box_coder(prior_box, prior_box_var, target_box, code_type, box_normalized, axis)


@layer()
def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: float | Sequence[float],
    max_sizes: float | Sequence[float] | None = None,
    aspect_ratios: float | Sequence[float] = (1.0,),
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return SSD's prior boxes and their variances, as `paddle.vision.ops.prior_box` does."""
    shapes = min_sizes, max_sizes, aspect_ratios, variance, flip, clip
    return boxes.prior_box(input, image, *shapes, steps, offset, min_max_aspect_ratios_order)


@layer()
def bipartite_match(
    dist_matrix: Tensor,
    match_type: str | None = None,
    dist_threshold: float | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Return for each image and column the row that matches it, or -1, and their entry."""
    least = 0.5 if dist_threshold is None else dist_threshold
    return lod_detection.bipartite_match(dist_matrix, match_type, least)


@layer()
def multiclass_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    name: str | None = None,
) -> Tensor:
    """Return a row ``[class, score, *box]`` for each box that its class does not suppress."""
    limits = score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta
    return lod_detection.multiclass_nms(bboxes, scores, None, *limits, background_label)[0]


@layer()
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
    name: str | None = None,
) -> Any:
    """Lower scores by their boxes' overlaps, as `paddle.vision.ops.matrix_nms` does."""
    limits = score_threshold, nms_top_k, keep_top_k, post_threshold, use_gaussian, gaussian_sigma
    found = lod_detection.matrix_nms(bboxes, scores, *limits, background_label, normalized)
    return found[:2] if return_index else found[0]


@layer()
def target_assign(
    input: Tensor,
    matched_indices: Tensor,
    negative_indices: Tensor | None = None,
    mismatch_value: int | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the row that matches each image's column, or ``mismatch_value``, and its weight."""
    return lod_detection.target_assign(
        input, matched_indices, negative_indices, mismatch_value or 0
    )


@layer()
def density_prior_box(
    input: Tensor,
    image: Tensor,
    densities: Sequence[int] | None = None,
    fixed_sizes: Sequence[float] | None = None,
    fixed_ratios: Sequence[float] | None = None,
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    flatten_to_2d: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return priors that lie ``density ** 2`` to a cell, and their variances."""
    shapes = densities or [], fixed_sizes or [], fixed_ratios or [], variance
    return anchors.density_prior_box(input, image, *shapes, clip, steps, offset, flatten_to_2d)


@layer()
def detection_output(
    loc: Tensor,
    scores: Tensor,
    prior_box: Tensor,
    prior_box_var: Tensor,
    background_label: int = 0,
    nms_threshold: float = 0.3,
    nms_top_k: int = 400,
    keep_top_k: int = 200,
    score_threshold: float = 0.01,
    nms_eta: float = 1.0,
    return_index: bool = False,
) -> Any:
    """Decode SSD's locations, and apply `multiclass_nms` with the softmax of its scores."""
    decoded = boxes.box_coder(prior_box, prior_box_var, loc, "decode_center_size")
    chances = F.softmax(scores).transpose([0, 2, 1])
    limits = score_threshold, nms_top_k, keep_top_k, nms_threshold, True, nms_eta
    found = lod_detection.multiclass_nms(decoded, chances, None, *limits, background_label)
    return found[:2] if return_index else found[0]


@layer()
def ssd_loss(
    location: Tensor,
    confidence: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    prior_box: Tensor,
    prior_box_var: Tensor | None = None,
    background_label: int = 0,
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3.0,
    neg_overlap: float = 0.5,
    loc_loss_weight: float = 1.0,
    conf_loss_weight: float = 1.0,
    match_type: str = "per_prediction",
    mining_type: str = "max_negative",
    normalize: bool = True,
    sample_size: int | None = None,
) -> Tensor:
    """Return each image's loss, as a column. ``normalize`` divides by all the matched priors."""
    if mining_type != "max_negative" or sample_size is not None:
        raise ValueError(
            f"ssd_loss: mining_type is {mining_type!r} and sample_size is {sample_size}, but only "
            "'max_negative' is offered, which takes no sample_size."
        )
    truth = gt_box, gt_label, offsets_of("ssd_loss", gt_box)
    priors = prior_box, 1.0 if prior_box_var is None else prior_box_var
    matching = (
        background_label,
        lod_detection.match_threshold("ssd_loss", match_type, overlap_threshold),
    )
    misplaced, mistaken, matched = yolo_ssd.ssd_loss(
        location, confidence, *truth, *priors, *matching, neg_pos_ratio, neg_overlap
    )
    loss = misplaced * loc_loss_weight + mistaken * conf_loss_weight
    return with_lod(loss / matched.sum().clip(1).astype(loss.dtype) if normalize else loss, [])


def _ssd_sizes(count: int, base: float, low: int | None, high: int | None) -> tuple[Any, Any]:
    """Spread the priors' sizes evenly between two percentages, after a small first one."""
    if count <= 2 or low is None or high is None:
        raise ValueError(
            "multi_box_head: give min_sizes and max_sizes, or for more than two inputs min_ratio "
            "and max_ratio."
        )
    step = (high - low) // (count - 2)
    pairs = [(10, 20), *((ratio, ratio + step) for ratio in range(low, high + 1, step))]
    return [base * a / 100 for a, _ in pairs], [base * b / 100 for _, b in pairs]


@builds
def multi_box_head(
    inputs: Sequence[Tensor],
    image: Tensor,
    base_size: int,
    num_classes: int,
    aspect_ratios: Sequence[Any] | None,
    min_ratio: int | None = None,
    max_ratio: int | None = None,
    min_sizes: Sequence[Any] | None = None,
    max_sizes: Sequence[Any] | None = None,
    steps: Sequence[float] | None = None,
    step_w: Sequence[float] | None = None,
    step_h: Sequence[float] | None = None,
    offset: float = 0.5,
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = True,
    clip: bool = False,
    kernel_size: int = 1,
    pad: int = 0,
    stride: int = 1,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, ...]:
    """Return SSD's locations and scores on several feature maps, its priors and their variances."""
    if min_sizes is None or max_sizes is None:
        min_sizes, max_sizes = _ssd_sizes(len(inputs), base_size, min_ratio, max_ratio)
    zeros = [0.0] * len(inputs)
    strides = zip(steps or step_w or zeros, steps or step_h or zeros, strict=True)
    parts = []
    for at, (x, step) in enumerate(zip(inputs, strides, strict=True)):
        shapes = min_sizes[at], max_sizes[at], aspect_ratios[at] if aspect_ratios else ()
        priors = prior_box(
            x, image, *shapes, variance, flip, clip, step, offset, None, min_max_aspect_ratios_order
        )
        heads = [
            conv2d(x, priors[0].shape[2] * width, kernel_size, stride, pad)
            .transpose([0, 2, 3, 1])
            .reshape([size_of(x, 0), -1, width])
            for width in (4, num_classes)
        ]
        parts.append([*heads, *(each.flatten(0, 2) for each in priors)])
    return tuple(ops.concat(column, -2) for column in zip(*parts, strict=True))


__getattr__, __dir__ = _lazy.attach(__name__)
