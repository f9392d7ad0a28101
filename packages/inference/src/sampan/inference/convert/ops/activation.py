"""Activation functions."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.ops.nn.softmax import softmax
from sampan.core.ops.sizes import positions
from sampan.inference.convert.exporter import emit, export_op
from sampan.inference.convert.releases import PADDLE_2, PADDLE_3, RELEASE
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    STRING,
    Attr,
    Output,
    import_op,
    imports,
)
from sampan.nn.functional import activation
from sampan.nn.functional.linear import swiglu

for _name in ("relu", "silu", "softsign"):
    import_op(_name, getattr(activation, _name), inputs=["x"])
for _name in ("relu", "silu", "hardswish"):
    export_op(_name, lambda x, name=_name: emit(name, x=x))
import_op(
    "relu6",
    lambda x, top: activation.hardtanh(x, 0.0, top),
    inputs=["x"],
    attrs=[Attr("threshold", FLOAT32, 6.0, legacy_only=True)],
)
import_op("logsigmoid", activation.log_sigmoid, inputs=["x"])
import_op("tanh_shrink", activation.tanhshrink, inputs=["x"])
import_op(
    "mish",
    activation.mish,
    inputs=["x"],
    attrs=[Attr("lambda", FLOAT32, 20.0, legacy="threshold", unused=True)],
)
import_op("gelu", activation.gelu, inputs=["x"], attrs=[Attr("approximate", BOOL, False)])
export_op("gelu", lambda x, approximate: emit("gelu", x=x, approximate=approximate))
import_op(
    "leaky_relu",
    lambda x, slope, release: (
        ops.maximum(x, x * slope)
        if slope > 1 and release < PADDLE_2
        else activation.leaky_relu(x, slope)
    ),
    inputs=["x"],
    attrs=[Attr("negative_slope", FLOAT64, 0.02, legacy="alpha", legacy_type=FLOAT32), RELEASE],
)
export_op("leaky_relu", lambda x, slope: emit("leaky_relu", x=x, negative_slope=slope))
import_op("elu", activation.elu, inputs=["x"], attrs=[Attr("alpha", FLOAT32, 1.0)])
import_op("celu", activation.celu, inputs=["x"], attrs=[Attr("alpha", FLOAT32, 1.0)])
import_op(
    "selu",
    activation.selu,
    inputs=["x"],
    attrs=[Attr("scale", FLOAT32, 1.0507009873554805), Attr("alpha", FLOAT32, 1.6732632423543772)],
)
import_op(
    "softplus",
    activation.softplus,
    inputs=["x"],
    attrs=[
        Attr("beta", FLOAT64, 1.0, legacy_type=FLOAT32),
        Attr("threshold", FLOAT64, 20.0, legacy_type=FLOAT32),
    ],
)
import_op(
    "hardtanh",
    activation.hardtanh,
    legacy="brelu",
    inputs=["x"],
    attrs=[Attr("t_min", FLOAT32, 0.0), Attr("t_max", FLOAT32, 24.0)],
)
export_op("hardtanh", lambda x, low, high: emit("hardtanh", x=x, t_min=low, t_max=high))
import_op(
    "hardsigmoid",
    activation.hardsigmoid,
    legacy="hard_sigmoid",
    inputs=["x"],
    attrs=[Attr("slope", FLOAT32, 0.2), Attr("offset", FLOAT32, 0.5)],
)
import_op(
    "hardshrink",
    lambda x, limit, release: (
        activation.hardshrink(x, limit)
        if release >= PADDLE_3
        else ops.where(x.abs() > limit, x, 0.0)
    ),
    legacy="hard_shrink",
    inputs=["x"],
    attrs=[Attr("threshold", FLOAT32, 0.5), RELEASE],
)
import_op(
    "softshrink",
    activation.softshrink,
    inputs=["x"],
    attrs=[Attr("threshold", FLOAT32, 0.5, legacy="lambda")],
)
import_op(
    "thresholded_relu",
    activation.thresholded_relu,
    inputs=["x"],
    attrs=[Attr("threshold", FLOAT32, 1.0), Attr("value", FLOAT32, 0.0, pir_only=True)],
)
import_op(
    "maxout", activation.maxout, inputs=["x"], attrs=[Attr("groups", INT32), Attr("axis", INT32, 1)]
)
import_op(
    "stanh",
    lambda x, a, b: (x * a).tanh() * b,
    inputs=["x"],
    attrs=[Attr("scale_a", FLOAT32, 0.67), Attr("scale_b", FLOAT32, 1.7159)],
)
import_op(
    "swish",
    lambda x, b: activation.silu(x) if b == 1 else x * (x * b).sigmoid(),
    inputs=["x"],
    attrs=[Attr("beta", FLOAT32, 1.0, legacy_only=True)],
)


@imports(
    "hardswish",
    legacy="hard_swish",
    inputs=["x"],
    attrs=[
        Attr("threshold", FLOAT32, 6.0, legacy_only=True),
        Attr("scale", FLOAT32, 6.0, legacy_only=True),
        Attr("offset", FLOAT32, 3.0, legacy_only=True),
    ],
)
def _import_hardswish(x: Tensor, threshold: float, scale: float, offset: float) -> Tensor:
    if (threshold, scale, offset) == (6, 6, 3):
        return activation.hardswish(x)
    return x * (x + offset).clip(0, threshold) / scale


@imports(
    "prelu",
    inputs=["x", "alpha"],
    attrs=[Attr("data_format", STRING, "NCHW"), Attr("mode", STRING, "all")],
)
def _import_prelu(x: Tensor, alpha: Tensor, data_format: str, mode: str) -> Tensor:
    if mode == "element":
        return ops.where(x > 0, x, x * alpha)
    return activation.prelu(x, alpha.flatten(), data_format)


@imports(
    "rrelu",
    inputs=["x"],
    attrs=[
        Attr("lower", FLOAT32, 0.125),
        Attr("upper", FLOAT32, 0.3333333),
        Attr("is_test", BOOL, True),
    ],
    outputs=["Out", Output("Noise", intermediate=True)],
)
def _import_rrelu(x: Tensor, low: float, high: float, is_test: bool) -> Tensor:
    slope = (low + high) / 2 if is_test else ops.rand_like(x) * (high - low) + low
    return ops.where(x >= 0, x, x * slope)


@imports(
    "gumbel_softmax",
    inputs=["x"],
    attrs=[Attr("temperature", FLOAT32, 1.0), Attr("hard", BOOL, False), Attr("axis", INT32, -1)],
)
def _import_gumbel_softmax(x: Tensor, temperature: float, is_hard: bool, axis: int) -> Tensor:
    noise = -(-ops.rand_like(x).clip(1e-20).log()).log()
    soft = softmax((x + noise) / temperature, axis % x.ndim)
    if not is_hard:
        return soft
    hard = positions(x, axis % x.ndim) == soft.argmax(axis, True)
    return hard.astype(x.dtype) + (soft - soft.detach())


import_op("swiglu", swiglu, inputs=["x", "y"])
