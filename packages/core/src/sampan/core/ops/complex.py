"""The parts of complex numbers.

A rule returns ``g`` such that the change in the loss is ``real(g * dx)``. That is the plain
derivative for an analytic op; the ops here are not analytic, so it shapes their rules.
"""

from __future__ import annotations

from sampan.core.arguments import require_tensors
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    broadcast_shapes,
    require_kind,
    same_as_first,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, Kind
from sampan.core.ops.concat_split import stack, unstack
from sampan.core.ops.copy import cast
from sampan.core.promotion import common, promote_types
from sampan.core.tensor import Tensor, method

__all__ = ["as_complex", "as_real", "complex", "conj", "imag", "real"]


@method
@op(infer=same_as_first)
def conj(xp: Xp, x: Array) -> Array:
    """Return the complex conjugate of ``x``."""
    return x.conj()


@conj.gradient("x")
def _(grad: Tensor) -> Tensor:
    return conj(grad)


@method
def real(x: Tensor, name: str | None = None) -> Tensor:
    """Return the real part of ``x``, as a view if ``x`` is complex."""
    return complex_to_pairs_op(x)[..., 0] if x.dtype.is_complex else cast(x, x.dtype)


@op(infer=lambda x: Spec(x.shape, x.dtype.real), traits=Trait.NO_ARITHMETIC)
def imag_op(xp: Xp, x: Array) -> Array:
    return x.imag


@imag_op.gradient("x")
def _(grad: Tensor) -> Tensor:
    return grad * -1j


@method
def imag(x: Tensor, name: str | None = None) -> Tensor:
    """Return the imaginary part of ``x``, as a view if ``x`` is complex."""
    require_tensors("imag", x=x)
    return complex_to_pairs_op(x)[..., 1] if x.dtype.is_complex else imag_op(x)


def _infer_complex(real: Spec, imag: Spec) -> Spec:
    require_kind(FLOATING, real=real)
    return Spec(
        broadcast_shapes(real.shape, imag.shape), promote_types(real.dtype, DType.COMPLEX64)
    )


@op(infer=_infer_complex, promote=common)
def complex(xp: Xp, real: Array, imag: Array) -> Array:
    """Return ``real + imag * 1j``."""
    # Multiplying would turn an infinite imaginary part into a NaN real one.
    result = xp.empty(xp.broadcast(real, imag).shape, xp.result_type(real.dtype, xp.complex64))
    result.real, result.imag = real, imag
    return result


@complex.gradient("real", "imag")
def _(grad: Tensor) -> tuple[Tensor, Tensor]:
    return real(grad), -imag(grad)


def _infer_pairs_to_complex(x: Spec) -> Spec:
    if not shapes_match(x.shape[-1:], [2]) or x.dtype not in (DType.FLOAT32, DType.FLOAT64):
        raise ValueError(f"x is {x}, but must be float32 or float64, with a last size of 2.")
    return Spec(x.shape[:-1], promote_types(x.dtype, DType.COMPLEX64))


@composite(infer=_infer_pairs_to_complex, traits=Trait.VIEW)
def pairs_to_complex_op(x: Tensor) -> Tensor:
    return complex(*unstack(x, -1, 2))


@pairs_to_complex_op.gradient("x")
def _(grad: Tensor) -> Tensor:
    return complex_to_pairs_op(conj(grad))


def _infer_complex_to_pairs(x: Spec) -> Spec:
    require_kind([Kind.COMPLEX], x=x)
    return Spec([*x.shape, 2], x.dtype.real)


@composite(infer=_infer_complex_to_pairs, traits=Trait.VIEW)
def complex_to_pairs_op(x: Tensor) -> Tensor:
    return stack([cast(x, x.dtype.real), imag_op(x)], -1)


@complex_to_pairs_op.gradient("x")
def _(grad: Tensor) -> Tensor:
    return conj(pairs_to_complex_op(grad))


@method
def as_complex(x: Tensor, name: str | None = None) -> Tensor:
    """View the last axis of ``x``, of size 2, as real and imaginary parts."""
    if not shapes_match(x.shape[-1:], [2]):
        raise ValueError(f"as_complex: x has shape {x.shape}, but its last size must be 2.")
    return complex(*unstack(x, -1, 2)) if x.dtype.is_half else pairs_to_complex_op(x)


@method
def as_real(x: Tensor, name: str | None = None) -> Tensor:
    """View the real and imaginary parts of ``x`` along a new last axis."""
    return complex_to_pairs_op(x) if x.dtype.is_complex else stack([x, imag_op(x)], -1)
