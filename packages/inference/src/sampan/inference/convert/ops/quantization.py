"""Simulated quantization: values are rounded to a few levels, but stay floats.

Every op here comes down to the primitives `quantize` and `dequantize`. Like batch norm, one that
tracks a scale edits it in place while it trains, so in a model for inference a scale is constant.
"""

from __future__ import annotations

import functools
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.state import by_phase
from sampan.inference.convert.exporter import emit, exports
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    INT32,
    INT32_LIST,
    STRING,
    Attr,
    Input,
    Output,
    Parameter,
    import_op,
    imports,
)
from sampan.nn.functional.quantization import abs_max, moving_abs_max, tracked
from sampan.nn.functional.weight_only import weight_only_linear
from sampan.nn.ops.quantization import dequantize, max_level, quantize

_BITS, _AXIS = Attr("bit_length", INT32, 8), Attr("quant_axis", INT32, 0)
_IS_TEST, _MOVING_RATE = Attr("is_test", BOOL, True), Attr("moving_rate", FLOAT32, 0.9)
# 0 rounds halves to even, and 1 away from zero.
_ROUND_TYPE = Attr("round_type", INT32, 1)
_IN_SCALE = Input("in_scale", legacy="InScale")
_AVERAGE = [Input("in_accum", legacy="InAccum"), Input("in_state", legacy="InState")]
_OUT_SCALE, _OUT_STATE, _OUT_ACCUM = (
    Output(name, intermediate=True) for name in ("OutScale", "OutState", "OutAccum")
)


def _fake_quantize(
    x: Tensor, scale: Tensor, axis: int | None, bits: int, round_type: int, dequantizes: bool
) -> Tensor:
    if round_type not in (0, 1):
        raise ValueError(f"round_type is {round_type}, but only 0 and 1 are offered.")
    levels = quantize(x, scale, axis, bits, round_type == 0)
    return dequantize(levels, scale, axis, bits) if dequantizes else levels


def _by_abs_max(
    dequantizes: bool, x: Tensor, bits: int, round_type: int, axis: int | None = None
) -> tuple[Tensor, Tensor]:
    scale = abs_max(x, axis)
    return _fake_quantize(x, scale, axis, bits, round_type, dequantizes), scale


def _by_moving_average(
    dequantizes: bool,
    x: Tensor,
    scale: Tensor,
    accum: Tensor | None,
    state: Tensor | None,
    rate: float,
    bits: int,
    is_test: bool,
    round_type: int,
) -> tuple[Tensor | None, ...]:
    if not (is_test or accum is None or state is None):
        scale = tracked(scale, moving_abs_max, x, accum, state, rate)
    return _fake_quantize(x, scale, None, bits, round_type, dequantizes), scale, state, accum


for _kind, _dequantizes in [("quantize", False), ("quantize_dequantize", True)]:
    import_op(
        f"fake_{_kind}_abs_max",
        functools.partial(_by_abs_max, _dequantizes),
        inputs=["x"],
        attrs=[_BITS, _ROUND_TYPE],
        outputs=["Out", _OUT_SCALE],
    )
    import_op(
        f"fake_channel_wise_{_kind}_abs_max",
        functools.partial(_by_abs_max, _dequantizes),
        inputs=["x"],
        attrs=[_BITS, _ROUND_TYPE, _AXIS, Attr("is_test", BOOL, False, unused=True)],
        outputs=["Out", _OUT_SCALE],
    )
    import_op(
        f"fake_{_kind}_moving_average_abs_max",
        functools.partial(_by_moving_average, _dequantizes),
        inputs=["x", _IN_SCALE, *_AVERAGE],
        attrs=[_MOVING_RATE, _BITS, _IS_TEST, _ROUND_TYPE],
        outputs=["Out", _OUT_SCALE, _OUT_STATE, _OUT_ACCUM],
    )


@imports(
    "fake_quantize_range_abs_max",
    inputs=["x", _IN_SCALE, Input("iter", unused=True)],
    attrs=[Attr("window_size", INT32, 10000, unused=True), _BITS, _IS_TEST, _ROUND_TYPE],
    outputs=["Out", _OUT_SCALE, Output("OutScales", intermediate=True)],
)
def _import_range_abs_max(
    x: Tensor, scale: Tensor, bits: int, is_test: bool, round_type: int
) -> tuple[Tensor, Tensor]:
    if not is_test:
        raise ValueError("training a scale over a window of batches is not offered.")
    return _fake_quantize(x, scale, None, bits, round_type, False), scale


@imports(
    "moving_average_abs_max_scale",
    inputs=["x", *_AVERAGE],
    attrs=[_MOVING_RATE, _IS_TEST],
    outputs=["Out", _OUT_SCALE, _OUT_STATE, _OUT_ACCUM],
)
def _import_observer(
    x: Tensor, accum: Tensor | None, state: Tensor | None, rate: float, is_test: bool
) -> Any:
    if is_test or accum is None or state is None:
        return x
    update = functools.partial(moving_abs_max, x, accum, state, rate)
    return x, by_phase("quantize", update, lambda: accum / state), state, accum


def _dequantize_range(x: Tensor, scale: Tensor, max_range: float) -> Tensor:
    """After a product of levels, ``max_range`` is the product of their largest."""
    factor = max_level(8) / max_range
    return dequantize(x, scale if factor == 1 else scale * factor, None, 8)


for _name in ("fake_dequantize_max_abs", "dequantize_abs_max"):
    import_op(_name, _dequantize_range, inputs=["x", "scale"], attrs=[Attr("max_range", FLOAT32)])


@imports(
    "fake_channel_wise_dequantize_max_abs",
    inputs=["x", Input("scales", is_list=True)],
    attrs=[Attr("quant_bits", INT32_LIST, [8]), _AXIS, Attr("x_num_col_dims", INT32, 1)],
)
def _import_channel_wise_dequantize(
    x: Tensor, scales: list[Tensor], bits: list[int], axis: int, result_axis: int
) -> Tensor:
    """With two scales, ``x`` is a layer's result, and they are its weight's and its input's."""
    if len(scales) == 1:
        return dequantize(x, scales[0], axis, bits[0])
    return dequantize(dequantize(x, scales[0], result_axis, bits[0]), scales[1], None, bits[1])


# Paddle's kernels read neither the zero point nor ``qmin``.
_LINEAR_INPUTS: list[str | Parameter] = [
    "x",
    "scale",
    Input("zero_point", legacy="ZeroPoint", unused=True),
    *_AVERAGE,
]
_LINEAR_ATTRS = [
    _AXIS,
    _BITS,
    Attr("qmin", INT32, unused=True),
    Attr("qmax", INT32),
    Attr("round_type", INT32, 0),
    _IS_TEST,
    Attr("only_observer", BOOL, False),
    # Paddle ignores this. It keeps an exported scale as it is when the loaded model trains.
    Attr("sampan_fixed_scale", BOOL, False),
]
_LINEAR_OUTPUTS: list[str | Output] = ["Y", _OUT_STATE, _OUT_ACCUM, _OUT_SCALE]


def _axis_and_bits(axis: int, bits: int, qmax: int | None) -> tuple[int | None, int]:
    """An axis of -1 means one scale. Paddle 3 goes by ``qmax``, which Paddle 2 lacks."""
    bits = bits if qmax is None else qmax.bit_length() + 1
    if qmax not in (None, max_level(bits)):
        raise ValueError(f"qmax is {qmax}, but only the ranges of integer types are offered.")
    return None if axis < 0 else axis, bits


@imports("quantize_linear", inputs=_LINEAR_INPUTS, attrs=_LINEAR_ATTRS, outputs=_LINEAR_OUTPUTS)
def _import_quantize_linear(
    x: Tensor, scale: Tensor, accum: Tensor | None, state: Tensor | None, *attrs: Any
) -> tuple[Tensor | None, ...]:
    *layout, round_type, is_test, only_observes, is_fixed = attrs
    is_test = is_test or is_fixed
    axis, bits = _axis_and_bits(*layout)
    if not is_test and axis is not None:
        scale = tracked(scale, abs_max, x, axis)
    elif not (is_test or accum is None or state is None):
        scale = tracked(scale, moving_abs_max, x, accum, state, _MOVING_RATE.default)
    y = x if only_observes else _fake_quantize(x, scale, axis, bits, round_type, False)
    return y, state, accum, scale


@imports("dequantize_linear", inputs=_LINEAR_INPUTS, attrs=_LINEAR_ATTRS, outputs=_LINEAR_OUTPUTS)
def _import_dequantize_linear(x: Tensor, scale: Tensor, accum: Any, state: Any, *attrs: Any) -> Any:
    *layout, _, _, only_observes, _ = attrs
    return x if only_observes else dequantize(x, scale, *_axis_and_bits(*layout))


@exports("quantize")
def _export_quantize(x: Tensor, scale: Tensor, axis: int | None, bits: int, to_even: bool) -> Any:
    """Paddle 3's kernel takes float32, and needs a moving average even if it does not use it."""
    scale = scale.astype("float32").reshape([-1])
    levels, *_ = emit(
        "quantize_linear",
        x=x.astype("float32"),
        scale=scale,
        zero_point=ops.zeros_like(scale),
        in_accum=ops.ones([1], "float32"),
        in_state=ops.ones([1], "float32"),
        quant_axis=-1 if axis is None else axis,
        bit_length=bits,
        qmin=-max_level(bits) - 1,
        qmax=max_level(bits),
        round_type=int(not to_even),
        sampan_fixed_scale=True,
    )
    return levels.astype(x.dtype)


@exports("dequantize")
def _export_dequantize(x: Tensor, scale: Tensor, axis: int | None, bits: int) -> Any:
    """In a graph, Paddle 3.3's ``dequantize_linear`` quantizes, so this takes the older ops."""
    dtype = x.dtype if x.dtype.is_floating_point else scale.dtype
    x, scale = x.astype("float32"), scale.astype("float32").reshape([-1])
    if axis is None:
        y = emit("fake_dequantize_max_abs", x=x, scale=scale, max_range=float(max_level(bits)))
    else:
        # The channels must be one of the first two axes.
        attrs = {"quant_bits": [bits], "quant_axis": (at := min(axis, 1))}
        x = x if at == axis else x.moveaxis(axis, at)
        y = emit("fake_channel_wise_dequantize_max_abs", x=x, scales=[scale], **attrs)
        y = y if at == axis else y.moveaxis(at, axis)
    return y.astype(dtype)


import_op(
    "weight_only_linear",
    weight_only_linear,
    inputs=[Input(name, legacy=name) for name in ("x", "weight", "bias", "weight_scale")],
    attrs=[Attr("weight_dtype", STRING), Attr("arch", INT32, 80), Attr("group_size", INT32, -1)],
    outputs=["out"],
)


@exports("weight_only_linear")
def _export_weight_only_linear(
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    bias: Tensor | None,
    bits: int,
    group_size: int,
    row_scale: Tensor | None,
    row_mean: Tensor | None,
) -> Any:
    settings = {"weight_dtype": f"int{bits}", "group_size": group_size}
    scaled = x if row_scale is None else x * row_scale.astype(x.dtype)
    y = emit(
        "weight_only_linear", x=scaled, weight=weight, bias=bias, weight_scale=scale, **settings
    )
    return y if row_mean is None else y + (x * row_mean.astype(x.dtype)).sum(-1, keepdim=True)
