"""Convolutions."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor
from sampan.core.ops.nn import window
from sampan.core.ops.nn.conv import convolution_transpose
from sampan.core.ops.nn.norm import channel_shape
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.sizes import known_size, size_of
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
    padding_pairs,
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


def _biased(y: Tensor, bias: Tensor | None) -> Tensor:
    return y if bias is None else y + bias.reshape(channel_shape(y.ndim, 1))


@exports("convolution")
def _export_convolution(
    x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, dilation: Any, groups: int
) -> Tensor:
    if padding is None and max(dilation) > 1:
        # Under SAME, Paddle drops the dilation.
        x = pad_axes(
            x, padding_pairs(x, window.window_spans(weight.shape[2:], dilation), stride, None)
        )
        padding = (0,) * (2 * len(dilation))
    if padding is not None and min(static_ints(padding)) < 0:
        ends = zip(padding[::2], padding[1::2], strict=True)
        x = x[(..., *(slice(max(-before, 0), min(after, 0) or None) for before, after in ends))]
        padding = [max(amount, 0) for amount in padding]
    name = (
        "conv3d"
        if x.ndim == 5
        else "depthwise_conv2d"
        if 1 < groups == weight.shape[0] == x.shape[1]
        else "conv2d"
    )
    attrs = {**window_attrs(x, stride, padding), "dilations": per_axis(dilation), "groups": groups}
    y = emit(name, input=with_height(x), filter=with_height(weight), **attrs)
    return _biased(without_height(y, x), bias)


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


@exports("convolution_input_grad")
def _export_convolution_input_grad(
    y_grad: Tensor, x: Tensor, weight: Tensor, stride: Any, padding: Any, gaps: Any, groups: int
) -> Tensor:
    if padding is None:
        raise UnsupportedExportError  # SAME's padding depends on the sizes.
    unpadded = (0,) * len(padding)
    whole = convolution_transpose(y_grad, weight, None, stride, unpadded, gaps, groups, None)
    # The last window may end before the input does.
    whole = pad_axes(whole, [(0, 0), (0, 0), *((0, step) for step in stride)])
    starts = enumerate(padding[::2], 2)
    return whole[(..., *(slice(start, start + size_of(x, axis)) for axis, start in starts))]


@exports("convolution_transpose")
def _export_convolution_transpose(
    x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, *rest: Any
) -> Tensor:
    dilation, groups, size = rest
    if size and (padding is None or min(padding) < 0) and min(x.shape[2:]) > 0:
        # Paddle's op takes a size only with ordinary padding, so the padding says it.
        own, widths = (
            [known_size("conv_transpose", each, axis) for axis in range(2, x.ndim)]
            for each in (x, weight)
        )
        spans = window.window_spans(widths, dilation)
        befores = [
            pair[0] for pair in window.padding_pairs(static_ints(size), spans, stride, padding)
        ]
        axes = zip(own, stride, spans, befores, size, strict=True)
        pairs = [
            (before, (n - 1) * step + span - before - end) for n, step, span, before, end in axes
        ]
        padding, size = [amount for pair in pairs for amount in pair], None
    # Less than no padding is zeros around the result.
    zeros = [max(-amount, 0) for amount in padding or ()]
    padding = padding and [max(amount, 0) for amount in padding]
    attrs = {**window_attrs(x, stride, padding), "dilations": per_axis(dilation), "groups": groups}
    attrs["output_size"] = per_axis(static_ints(size or ()))
    name = f"conv{max(x.ndim - 2, 2)}d_transpose"
    y = without_height(emit(name, x=with_height(x), filter=with_height(weight), **attrs), x)
    if any(zeros):
        y = pad_axes(y, [(0, 0), (0, 0), *zip(zeros[::2], zeros[1::2], strict=True)])
    return _biased(y, bias)
