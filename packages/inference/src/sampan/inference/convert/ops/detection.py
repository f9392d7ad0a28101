"""The ops of object detectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.ops.shape import size_of
from sampan.inference import lod
from sampan.inference.convert.exporter import emit, exports
from sampan.inference.convert.ops.sequence import row_owners, sequence_lengths
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    FLOAT32_LIST,
    INT32,
    INT32_LIST,
    STRING,
    Attr,
    Input,
    Parameter,
    import_op,
    imports,
)
from sampan.nn.functional.detection import boxes, roi, yolo_ssd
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
import_op(
    "iou_similarity",
    lambda x, *rest: boxes.box_iou(x.unsqueeze(1), *rest),
    inputs=["x", "y"],
    attrs=[Attr("box_normalized", BOOL, True)],
)
import_op(
    "box_clip",
    lod.box_clip,
    inputs=["input", Input("im_info", legacy="ImInfo")],
    outputs=["Output"],
)
import_op(
    "nms",
    roi.nms,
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


@imports(
    "multiclass_nms3",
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
def _import_multiclass_nms3(corners: Tensor, scores: Tensor, counts: Any, *settings: Any) -> Any:
    if scores.ndim != 3:
        raise ValueError("boxes of their own for each class is not offered.")
    return lod.multiclass_nms(corners, scores, *settings)


@exports("multiclass_nms")
def _export_multiclass_nms(boxes: Tensor, scores: Tensor, *settings: Any) -> Any:
    names = "score_threshold nms_top_k keep_top_k nms_threshold normalized nms_eta background_label"
    given = dict(zip(names.split(), settings, strict=True))
    rows, index, counts = emit("multiclass_nms3", bboxes=boxes, scores=scores, **given)
    return rows, index.flatten().astype("int64"), counts.astype("int64")


_ROI_INPUTS: list[Parameter] = [
    "x",
    Input("boxes", legacy="ROIs"),
    Input("boxes_num", legacy="RoisNum"),
]


def _counts(rois: Tensor, given: Tensor | None) -> Tensor:
    """Return how many boxes each image has: as given, by their LoD, or else all in one."""
    if given is not None:
        return given
    return ops.diff(levels[-1]) if (levels := lod.lod_of(rois)) else ops.shape(rois)[:1]


_BINS = [
    Attr("pooled_height", INT32, 1),
    Attr("pooled_width", INT32, 1),
    Attr("spatial_scale", FLOAT32, 1.0),
]
import_op(
    "roi_align",
    lambda x, rois, n, h, w, *rest: roi.roi_align(x, rois, _counts(rois, n), (h, w), *rest),
    inputs=_ROI_INPUTS,
    attrs=[*_BINS, Attr("sampling_ratio", INT32, -1), Attr("aligned", BOOL, False)],
)


@exports("roi_align")
def _export_roi_align(x: Tensor, boxes: Tensor, offsets: Tensor, size: Any, *settings: Any) -> Any:
    return emit(
        "roi_align",
        x=x,
        boxes=boxes,
        boxes_num=ops.diff(offsets).astype("int32"),
        pooled_height=size[0],
        pooled_width=size[1],
        **dict(zip(["spatial_scale", "sampling_ratio", "aligned"], settings, strict=True)),
    )


@imports("roi_pool", inputs=_ROI_INPUTS, attrs=_BINS, outputs=["Out", "Argmax"])
def _import_roi_pool(
    x: Tensor, rois: Tensor, counts: Any, height: int, width: int, scale: float
) -> Any:
    """The second result is each maximum's place within its channel, or -1 for an empty bin."""
    best = roi_argmax(x, rois, sequence_offsets(_counts(rois, counts)), (height, width), scale)
    places = ops.where(best < 0, -1, best % (size_of(x, 2) * size_of(x, 3)))
    return take_rows(x.flatten(), best, 0), places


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
