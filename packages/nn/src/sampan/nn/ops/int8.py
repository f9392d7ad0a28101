"""Products and convolutions of int8 levels, which a quantized model is lowered to.

Channels are the last axis. The kernels add up exactly in int32, and then do these steps in float32:

1. ``sums * scale + shift``, and ``residual`` is added.
2. The ``activation``, which is one of `ACTIVATIONS`.
3. ``* out_scale + out_shift``, if those are given.
4. With a ``rounding``, the result is int8: "even" takes halves to the even level, from -128 to 127,
   and "away" takes them away from zero, from -127 to 127.

A dense product also takes both its operands in int16, if the caller knows that the sums fit.
The bodies add up in float32, which is exact while sums stay below 2 ** 24.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from sampan.core import ops
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import Spec, dims_match, shapes_match
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.ops.assertions import checked
from sampan.core.ops.fused.nhwc import convolution_last, infer_convolution_last
from sampan.core.ops.nn.activation import gelu_op, hardswish, hardtanh, relu, sigmoid, silu
from sampan.core.ops.nn.conv import Steps
from sampan.core.ops.nn.window import Padding
from sampan.core.symbolic import certainly
from sampan.core.tensor import Tensor
from sampan.nn.ops.quantization import max_level, quantize

__all__ = [
    "ACTIVATIONS",
    "MAX_DEPTH",
    "int8_convolution",
    "int8_linear",
    "int8_quantize",
    "int16_quantize",
]

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "": lambda x: x,
    "relu": relu,
    "relu6": lambda x: hardtanh(x, 0.0, 6.0),
    "hardswish": hardswish,
    "gelu": lambda x: gelu_op(x, False),
    "sigmoid": sigmoid,
    "silu": silu,
}

MAX_DEPTH = (1 << 31) // 128**2 - 1
"""The most products that an int32 is sure to hold the sum of."""

_TRAITS = Trait.GEMM | Trait.AUTOCAST_EXEMPT


def _require(dtype: DType, shape: Any, **specs: Spec | None) -> None:
    for name, spec in specs.items():
        wanted = spec.shape if spec and shape is None else shape
        if spec and not (spec.dtype is dtype and shapes_match(spec.shape, wanted)):
            raise ValueError(
                f"{name} is {spec.dtype.label}{spec.shape}, but must be {dtype.label}{wanted}."
            )


def _rounded(x: Tensor, rounding: str, bits: int = 8) -> Tensor:
    if not rounding:
        return x
    dtype = "int8" if bits == 8 else "int16"
    x = checked(x, ~ops.isnan(x), f"A quantized layer's input holds {{}}, which {dtype} cannot.")
    unit = ops.full([1], max_level(bits), "float32")
    return quantize(x, unit, None, bits, rounding == "even").astype(dtype)


def _infer_quantize(x: Spec, scale: Spec, shift: Spec, rounding: str) -> Spec:
    _require(DType.FLOAT32, None, x=x)
    _require(DType.FLOAT32, [1] if scale.shape == [1] else x.shape[-1:], scale=scale, shift=shift)
    if rounding not in ("even", "away") or not x.ndim:
        raise ValueError(f"x has shape {x.shape} and rounding is {rounding!r}; both are needed.")
    return Spec(x.shape, DType.INT8)


@composite(infer=_infer_quantize, traits=Trait.AUTOCAST_EXEMPT)
def int8_quantize(x: Tensor, scale: Tensor, shift: Tensor, rounding: str) -> Tensor:
    """Round ``x * scale + shift`` to int8. The two have one element, or one for each channel."""
    return _rounded(x * scale + shift, rounding)


def _infer_wide_quantize(x: Spec, scale: Spec, shift: Spec, bits: int) -> Spec:
    if not 8 < bits <= 16:
        raise ValueError(f"bits is {bits}, but must be from 9 to 16.")
    return Spec(_infer_quantize(x, scale, shift, "even").shape, DType.INT16)


@composite(infer=_infer_wide_quantize, traits=Trait.AUTOCAST_EXEMPT)
def int16_quantize(x: Tensor, scale: Tensor, shift: Tensor, bits: int) -> Tensor:
    """Round as `int8_quantize` does with "even", but to the integers of 9 to 16 ``bits``."""
    return _rounded(x * scale + shift, "even", bits)


def _infer_result(shape: list[Any], x: Spec, weight: Spec, *steps: Any) -> Spec:
    scale, shift, residual, out_scale, out_shift, activation, rounding = steps
    _require(DType.INT16 if x.dtype is DType.INT16 else DType.INT8, None, x=x, weight=weight)
    _require(DType.FLOAT32, shape, residual=residual)
    _require(
        DType.FLOAT32,
        shape[-1:],
        scale=scale,
        shift=shift,
        out_scale=out_scale,
        out_shift=out_shift,
    )
    if (out_scale is None) != (out_shift is None):
        raise ValueError("out_scale and out_shift must be given together.")
    if activation not in ACTIVATIONS or rounding not in ("", "even", "away"):
        raise ValueError(f"activation {activation!r} or rounding {rounding!r} is unknown.")
    if certainly(math.prod(weight.shape[1:]) > MAX_DEPTH):
        raise ValueError(f"weight has shape {weight.shape}, so its sums could overflow int32.")
    return Spec(shape, DType.INT8 if rounding else DType.FLOAT32)


def _requantized(sums: Tensor, *steps: Any) -> Tensor:
    scale, shift, residual, out_scale, out_shift, activation, rounding = steps
    y = sums * scale + shift
    y = ACTIVATIONS[activation](y if residual is None else y + residual)
    return _rounded(y if out_scale is None else y * out_scale + out_shift, rounding)


def _infer_linear(x: Spec, weight: Spec, *steps: Any) -> Spec:
    if weight.ndim != 2 or not x.ndim or not dims_match(x.shape[-1], weight.shape[1]):
        raise ValueError(
            f"x has shape {x.shape} and weight has shape {weight.shape}, but weight must be a "
            "matrix with as many columns as the last size of x."
        )
    return _infer_result([*x.shape[:-1], weight.shape[0]], x, weight, *steps)


@composite(infer=_infer_linear, traits=_TRAITS)
def int8_linear(
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    shift: Tensor,
    residual: Tensor | None,
    out_scale: Tensor | None,
    out_shift: Tensor | None,
    activation: str,
    rounding: str,
) -> Tensor:
    """Multiply by a ``weight`` that has a row for each output."""
    sums = ops.matmul(x.astype("float32"), weight.astype("float32"), False, True)
    return _requantized(sums, scale, shift, residual, out_scale, out_shift, activation, rounding)


def _infer_convolution(x: Spec, weight: Spec, *others: Any) -> Spec:
    *steps, stride, padding, dilation, groups = others
    images, filters = (Spec(each.shape, DType.FLOAT32) for each in (x, weight))
    y = infer_convolution_last(images, filters, None, None, "", stride, padding, dilation, groups)
    if groups != 1 and not shapes_match(weight.shape[:2], [groups, 1]):
        raise ValueError(f"groups is {groups}, but must be 1, or give each channel one filter.")
    if groups != 1:
        _require(DType.INT8, None, x=x)
    return _infer_result(y.shape, x, weight, *steps)


@composite(infer=_infer_convolution, traits=_TRAITS)
def int8_convolution(
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    shift: Tensor,
    residual: Tensor | None,
    out_scale: Tensor | None,
    out_shift: Tensor | None,
    activation: str,
    rounding: str,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: int,
) -> Tensor:
    """Convolve images, densely or depthwise. ``weight`` is (outputs, inputs, height, width)."""
    images, filters = x.astype("float32"), weight.astype("float32")
    sums = convolution_last(images, filters, None, None, "", stride, padding, dilation, groups)
    return _requantized(sums, scale, shift, residual, out_scale, out_shift, activation, rounding)
