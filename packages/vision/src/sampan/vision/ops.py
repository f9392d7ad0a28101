"""The functions and layers of detectors."""

from __future__ import annotations

import io
import math

import numpy as np
from PIL import Image

from sampan import nn
from sampan.core import Tensor, to_tensor
from sampan.core.arguments import IntsLike
from sampan.io.atomic.save import PathLike
from sampan.nn.functional.arguments import as_per_axis
from sampan.nn.functional.detection.boxes import box_coder, prior_box
from sampan.nn.functional.detection.nms import matrix_nms, nms
from sampan.nn.functional.detection.proposals import distribute_fpn_proposals, generate_proposals
from sampan.nn.functional.detection.roi import deform_conv2d, psroi_pool, roi_align, roi_pool
from sampan.nn.functional.detection.yolo_ssd import yolo_box, yolo_loss
from sampan.nn.parameters import ParamAttrLike
from sampan.vision.models._common import ConvNormActivation

__all__ = [
    "ConvNormActivation",
    "DeformConv2D",
    "PSRoIPool",
    "RoIAlign",
    "RoIPool",
    "box_coder",
    "decode_jpeg",
    "deform_conv2d",
    "distribute_fpn_proposals",
    "generate_proposals",
    "matrix_nms",
    "nms",
    "prior_box",
    "psroi_pool",
    "read_file",
    "roi_align",
    "roi_pool",
    "yolo_box",
    "yolo_loss",
]


class RoIPool(nn.Layer):
    """Applies `roi_pool`."""

    def __init__(self, output_size: IntsLike, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._settings = output_size, spatial_scale

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        """Return a grid for each box."""
        return roi_pool(x, boxes, boxes_num, *self._settings)


class PSRoIPool(RoIPool):
    """Applies `psroi_pool`."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        """Return a grid for each box."""
        return psroi_pool(x, boxes, boxes_num, *self._settings)


class RoIAlign(RoIPool):
    """Applies `roi_align`."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        """Return a grid for each box."""
        return roi_align(x, boxes, boxes_num, *self._settings, aligned=aligned)


class DeformConv2D(nn.Layer):
    """Applies `deform_conv2d` with filters of its own."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: IntsLike = 0,
        dilation: IntsLike = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        super().__init__()
        size = as_per_axis("DeformConv2D", "kernel_size", kernel_size, 2)
        first = nn.initializer.Normal(0, math.sqrt(2 / (math.prod(size) * in_channels)))
        self.weight = self.create_parameter(
            [out_channels, in_channels // groups, *size], weight_attr, default_initializer=first
        )
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)
        self._settings = stride, padding, dilation, deformable_groups, groups

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return the convolution with moved taps."""
        assert self.weight is not None
        return deform_conv2d(x, offset, self.weight, self.bias, *self._settings, mask)


def read_file(filename: PathLike, name: str | None = None) -> Tensor:
    """Return a file's bytes."""
    return to_tensor(np.fromfile(filename, np.uint8))


def decode_jpeg(x: Tensor, mode: str = "unchanged", name: str | None = None) -> Tensor:
    """Return the channels-first pixels in a file's bytes, as they are or as "gray" or "rgb"."""
    if mode not in (modes := {"unchanged": None, "gray": "L", "rgb": "RGB"}):
        raise ValueError(f"decode_jpeg: mode is {mode!r}, but must be one of {list(modes)}.")
    with Image.open(io.BytesIO(x.numpy().tobytes())) as image:
        return to_tensor(np.atleast_3d(np.asarray(image.convert(modes[mode]))).transpose(2, 0, 1))
