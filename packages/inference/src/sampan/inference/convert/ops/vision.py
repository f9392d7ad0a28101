"""Ops that rearrange or sample the pixels of images."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor
from sampan.inference.convert.exporter import emit, exports
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    INT32,
    INT32_LIST,
    INT64_LIST,
    STRING,
    Attr,
    Input,
    import_op,
)
from sampan.nn.functional import vision
from sampan.nn.ops.grid_sample import grid_sample_op

import_op(
    "pixel_shuffle",
    vision.pixel_shuffle,
    inputs=["x"],
    attrs=[Attr("upscale_factor", INT32), Attr("data_format", STRING, "NCHW")],
)
import_op(
    "pixel_unshuffle",
    vision.pixel_unshuffle,
    inputs=["x"],
    attrs=[Attr("downscale_factor", INT32), Attr("data_format", STRING, "NCHW")],
)
import_op(
    "channel_shuffle",
    vision.channel_shuffle,
    inputs=["x"],
    attrs=[Attr("groups", INT32), Attr("data_format", STRING, "NCHW")],
)
import_op("shuffle_channel", vision.channel_shuffle, inputs=["x"], attrs=[Attr("group", INT32, 1)])
import_op(
    "temporal_shift",
    lambda x, frames, ratio, layout: vision.temporal_shift(x, frames, ratio, None, layout),
    inputs=["x"],
    attrs=[
        Attr("seg_num", INT32),
        Attr("shift_ratio", FLOAT32, 0.25),
        Attr("data_format", STRING, "NCHW"),
    ],
)
import_op(
    "unfold",
    vision.unfold,
    inputs=["x"],
    attrs=[
        Attr("kernel_sizes", INT32_LIST),
        Attr("strides", INT32_LIST),
        Attr("paddings", INT32_LIST),
        Attr("dilations", INT32_LIST),
    ],
    outputs=["Y"],
)
import_op(
    "fold",
    vision.fold,
    inputs=["x"],
    attrs=[
        Attr("output_sizes", INT32_LIST),
        Attr("kernel_sizes", INT32_LIST),
        Attr("strides", INT32_LIST),
        Attr("paddings", INT32_LIST),
        Attr("dilations", INT32_LIST),
    ],
    outputs=["Y"],
)
import_op(
    "grid_sample",
    vision.grid_sample,
    legacy="grid_sampler",
    inputs=["x", "grid"],
    attrs=[
        Attr("mode", STRING, "bilinear"),
        Attr("padding_mode", STRING, "zeros"),
        Attr("align_corners", BOOL, True),
    ],
    outputs=["Output"],
)


@exports("grid_sample")
def _export_grid_sample(x: Tensor, grid: Tensor, mode: str, padding: str, corners: bool) -> Any:
    # Paddle's op has no half precision, and its releases round ties between pixels differently.
    if mode == "nearest" or x.dtype.is_half:
        return grid_sample_op.body(x, grid, mode, padding, corners)
    settings = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    return emit("grid_sample", x=x, grid=grid.astype(x.dtype), **settings)


import_op(
    "affine_grid",
    vision.affine_grid,
    inputs=[
        Input("input", legacy="Theta"),
        Attr("output_shape", INT64_LIST, legacy_type=INT32_LIST, legacy_tensor="OutputShape"),
    ],
    attrs=[Attr("align_corners", BOOL, True)],
    outputs=["Output"],
)
