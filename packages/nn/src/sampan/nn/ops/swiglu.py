"""The SwiGLU gate (Shazeer, 2020) as one op, whose gradient keeps only its inputs."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import INEXACT, elementwise
from sampan.core.ops.nn.activation import silu, silu_grad_op
from sampan.core.promotion import common

__all__: list[str] = []


@composite(infer=elementwise(INEXACT), promote=common)
def swiglu_op(x: Tensor, y: Tensor) -> Tensor:
    return silu(x) * y


@swiglu_op.gradient("x")
@composite(infer=elementwise(INEXACT))
def swiglu_grad_op(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return silu_grad_op(grad * y, x)


@swiglu_op.gradient("y")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return swiglu_op(x, grad)
