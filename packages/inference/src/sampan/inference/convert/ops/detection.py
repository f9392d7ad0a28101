"""The ops of object detectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.ops.sizes import size_of
from sampan.inference import lod_detection
from sampan.inference.convert.exporter import emit, export_op, exports
from sampan.inference.convert.ops.sequence import row_owners, sequence_lengths
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    FLOAT32_LIST,
    INT32,
    INT32_LIST,
    INT64_LIST,
    PIR_OPS,
    STRING,
    Attr,
    Input,
    Output,
    Parameter,
    import_op,
    imports,
)
from sampan.inference.lod import with_lod
from sampan.inference.lod_detection import counts_of
from sampan.nn.functional.detection import anchors, boxes, nms, roi, targets, yolo_ssd
from sampan.nn.functional.detection.roi_ops import roi_argmax
from sampan.nn.functional.sequence import take_rows
from sampan.nn.ops.segment import sequence_offsets

import_op(
    "box_coder",
    lambda priors, spread, target, listed, *rest: boxes.box_coder(
        priors, listed or spread, target, *rest
    ),
    inputs=[
        Input("prior_box", legacy="PriorBox"),
        Input("prior_box_var", legacy="PriorBoxVar"),
        Input("target_box", legacy="TargetBox"),
    ],
    attrs=[
        Attr("variance", FLOAT32_LIST, []),
        Attr("code_type", STRING, "encode_center_size"),
        Attr("box_normalized", BOOL, True),
        Attr("axis", INT32, 0),
    ],
    outputs=["OutputBox"],
)
_prior_box: Any = boxes.prior_box
import_op(
    "prior_box",
    lambda *given: _prior_box(*given[:8], given[8:10], *given[10:]),
    inputs=["input", "image"],
    attrs=[
        Attr("min_sizes", FLOAT32_LIST),
        Attr("max_sizes", FLOAT32_LIST, []),
        Attr("aspect_ratios", FLOAT32_LIST, []),
        Attr("variances", FLOAT32_LIST),
        Attr("flip", BOOL, True),
        Attr("clip", BOOL, True),
        Attr("step_w", FLOAT32, 0.0),
        Attr("step_h", FLOAT32, 0.0),
        Attr("offset", FLOAT32, 0.5),
        Attr("min_max_aspect_ratios_order", BOOL, False),
    ],
    outputs=["Boxes", "Variances"],
)
_yolo_box: Any = yolo_ssd.yolo_box
import_op(
    "yolo_box",
    lambda *given: _yolo_box(*given[:7], None, *given[7:]),
    inputs=["x", Input("img_size", legacy="ImgSize")],
    attrs=[
        Attr("anchors", INT32_LIST),
        Attr("class_num", INT32),
        Attr("conf_thresh", FLOAT32, 0.01),
        Attr("downsample_ratio", INT32, 32),
        Attr("clip_bbox", BOOL, True),
        Attr("scale_x_y", FLOAT32, 1.0),
        Attr("iou_aware", BOOL, False),
        Attr("iou_aware_factor", FLOAT32, 0.5),
    ],
    outputs=["Boxes", "Scores"],
)


@imports(
    "yolo_loss",
    legacy="yolov3_loss",
    inputs=[
        "x",
        Input("gt_box", legacy="GTBox"),
        Input("gt_label", legacy="GTLabel"),
        Input("gt_score", legacy="GTScore"),
    ],
    attrs=[
        Attr("anchors", INT32_LIST, []),
        Attr("anchor_mask", INT32_LIST, []),
        Attr("class_num", INT32),
        Attr("ignore_thresh", FLOAT32, 0.7),
        Attr("downsample_ratio", INT32, 32),
        Attr("use_label_smooth", BOOL, True),
        Attr("scale_x_y", FLOAT32, 1.0),
    ],
    outputs=["Loss", *(Output(n, intermediate=True) for n in ("ObjectnessMask", "GTMatchMask"))],
)
def _import_yolo_loss(x: Tensor, truth: Tensor, label: Tensor, score: Any, *rest: Any) -> Tensor:
    arguments: Any = (*rest[:5], score, rest[5], None, rest[6])
    return yolo_ssd.yolo_loss(x, truth, label, *arguments)


import_op(
    "iou_similarity",
    lambda x, *rest: boxes.box_iou(x.unsqueeze(1), *rest),
    inputs=["x", "y"],
    attrs=[Attr("box_normalized", BOOL, True)],
)
import_op(
    "box_clip",
    lod_detection.box_clip,
    inputs=["input", Input("im_info", legacy="ImInfo")],
    outputs=["Output"],
)
import_op(
    "bipartite_match",
    lod_detection.bipartite_match,
    inputs=[Input("dist_mat", legacy="DistMat")],
    attrs=[Attr("match_type", STRING, "bipartite"), Attr("dist_threshold", FLOAT32, 0.5)],
    outputs=["ColToRowMatchIndices", "ColToRowMatchDist"],
)
import_op(
    "nms",
    nms.nms,
    inputs=[Input("x", legacy="Boxes")],
    attrs=[Attr("threshold", FLOAT32, 1.0, legacy="iou_threshold")],
    outputs=["KeepBoxesIdxs"],
)


@exports("suppress")
def _export_suppress(boxes: Tensor, scores: Tensor, groups: Any, threshold: float) -> Any:
    if groups is not None:
        # Boxes that lie apart by group cannot suppress those of another.
        boxes = boxes + (groups.astype(boxes.dtype) * (boxes.max() - boxes.min() + 1)).unsqueeze(1)
    order = ops.argsort(-scores)
    return order[emit("nms", x=boxes[order], threshold=threshold)]


import_op(
    "multiclass_nms3",
    lod_detection.multiclass_nms,
    legacy=["multiclass_nms3", "multiclass_nms2", "multiclass_nms"],
    inputs=[Input("bboxes", legacy="BBoxes"), "scores", Input("rois_num", legacy="RoisNum")],
    attrs=[
        Attr("score_threshold", FLOAT32),
        Attr("nms_top_k", INT32),
        Attr("keep_top_k", INT32),
        Attr("nms_threshold", FLOAT32, 0.3),
        Attr("normalized", BOOL, True),
        Attr("nms_eta", FLOAT32, 1.0),
        Attr("background_label", INT32, 0),
    ],
    outputs=["Out", "Index", "NmsRoisNum"],
)
import_op(
    "matrix_nms",
    lod_detection.matrix_nms,
    inputs=[Input("bboxes", legacy="BBoxes"), "scores"],
    attrs=[
        Attr("score_threshold", FLOAT32),
        Attr("nms_top_k", INT32),
        Attr("keep_top_k", INT32),
        Attr("post_threshold", FLOAT32, 0.0),
        Attr("use_gaussian", BOOL, False),
        Attr("gaussian_sigma", FLOAT32, 2.0),
        Attr("background_label", INT32, 0),
        Attr("normalized", BOOL, True),
    ],
    outputs=["Out", "Index", "RoisNum"],
)


def _emit_in_order(name: str, *arguments: Any) -> Any:
    names = (each.name for each in PIR_OPS[name].parameters)
    return emit(name, **dict(zip(names, arguments, strict=True)))


def _emit_detections(name: str, *arguments: Any) -> Any:
    rows, index, counts = _emit_in_order(name, *arguments)
    return rows, index.flatten().astype("int64"), counts.astype("int64")


def _lengths(offsets: Tensor) -> Tensor:
    return ops.diff(offsets).astype("int32")


export_op("matrix_nms", lambda *given: _emit_detections("matrix_nms", *given))


@exports("multiclass_nms")
def _export_multiclass_nms(boxes: Tensor, scores: Tensor, *settings: Any) -> Any:
    return _emit_detections("multiclass_nms3", boxes, scores, None, *settings)


@exports("per_class_nms")
def _export_per_class_nms(boxes: Tensor, scores: Tensor, offsets: Tensor, *settings: Any) -> Any:
    return _emit_detections("multiclass_nms3", boxes, scores, _lengths(offsets), *settings)


_RPN_INPUTS: list[str | Parameter] = ["scores", Input("bbox_deltas", legacy="BboxDeltas")]
_RPN_ATTRS = [
    Attr("pre_nms_top_n", INT32, legacy="pre_nms_topN"),
    Attr("post_nms_top_n", INT32, legacy="post_nms_topN"),
    *(Attr(name, FLOAT32) for name in ("nms_thresh", "min_size", "eta")),
]
_RPN_OUTPUTS = ["RpnRois", "RpnRoiProbs", "RpnRoisNum"]
import_op(
    "generate_proposals",
    lambda *given: lod_detection.generate_proposals(*given, False),
    legacy="generate_proposals_v2",
    inputs=[*_RPN_INPUTS, Input("im_shape", legacy="ImShape"), "anchors", "variances"],
    attrs=[*_RPN_ATTRS, Attr("pixel_offset", BOOL, True)],
    outputs=_RPN_OUTPUTS,
)


@imports(
    "legacy_generate_proposals",
    legacy="generate_proposals",
    inputs=[*_RPN_INPUTS, Input("im_info", legacy="ImInfo"), "anchors", "variances"],
    attrs=_RPN_ATTRS,
    outputs=[*_RPN_OUTPUTS, Output("RpnRoisLod", legacy_only=True)],
)
def _import_legacy_generate_proposals(*given: Any) -> Any:
    """In place of the counts, Paddle 1.8 has the row at which each image's boxes end."""
    rois, scores, counts = lod_detection.generate_proposals(*given, True, True)
    return rois, scores, counts, counts.astype("int64").cumsum(0)


@exports("generate_proposals")
def _export_generate_proposals(*given: Any) -> Any:
    if given[-1]:
        rois, scores, counts, _ = _emit_in_order("legacy_generate_proposals", *given[:-2])
    else:
        sizes = given[2].astype(given[0].dtype)
        rois, scores, counts = _emit_in_order("generate_proposals", *given[:2], sizes, *given[3:-1])
    return rois, scores, counts.astype("int64")


import_op(
    "distribute_fpn_proposals",
    lod_detection.distribute_fpn_proposals,
    inputs=[Input("fpn_rois", legacy="FpnRois"), Input("rois_num", legacy="RoisNum")],
    attrs=[
        *(Attr(name, INT32) for name in ("min_level", "max_level", "refer_level", "refer_scale")),
        Attr("pixel_offset", BOOL, True),
    ],
    outputs=[
        Output("MultiFpnRois", is_list=True),
        Output("MultiLevelRoIsNum", is_list=True),
        "RestoreIndex",
    ],
)


@exports("distribute_fpn_proposals")
def _export_distribute_fpn_proposals(rois: Tensor, offsets: Tensor, *settings: Any) -> Any:
    levels, counts, restore = _emit_in_order(
        "distribute_fpn_proposals", rois, _lengths(offsets), *settings
    )
    return [*levels, *(each.astype("int64") for each in counts), restore]


import_op(
    "collect_fpn_proposals",
    lod_detection.collect_fpn_proposals,
    inputs=[
        Input("multi_level_rois", legacy="MultiLevelRois", is_list=True),
        Input("multi_level_scores", legacy="MultiLevelScores", is_list=True),
        Input("multi_level_rois_num", legacy="MultiLevelRoIsNum", is_list=True),
    ],
    attrs=[Attr("post_nms_topn", INT32, legacy="post_nms_topN")],
    outputs=["FpnRois", "RoisNum"],
)


@exports("collect_fpn_proposals")
def _export_collect_fpn_proposals(rois: Any, scores: Any, offsets: Any, limit: int) -> Any:
    columns, lengths = [each.reshape([-1, 1]) for each in scores], list(map(_lengths, offsets))
    best, counts = _emit_in_order("collect_fpn_proposals", rois, columns, lengths, limit)
    return best, counts.astype("int64")


_ROI_INPUTS: list[str | Parameter] = [
    "x",
    Input("boxes", legacy="ROIs"),
    Input("boxes_num", legacy="RoisNum"),
]


_BINS = [
    Attr("pooled_height", INT32, 1),
    Attr("pooled_width", INT32, 1),
    Attr("spatial_scale", FLOAT32, 1.0),
]
# Paddle 1.8 may have the boxes' offsets in a tensor.
_ROI_OFFSETS = Attr(
    "rois_lod", INT64_LIST, legacy_tensor="RoisLod", legacy_only=True, pir_only=True
)


def _counts(rois: Tensor, counts: Tensor | None, offsets: Any) -> Tensor:
    return counts_of(rois, counts, to_tensor(offsets) if isinstance(offsets, list) else offsets)


@imports(
    "roi_align",
    inputs=_ROI_INPUTS,
    attrs=[*_BINS, Attr("sampling_ratio", INT32, -1), Attr("aligned", BOOL, False), _ROI_OFFSETS],
)
def _import_roi_align(x: Tensor, rois: Tensor, counts: Any, *given: Any) -> Tensor:
    height, width, *settings, offsets = given
    return roi.roi_align(x, rois, _counts(rois, counts, offsets), (height, width), *settings)


@exports("roi_align")
def _export_roi_align(x: Tensor, boxes: Tensor, offsets: Tensor, size: Any, *settings: Any) -> Any:
    return _emit_in_order("roi_align", x, boxes, _lengths(offsets), *size, *settings, None)


@imports(
    "psroi_pool",
    inputs=_ROI_INPUTS,
    attrs=[*_BINS[:2], Attr("output_channels", INT32, 1), _BINS[2]],
)
def _import_psroi_pool(
    x: Tensor, rois: Tensor, counts: Any, height: int, width: int, channels: int, scale: float
) -> Tensor:
    return lod_detection.psroi_pool(x, rois, counts, (height, width), channels, scale)


@exports("psroi_pool")
def _export_psroi_pool(x: Tensor, boxes: Tensor, offsets: Tensor, size: Any, scale: float) -> Any:
    channels = x.shape[1] // (size[0] * size[1])
    if channels < 0:
        raise ValueError("psroi_pool: the number of channels must be known to save it.")
    return _emit_in_order("psroi_pool", x, boxes, _lengths(offsets), *size, channels, scale)


@imports("roi_pool", inputs=_ROI_INPUTS, attrs=[*_BINS, _ROI_OFFSETS], outputs=["Out", "Argmax"])
def _import_roi_pool(
    x: Tensor, rois: Tensor, counts: Any, height: int, width: int, scale: float, offsets: Any
) -> Any:
    """The second result is each maximum's place within its channel, or -1 for an empty bin."""
    best = roi_argmax(
        x, rois, sequence_offsets(_counts(rois, counts, offsets)), (height, width), scale
    )
    places = ops.where(best < 0, -1, best % (size_of(x, 2) * size_of(x, 3)))
    return with_lod(take_rows(x.flatten(), best, 0), []), places


@exports("roi_argmax")
def _export_roi_argmax(x: Tensor, boxes: Tensor, offsets: Tensor, size: Any, scale: float) -> Any:
    bins = {"pooled_height": size[0], "pooled_width": size[1], "spatial_scale": scale}
    counts = sequence_lengths(offsets).astype("int32")
    _, places = emit("roi_pool", x=x, boxes=boxes, boxes_num=counts, **bins)
    planes = row_owners(offsets, boxes).unsqueeze(1) * size_of(x, 1) + ops.arange(size_of(x, 1))
    starts = planes.unsqueeze([2, 3]) * (size_of(x, 2) * size_of(x, 3))
    return ops.where(places < 0, -1, starts + places)


import_op(
    "deformable_conv",
    lambda x, offset, weight, mask, *rest: roi.deform_conv2d(
        x, offset, weight, None, *(*rest, mask)
    ),
    legacy=["deformable_conv", "deformable_conv_v1"],
    inputs=[Input("x", legacy="Input"), "offset", "filter", "mask"],
    attrs=[
        Attr("strides", INT32_LIST),
        Attr("paddings", INT32_LIST),
        Attr("dilations", INT32_LIST),
        Attr("deformable_groups", INT32, 1),
        Attr("groups", INT32, 1),
        Attr("im2col_step", INT32, 1, unused=True),
    ],
    outputs=["Output"],
)


import_op(
    "anchor_generator",
    anchors.anchor_generator,
    inputs=["input"],
    attrs=[
        *(Attr(name, FLOAT32_LIST) for name in ("anchor_sizes", "aspect_ratios", "variances")),
        Attr("stride", FLOAT32_LIST, [16.0, 16.0]),
        Attr("offset", FLOAT32, 0.5),
    ],
    outputs=["Anchors", "Variances"],
)
_density_prior_box: Any = anchors.density_prior_box
import_op(
    "density_prior_box",
    lambda *given: _density_prior_box(*given[:7], given[7:9], *given[9:]),
    inputs=["input", "image"],
    attrs=[
        Attr("densities", INT32_LIST, []),
        *(Attr(name, FLOAT32_LIST, []) for name in ("fixed_sizes", "fixed_ratios", "variances")),
        Attr("clip", BOOL, True),
        *(Attr(name, FLOAT32, 0.0) for name in ("step_w", "step_h")),
        Attr("offset", FLOAT32, 0.5),
        Attr("flatten_to_2d", BOOL, False),
    ],
    outputs=["Boxes", "Variances"],
)
import_op(
    "box_decoder_and_assign",
    anchors.box_decoder_and_assign,
    inputs=[
        Input("prior_box", legacy="PriorBox"),
        Input("prior_box_var", legacy="PriorBoxVar"),
        Input("target_box", legacy="TargetBox"),
        Input("box_score", legacy="BoxScore"),
    ],
    attrs=[Attr("box_clip", FLOAT32, 4.135)],
    outputs=["DecodeBox", "OutputAssignBox"],
)
import_op(
    "retinanet_detection_output",
    lod_detection.retinanet_detection_output,
    inputs=[
        Input("bboxes", legacy="BBoxes", is_list=True),
        Input("scores", is_list=True),
        Input("anchors", is_list=True),
        Input("im_info", legacy="ImInfo"),
    ],
    attrs=[
        Attr("score_threshold", FLOAT32),
        *(Attr(name, INT32) for name in ("nms_top_k", "keep_top_k")),
        *(Attr(name, FLOAT32) for name in ("nms_threshold", "nms_eta")),
    ],
)
import_op(
    "target_assign",
    lod_detection.target_assign,
    inputs=["x", Input("matches", legacy="MatchIndices"), Input("negatives", legacy="NegIndices")],
    attrs=[Attr("mismatch_value", INT32, 0)],
    outputs=["Out", "OutWeight"],
)
import_op(
    "sigmoid_focal_loss",
    targets.class_focal_loss,
    inputs=["x", "label", Input("fg_num", legacy="FgNum")],
    attrs=[Attr("gamma", FLOAT32, 2.0), Attr("alpha", FLOAT32, 0.25)],
)
import_op(
    "polygon_box_transform", anchors.polygon_box_transform, inputs=["input"], outputs=["Output"]
)


# Ops of Sampan's that are exported as several of Paddle's, or as none.


@exports("prior_grid")
def _export_prior_grid(
    like: Tensor, image: Tensor, sides: Sequence[float], steps: Sequence[float], offset: float
) -> Tensor:
    cells, pixels = (ops.shape(x)[2:].flip(0).astype(like.dtype) for x in (like, image))
    rows, columns = ops.meshgrid(*(ops.arange(size_of(like, axis)) for axis in (2, 3)))
    places = ops.stack([columns, rows], -1).unsqueeze(2).astype(like.dtype) + offset
    centres = places * (to_tensor(steps, like.dtype) if all(steps) else pixels / cells)
    halves = to_tensor(sides, like.dtype).reshape([-1, 2]) / 2
    return ops.concat([(centres - halves) / pixels, (centres + halves) / pixels], -1)
