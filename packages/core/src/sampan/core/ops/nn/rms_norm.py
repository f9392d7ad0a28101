"""RMS normalization (Zhang and Sennrich, 2019) over the last axis."""

from __future__ import annotations

from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import FLOATING, Spec, require_kind, shapes_match
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.promotion import promote_types
from sampan.core.tensor import Tensor

__all__: list[str] = []


def _working_dtype(x: Spec | Tensor) -> DType:
    return promote_types(x.dtype, DType.FLOAT32)


def accepts_weight(x: Spec | Tensor, weight: Spec | Tensor) -> bool:
    """Return whether the op takes this weight. Half precision may go with float32."""
    return weight.dtype in (x.dtype, _working_dtype(x)) and shapes_match(weight.shape, x.shape[-1:])


def _infer(x: Spec, weight: Spec | None, epsilon: float) -> Spec:
    require_kind(FLOATING, x=x)
    if not x.ndim or (weight is not None and not accepts_weight(x, weight)):
        raise ValueError(f"x is {x} and weight is {weight}, but they must share the last axis.")
    return x


def _normalized(x: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    wide = x.astype(_working_dtype(x))
    scale = (wide.square().mean(-1, keepdim=True) + epsilon).rsqrt()
    return wide * scale, scale


@composite(infer=_infer, traits=Trait.AUTOCAST_EXEMPT)
def rms_norm_op(x: Tensor, weight: Tensor | None, epsilon: float) -> Tensor:
    """Divide by the root mean square, in at least single precision."""
    y, _ = _normalized(x, epsilon)
    return (y if weight is None else y * weight.astype(y.dtype)).astype(x.dtype)


@rms_norm_op.gradient("x", "weight")
def _(grad: Tensor, x: Tensor, weight: Tensor | None, epsilon: float) -> list[Tensor]:
    return rms_norm_grad_op(grad, x, weight, epsilon)


def _infer_grad(dy: Spec, x: Spec, weight: Spec | None, epsilon: float) -> list[Spec]:
    if dy.dtype is not x.dtype or not shapes_match(dy.shape, x.shape):
        raise ValueError(f"dy is {dy}, but x is {x}.")
    return [_infer(x, weight, epsilon), Spec(x.shape[-1:], _working_dtype(x))]


@composite(infer=_infer_grad, traits=Trait.AUTOCAST_EXEMPT)
def rms_norm_grad_op(dy: Tensor, x: Tensor, weight: Tensor | None, epsilon: float) -> list[Tensor]:
    y, scale = _normalized(x, epsilon)
    dy = dy.astype(y.dtype)
    scaled = dy if weight is None else dy * weight.astype(y.dtype)
    dx = (scaled - y * (scaled * y).mean(-1, keepdim=True)) * scale
    return [dx.astype(x.dtype), (dy * y).unsqueeze(0).sum(list(range(x.ndim)))]
