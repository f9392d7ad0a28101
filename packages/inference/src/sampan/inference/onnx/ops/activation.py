"""Activations."""

from __future__ import annotations

import functools
import math
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.shape import squeeze_op
from sampan.inference.onnx.emit import emit
from sampan.inference.onnx.exporter import (
    export_op,
    exporter,
    exports,
)

export_op("sigmoid", functools.partial(emit, "Sigmoid"))
export_op("relu", lambda x: emit("Relu", x) if x.dtype.is_floating_point else ops.maximum(x, 0))
export_op("leaky_relu", lambda x, slope: emit("LeakyRelu", x, alpha=slope))
export_op("hardtanh", lambda x, low, high: x.clip(low, high))
export_op("hardsigmoid", lambda x, slope, offset: emit("HardSigmoid", x, alpha=slope, beta=offset))
export_op("mish", lambda x: x * emit("Softplus", x).tanh())


@exports("hardswish")
def _hardswish(x: Tensor) -> Tensor:
    if exporter().opset >= 14:
        return emit("HardSwish", x)
    return x * emit("HardSigmoid", x, alpha=1 / 6, beta=0.5)


@exports("gelu")
def _gelu(x: Tensor, approximate: bool) -> Any:
    if exporter().opset >= 20:
        return emit("Gelu", x, approximate="tanh" if approximate else "none")
    # Runtimes know this spelling, and fuse it.
    return NotImplemented if approximate else x * ((x / math.sqrt(2)).erf() + 1) * 0.5


@exports("elu")
def _elu(x: Tensor, alpha: float, scale: float, input_scale: float) -> Any:
    if input_scale != 1:
        return NotImplemented
    return emit("Elu", x, alpha=alpha) if scale == 1 else emit("Selu", x, alpha=alpha, gamma=scale)


@exports("softplus")
def _softplus(x: Tensor, beta: float, threshold: float) -> Tensor:
    scaled = x * beta
    return ops.where(scaled > threshold, x, emit("Softplus", scaled) / beta)


def _softmax(op_type: str, x: Tensor, axis: int) -> Tensor:
    if x.ndim == 0:
        return squeeze_op(emit(op_type, line := x.unsqueeze(0), axis=0, like=line), (0,))
    if axis == x.ndim - 1 or exporter().opset >= 13:
        return emit(op_type, x, axis=axis)
    # Older opsets normalize over the later axes too.
    moved = x.swapaxes(axis, -1)
    return emit(op_type, moved, axis=x.ndim - 1, like=moved).swapaxes(axis, -1)


export_op("softmax", functools.partial(_softmax, "Softmax"))
export_op("log_softmax", functools.partial(_softmax, "LogSoftmax"))
