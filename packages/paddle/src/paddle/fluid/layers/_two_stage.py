"""Layers for Faster R-CNN, Mask R-CNN, FPN and RetinaNet. A LoD divides boxes among images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.fluid._adapting import Helper, layer
from sampan.core import Tensor, ops, to_tensor
from sampan.core.arguments import as_list
from sampan.core.ops.assertions import checked
from sampan.core.random import next_key
from sampan.inference import lod_detection
from sampan.inference.lod import lod_of, with_lod
from sampan.inference.lod_detection import by_image, counts_of, image_offsets
from sampan.nn.functional.arguments import as_per_axis
from sampan.nn.functional.detection import anchors, masks, roi, roi_variants, targets
from sampan.nn.functional.sequence import take_rows
from sampan.nn.ops.segment import row_owners

__all__ = [
    "anchor_generator",
    "box_decoder_and_assign",
    "collect_fpn_proposals",
    "deformable_roi_pooling",
    "distribute_fpn_proposals",
    "generate_mask_labels",
    "generate_proposal_labels",
    "generate_proposals",
    "prroi_pool",
    "psroi_pool",
    "retinanet_detection_output",
    "retinanet_target_assign",
    "roi_align",
    "roi_perspective_transform",
    "roi_pool",
    "rpn_target_assign",
    "sigmoid_focal_loss",
]


@layer()
def anchor_generator(
    input: Tensor,
    anchor_sizes: float | Sequence[float] | None = None,
    aspect_ratios: float | Sequence[float] | None = None,
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    stride: Sequence[float] | None = None,
    offset: float = 0.5,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the anchors at each place of ``input``, ``[h, w, count, 4]``, and their variances."""
    sizes, ratios, steps = (as_list(each or []) for each in (anchor_sizes, aspect_ratios, stride))
    return anchors.anchor_generator(input, sizes, ratios, variance, steps, offset)


@layer()
def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    im_info: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    name: str | None = None,
    return_rois_num: bool = False,
) -> tuple[Tensor, ...]:
    """Return the proposals, their scores and, if asked, the row at which each image's end."""
    limits = int(pre_nms_top_n), int(post_nms_top_n), float(nms_thresh), float(min_size), float(eta)
    rois, chances, counts = lod_detection.generate_proposals(
        scores, bbox_deltas, im_info, anchors, variances, *limits, True, True
    )
    return (rois, chances, counts.astype("int64").cumsum(0)) if return_rois_num else (rois, chances)


@layer()
def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor]:
    """Return each level's boxes, and the index that restores their order."""
    levels, _, restore = lod_detection.distribute_fpn_proposals(
        fpn_rois, None, min_level, max_level, refer_level, refer_scale, True
    )
    return levels, restore


@layer()
def collect_fpn_proposals(
    multi_rois: Sequence[Tensor],
    multi_scores: Sequence[Tensor],
    min_level: int,
    max_level: int,
    post_nms_top_n: int,
    name: str | None = None,
) -> Tensor:
    """Return the best ``post_nms_top_n`` boxes of all the levels and images."""
    count = max_level - min_level + 1
    levels = multi_rois[:count], multi_scores[:count]
    return lod_detection.collect_fpn_proposals(*levels, None, post_nms_top_n)[0]


@layer()
def roi_align(
    input: Tensor,
    rois: Tensor,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    name: str | None = None,
    rois_lod: Tensor | None = None,
) -> Tensor:
    """Average bilinear samples of each box in a grid. Offsets in ``rois_lod`` replace a LoD."""
    counts, size = counts_of(rois, None, rois_lod), (pooled_height, pooled_width)
    pooled = roi.roi_align(input, rois, counts, size, spatial_scale, sampling_ratio, False)
    return with_lod(pooled, lod_of(rois))


@layer()
def roi_pool(
    input: Tensor,
    rois: Tensor,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    rois_lod: Tensor | None = None,
) -> Tensor:
    """Take the maxima of each box in a grid. ``rois_lod`` has offsets, in place of a LoD."""
    counts, size = counts_of(rois, None, rois_lod), (pooled_height, pooled_width)
    return with_lod(roi.roi_pool(input, rois, counts, size, spatial_scale), [])


@layer()
def psroi_pool(
    input: Tensor,
    rois: Tensor,
    output_channels: int,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    name: str | None = None,
) -> Tensor:
    """Average each box in a grid whose bins each read channels of their own."""
    size = pooled_height, pooled_width
    return lod_detection.psroi_pool(input, rois, None, size, output_channels, spatial_scale)


@layer()
def prroi_pool(
    input: Tensor,
    rois: Tensor,
    spatial_scale: float = 1.0,
    pooled_height: int = 1,
    pooled_width: int = 1,
    batch_roi_nums: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Integrate each box in a grid. Counts in ``batch_roi_nums`` replace a LoD."""
    images = row_owners(image_offsets(rois, batch_roi_nums), rois)
    size = pooled_height, pooled_width
    return with_lod(roi_variants.prroi_pool(input, rois, images, size, spatial_scale), [])


@layer("deformable_psroi_pooling")
def deformable_roi_pooling(
    input: Tensor,
    rois: Tensor,
    trans: Tensor,
    no_trans: bool = False,
    spatial_scale: float = 1.0,
    group_size: Sequence[int] = (1, 1),
    pooled_height: int = 1,
    pooled_width: int = 1,
    part_size: Sequence[int] | None = None,
    sample_per_part: int = 1,
    trans_std: float = 0.1,
    position_sensitive: bool = False,
    name: str | None = None,
) -> Tensor:
    """Average each box in a grid whose bins are moved by ``trans * trans_std`` of its sides."""
    caller, size = "deformable_roi_pooling", (pooled_height, pooled_width)
    groups = as_per_axis(caller, "group_size", group_size, 2)
    parts = as_per_axis(caller, "part_size", part_size or size, 2)
    channels = Helper(caller, caller, input.dtype).channels(input, "NCHW")
    channels //= pooled_height * pooled_width if position_sensitive else 1
    images, shifts = row_owners(image_offsets(rois), rois), None if no_trans else trans * trans_std
    pooled = roi_variants.deformable_roi_pool(
        input, rois, images, shifts, channels, size, groups, parts, sample_per_part, spatial_scale
    )
    return with_lod(pooled, [])


@layer()
def roi_perspective_transform(
    input: Tensor,
    rois: Tensor,
    transformed_height: int,
    transformed_width: int,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Straighten quadrilaterals. Return their samples, a mask of the valid ones, and the maps."""
    images, size = row_owners(image_offsets(rois), rois), (transformed_height, transformed_width)
    samples, *rest = roi_variants.roi_perspective_transform(
        input, rois, images, size, spatial_scale
    )
    return with_lod(samples, lod_of(rois)), *(with_lod(each, []) for each in rest)


def _assigned(
    bbox_pred: Tensor, logits: Tensor, classes: Tensor, found: Sequence[Tensor]
) -> tuple[Tensor, ...]:
    """Return the chosen anchors' predictions and targets, given `targets.anchor_targets`."""
    scored, truths, score_counts, boxed, deltas, weights, box_counts = found
    labels = take_rows(classes.reshape([-1, 1]).astype("int32"), truths, 0)
    predictions = take_rows(logits, scored), take_rows(bbox_pred.reshape([-1, 4]), boxed)
    wanted = by_image(score_counts, labels)[0], *by_image(box_counts, deltas, weights)[:2]
    return *(with_lod(each, []) for each in predictions), *wanted


@layer()
def rpn_target_assign(
    bbox_pred: Tensor,
    cls_logits: Tensor,
    anchor_box: Tensor,
    anchor_var: Tensor,
    gt_boxes: Tensor,
    is_crowd: Tensor,
    im_info: Tensor,
    rpn_batch_size_per_im: int = 256,
    rpn_straddle_thresh: float = 0.0,
    rpn_fg_fraction: float = 0.5,
    rpn_positive_overlap: float = 0.7,
    rpn_negative_overlap: float = 0.3,
    use_random: bool = True,
) -> tuple[Tensor, ...]:
    """Sample anchors. Return their scores and deltas, the targets of both, and the deltas' weights.

    As in Paddle, the targets are not divided by ``anchor_var``.
    """
    found = targets.anchor_targets(
        next_key() if use_random else None,
        *(anchor_box, gt_boxes, image_offsets(gt_boxes), is_crowd, im_info),
        *(rpn_batch_size_per_im, rpn_fg_fraction, rpn_straddle_thresh),
        *(rpn_positive_overlap, rpn_negative_overlap),
    )
    return _assigned(bbox_pred, cls_logits.reshape([-1, 1]), ops.ones_like(is_crowd), found)


@layer()
def retinanet_target_assign(
    bbox_pred: Tensor,
    cls_logits: Tensor,
    anchor_box: Tensor,
    anchor_var: Tensor,
    gt_boxes: Tensor,
    gt_labels: Tensor,
    is_crowd: Tensor,
    im_info: Tensor,
    num_classes: int = 1,
    positive_overlap: float = 0.5,
    negative_overlap: float = 0.4,
) -> tuple[Tensor, ...]:
    """Like `rpn_target_assign` for all anchors. Also return each image's foreground, plus one."""
    found = targets.anchor_targets(
        *(None, anchor_box, gt_boxes, image_offsets(gt_boxes), is_crowd, im_info),
        *(-1, -1.0, -1.0, positive_overlap, negative_overlap),
    )
    counts = by_image(ops.ones_like(found[-1]), (found[-1] + 1).astype("int32").unsqueeze(1))[0]
    return *_assigned(bbox_pred, cls_logits.reshape([-1, num_classes]), gt_labels, found), counts


@layer()
def generate_proposal_labels(
    rpn_rois: Tensor,
    gt_classes: Tensor,
    is_crowd: Tensor,
    gt_boxes: Tensor,
    im_info: Tensor,
    batch_size_per_im: int = 256,
    fg_fraction: float = 0.25,
    fg_thresh: float = 0.25,
    bg_thresh_hi: float = 0.5,
    bg_thresh_lo: float = 0.0,
    bbox_reg_weights: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    class_nums: int | None = None,
    use_random: bool = True,
    is_cls_agnostic: bool = False,
    is_cascade_rcnn: bool = False,
) -> tuple[Tensor, ...]:
    """Sample proposals. Return them, their classes, and by class their deltas and two weights."""
    if class_nums is None:
        raise ValueError("generate_proposal_labels: class_nums must be given.")
    rois, truths, deltas, counts = targets.proposal_targets(
        next_key() if use_random else None,
        *(rpn_rois, image_offsets(rpn_rois), gt_boxes, image_offsets(gt_boxes), is_crowd, im_info),
        *(batch_size_per_im, fg_fraction, fg_thresh, (bg_thresh_lo, bg_thresh_hi), is_cascade_rcnn),
    )
    labels = take_rows(gt_classes.reshape([-1, 1]).astype("int32"), truths, 0)
    slots = labels.clip(None, 1) if is_cls_agnostic else labels
    slots = checked(
        slots, slots < class_nums, f"The class {{}} is not below class_nums, {class_nums}."
    )
    codes, weights = (
        targets.spread_by_class(each, slots, class_nums, 0.0)
        for each in (deltas / to_tensor(bbox_reg_weights, deltas.dtype), ops.ones_like(deltas))
    )
    return by_image(counts, rois, labels, codes, weights, weights)[:-1]


@layer()
def generate_mask_labels(
    im_info: Tensor,
    gt_classes: Tensor,
    is_crowd: Tensor,
    gt_segms: Tensor,
    rois: Tensor,
    labels_int32: Tensor,
    num_classes: int,
    resolution: int,
) -> tuple[Tensor, ...]:
    """Return the foreground boxes, their rows in their images, and masks that are -1 elsewhere."""
    is_usable, offsets = (gt_classes.flatten() > 0) & (is_crowd.flatten() == 0), image_offsets(rois)
    rows, drawn, counts = masks.mask_targets(
        gt_segms, lod_of(gt_segms), is_usable, rois, offsets, labels_int32, im_info, resolution
    )
    within = rows - take_rows(offsets, take_rows(row_owners(offsets, rois), rows))
    by_class = targets.spread_by_class(drawn, take_rows(labels_int32, rows), num_classes, -1)
    chosen = take_rows(rois.detach(), rows)
    return by_image(counts, chosen, within.astype("int32").unsqueeze(1), by_class)[:-1]


@layer()
def box_decoder_and_assign(
    prior_box: Tensor,
    prior_box_var: Tensor,
    target_box: Tensor,
    box_score: Tensor,
    box_clip: float,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return each prior's decoded box for every class, and that of its best class."""
    return anchors.box_decoder_and_assign(prior_box, prior_box_var, target_box, box_score, box_clip)


@layer()
def sigmoid_focal_loss(
    x: Tensor, label: Tensor, fg_num: Tensor, gamma: float = 2.0, alpha: float = 0.25
) -> Tensor:
    """Return each logit's focal loss over ``fg_num``. Classes start at 1, and -1 is ignored."""
    return targets.class_focal_loss(x, label, fg_num, gamma, alpha)


@layer()
def retinanet_detection_output(
    bboxes: Sequence[Tensor],
    scores: Sequence[Tensor],
    anchors: Sequence[Tensor],
    im_info: Tensor,
    score_threshold: float = 0.05,
    nms_top_k: int = 1000,
    keep_top_k: int = 100,
    nms_threshold: float = 0.3,
    nms_eta: float = 1.0,
) -> Tensor:
    """Decode each level's best anchors, and return a row ``[class, score, *box]`` for each kept."""
    limits: Any = score_threshold, nms_top_k, keep_top_k, nms_threshold, nms_eta
    return lod_detection.retinanet_detection_output(bboxes, scores, anchors, im_info, *limits)
