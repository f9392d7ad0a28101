"""Ops that resize images, of which there are two versions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.arguments import as_ints
from sampan.core.ops.indexing import take_at
from sampan.core.ops.nn.window import to_channels_first, to_channels_last
from sampan.core.ops.sizes import size_of
from sampan.inference.convert.attributes import as_int_list
from sampan.inference.convert.exporter import emit, exports
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32_LIST,
    FLOAT64_LIST,
    INT32,
    STRING,
    Attr,
    Input,
    import_op,
)
from sampan.inference.convert.windows import per_axis
from sampan.nn.ops import interpolate


def _cubic(distance: Tensor) -> Tensor:
    near = (1.25 * distance - 2.25) * distance * distance + 1
    return ops.where(distance <= 1, near, -0.75 * (((distance - 5) * distance + 8) * distance - 4))


def _scaled_by(x: Tensor, scales: Tensor, method: str, alignment: str) -> Tensor:
    """Do what `interpolate` does with scales, for ones that only a run can tell."""
    for axis, scale in enumerate(scales.flatten().expand([x.ndim - 2]).unbind(), 2):
        size = size_of(x, axis)
        count = (scale.astype("float32") * size).astype("int64")
        steps = ops.arange(count).astype("float32")
        places = (steps + 0.5) / scale - 0.5 if alignment == "centers" else steps * (1 / scale)
        below, parts = places.floor(), []
        for offset in {"nearest": [0], "linear": [0, 1], "cubic": [-1, 0, 1, 2]}[method]:
            part = take_at(x, [(below.astype("int64") + offset).clip(0, size - 1)], (axis,))
            distance = (places - below - offset).abs().unsqueeze([-1] * (x.ndim - axis - 1))
            weight = _cubic(distance) if method == "cubic" else 1 - distance
            parts.append(part if method == "nearest" else part * weight.astype(x.dtype))
        x = ops.add_n(parts)
    return x


def _interpolate(method: str, is_first_version: bool, x: Tensor, *rest: Any) -> Tensor:
    size, listed, by, scale, *stored, align_corners, align_mode, layout = rest
    rank, is_last = x.ndim - 2, layout.endswith("C") and len(layout) > 2
    x, scale = to_channels_first(x) if is_last else x, scale if by is None else by
    alignment = interpolate.alignment_of(method, align_corners, align_mode)
    wanted, scale = listed or size, [scale] if isinstance(scale, float) else scale
    if wanted is None and not (isinstance(scale, Tensor) or (scale and min(scale) > 0)):
        wanted = stored[3 - rank :]
    elif wanted is None and (is_first_version or (align_corners and isinstance(scale, Tensor))):
        # These round the size, and take the ratio from that.
        factor = scale if isinstance(scale, Tensor) else scale[0]
        wanted = (ops.shape(x)[2:].astype("float32") * factor).astype("int64")
    if wanted is not None:
        sizes = as_ints("interpolate", "the size", wanted)
        y = interpolate.interpolate(x, sizes, (), method, alignment)
    elif isinstance(scale, Tensor):
        y = _scaled_by(x, scale, method, alignment)
    else:
        y = interpolate.interpolate(x, (), tuple(scale * (rank // len(scale))), method, alignment)
    return to_channels_last(y) if is_last else y


def _import_interpolation(name: str, legacy: str, method: str) -> None:
    import_op(
        name,
        functools.partial(
            _interpolate, method.removeprefix("bi").removeprefix("tri"), not legacy.endswith("_v2")
        ),
        legacy=legacy,
        inputs=[
            "x",
            Input("out_size", legacy="OutSize"),
            Input("size_tensor", legacy="SizeTensor", is_list=True),
            Attr("scale_tensor", FLOAT32_LIST, legacy="_", legacy_tensor="Scale"),
        ],
        attrs=[
            Attr("scale", FLOAT64_LIST, [], legacy_type=FLOAT32_LIST),
            Attr("out_d", INT32, -1),
            Attr("out_h", INT32, -1),
            Attr("out_w", INT32, -1),
            Attr("align_corners", BOOL, True),
            Attr("align_mode", INT32, 1),
            Attr("data_format", STRING, "NCHW", legacy="data_layout"),
            Attr("interp_method", STRING, method, unused=True),
        ],
    )


for _name in ("nearest", "linear", "bilinear", "trilinear", "bicubic"):
    _import_interpolation(f"{_name}_interp", f"{_name}_interp_v2", _name)
    _import_interpolation(f"legacy_{_name}_interp", f"{_name}_interp", _name)


@exports("interpolate")
def _export_interpolate(
    x: Tensor, sizes: Sequence[Any], scales: Sequence[float], mode: str, alignment: str
) -> Any:
    if mode == "nearest" and x.ndim == 3:
        stretched = _export_interpolate(
            x.unsqueeze(2), per_axis(sizes), per_axis(scales), mode, alignment
        )
        return stretched.squeeze(2)
    prefix = {"linear": ["", "bi", "tri"][x.ndim - 3], "cubic": "bi", "nearest": ""}[mode]
    given = as_int_list(sizes, "int32")
    if isinstance(given, Tensor):
        target = {"out_size": given}
    else:
        target = dict(zip(["out_w", "out_h", "out_d"], given[::-1], strict=False))
    settings = {"align_corners": alignment == "corners", "align_mode": int(alignment == "origin")}
    return emit(f"{prefix}{mode}_interp", x=x, scale=list(scales), **target, **settings)
