"""The ops of object detectors."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.shape import size_of
from sampan.inference import lod
from sampan.inference.convert.schema import define, defines
from sampan.nn.functional.detection import boxes, roi, yolo_ssd
from sampan.nn.functional.detection.roi_ops import roi_argmax
from sampan.nn.functional.sequence import take_rows
from sampan.nn.ops.segment import sequence_offsets

_prior_box: Any = boxes.prior_box
_yolo_box: Any = yolo_ssd.yolo_box

define(
    "box_coder(prior_box/PriorBox prior_box_var/PriorBoxVar target_box/TargetBox; variance:F=[] "
    "code_type:s='encode_center_size' box_normalized:b=True axis:i=0) OutputBox",
    lambda priors, spread, target, listed, *rest: boxes.box_coder(
        priors, listed or spread, target, *rest
    ),
)
define(
    "prior_box(input image; min_sizes:F max_sizes:F=[] aspect_ratios:F=[] variances:F flip:b=True "
    "clip:b=True step_w:f=0.0 step_h:f=0.0 offset:f=0.5 min_max_aspect_ratios_order:b=False) "
    "Boxes Variances",
    lambda *given: _prior_box(*given[:8], given[8:10], *given[10:]),
)
define(
    "yolo_box(x img_size/ImgSize; anchors:I class_num:i conf_thresh:f=0.01 downsample_ratio:i=32 "
    "clip_bbox:b=True scale_x_y:f=1.0 iou_aware:b=False iou_aware_factor:f=0.5) Boxes Scores",
    lambda *given: _yolo_box(*given[:7], None, *given[7:]),
)
define(
    "iou_similarity(x y; box_normalized:b=True)",
    lambda x, *rest: boxes.box_iou(x.unsqueeze(1), *rest),
)
define("box_clip(input im_info/ImInfo) Output", lod.box_clip)
define("nms(x/Boxes; threshold/iou_threshold:f=1.0) KeepBoxesIdxs", roi.nms)


@defines(
    "multiclass_nms3=multiclass_nms3|multiclass_nms2|multiclass_nms(bboxes/BBoxes scores "
    "rois_num/RoisNum; score_threshold:f nms_top_k:i keep_top_k:i nms_threshold:f=0.3 "
    "normalized:b=True nms_eta:f=1.0 background_label:i=0) Out Index NmsRoisNum"
)
def _multiclass_nms(corners: Tensor, scores: Tensor, counts: Any, *settings: Any) -> Any:
    if scores.ndim != 3:
        raise ValueError("boxes of their own for each class cannot be translated.")
    return lod.multiclass_nms(corners, scores, *settings)


def _counts(rois: Tensor, given: Tensor | None) -> Tensor:
    """Return how many boxes each image has: as given, by their LoD, or else all in one."""
    if given is not None:
        return given
    return ops.diff(levels[-1]) if (levels := lod.lod_of(rois)) else ops.shape(rois)[:1]


_ROI = "x boxes/ROIs boxes_num/RoisNum; pooled_height:i=1 pooled_width:i=1 spatial_scale:f=1.0"
define(
    f"roi_align({_ROI} sampling_ratio:i=-1 aligned:b=False)",
    lambda x, rois, n, h, w, *rest: roi.roi_align(x, rois, _counts(rois, n), (h, w), *rest),
)


@defines(f"roi_pool({_ROI}) Out Argmax")
def _roi_pool(x: Tensor, rois: Tensor, counts: Any, height: int, width: int, scale: float) -> Any:
    """The second result is each maximum's place within its channel, or -1 for an empty bin."""
    best = roi_argmax(x, rois, sequence_offsets(_counts(rois, counts)), (height, width), scale)
    places = ops.where(best < 0, -1, best % (size_of(x, 2) * size_of(x, 3)))
    return take_rows(x.flatten(), best, 0), places


define(
    "deformable_conv=deformable_conv|deformable_conv_v1(x/Input offset filter mask; strides:I "
    "paddings:I dilations:I deformable_groups:i=1 groups:i=1 _im2col_step:i=1) Output",
    lambda x, offset, weight, mask, *rest: roi.deform_conv2d(
        x, offset, weight, None, *(*rest, mask)
    ),
)
