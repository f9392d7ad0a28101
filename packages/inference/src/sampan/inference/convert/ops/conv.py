"""Convolutions."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor
from sampan.core.ops.nn.norm import channel_shape
from sampan.inference.convert.attributes import static_ints
from sampan.inference.convert.exporter import UnsupportedExportError, emit, exports
from sampan.inference.convert.schema import (
    INT32,
    INT32_LIST,
    INT64_LIST,
    STRING,
    Attr,
    Input,
    import_op,
    imports,
)
from sampan.inference.convert.windows import (
    data_format_of,
    padding_of,
    per_axis,
    window_attrs,
    with_height,
    without_height,
)
from sampan.nn.functional.conv import convolve, convolve_transposed

_WINDOW = [
    Attr("strides", INT32_LIST),
    Attr("paddings", INT32_LIST),
    Attr("padding_algorithm", STRING, "EXPLICIT"),
    Attr("dilations", INT32_LIST, [1]),
    Attr("groups", INT32, 1),
    Attr("data_format", STRING, "NCHW"),
]


def _import_conv2d(
    x: Tensor, weight: Tensor, stride: Any, pads: Any, algorithm: str, *rest: Any
) -> Tensor:
    dilation, groups, layout = rest
    geometry = stride, padding_of(pads, algorithm), dilation, groups
    return convolve(x.ndim - 2, x, weight, None, *geometry, data_format_of(x, layout))


for _name in ("conv2d", "depthwise_conv2d", "conv3d"):
    import_op(_name, _import_conv2d, inputs=["input", "filter"], attrs=_WINDOW, outputs=["Output"])


def _biased(y: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
    y = without_height(y, x)
    return y if bias is None else y + bias.reshape(channel_shape(x.ndim, 1))


@exports("convolution")
def _export_convolution(
    x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, gaps: Any, groups: int
) -> Tensor:
    if padding is None and max(gaps) > 1:
        raise UnsupportedExportError  # Under SAME, Paddle drops the dilation.
    name = (
        "conv3d"
        if x.ndim == 5
        else "depthwise_conv2d"
        if 1 < groups == weight.shape[0] == x.shape[1]
        else "conv2d"
    )
    window = {**window_attrs(x, stride, padding), "dilations": per_axis(gaps), "groups": groups}
    return _biased(emit(name, input=with_height(x), filter=with_height(weight), **window), x, bias)


@imports(
    "conv2d_transpose",
    inputs=[
        Input("x", legacy="Input"),
        "filter",
        Attr("output_size", INT64_LIST, [], legacy_type=INT32_LIST),
    ],
    attrs=[Attr("output_padding", INT32_LIST, []), *_WINDOW],
    outputs=["Output"],
)
@imports(
    "depthwise_conv2d_transpose",
    inputs=[
        Input("x", legacy="Input"),
        "filter",
        Attr("output_size", INT64_LIST, [], legacy_type=INT32_LIST),
    ],
    attrs=[Attr("output_padding", INT32_LIST, []), *_WINDOW],
    outputs=["Output"],
)
@imports(
    "conv3d_transpose",
    inputs=[Input("x", legacy="Input"), "filter"],
    attrs=[Attr("output_size", INT32_LIST, []), Attr("output_padding", INT32_LIST, []), *_WINDOW],
    outputs=["Output"],
)
def _import_conv2d_transpose(
    x: Tensor, weight: Tensor, size: Any, extra: list[int], *rest: Any
) -> Tensor:
    stride, pads, algorithm, dilation, groups, layout = rest
    size, extra = (size, [0]) if len(size) else (None, extra or [0])
    geometry = stride, padding_of(pads, algorithm), extra, dilation, groups, size
    return convolve_transposed(x.ndim - 2, x, weight, None, *geometry, data_format_of(x, layout))


@exports("convolution_transpose")
def _export_convolution_transpose(
    x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, *rest: Any
) -> Tensor:
    gaps, groups, size = rest
    if padding is not None and min(padding) < 0:
        # Less than no padding is Paddle's output_padding.
        extra = per_axis([max(-amount, 0) for amount in padding[1::2]], 0)
        padding = [max(amount, 0) for amount in padding]
    else:
        extra = []
    window = {**window_attrs(x, stride, padding), "dilations": per_axis(gaps), "groups": groups}
    sizes = {"output_size": per_axis(static_ints(size or ())), "output_padding": extra}
    name = f"conv{max(x.ndim - 2, 2)}d_transpose"
    return _biased(
        emit(name, x=with_height(x), filter=with_height(weight), **sizes, **window), x, bias
    )
