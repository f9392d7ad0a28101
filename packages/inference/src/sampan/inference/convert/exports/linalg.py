"""Linear algebra and Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.linalg._matrices import adjoint, identity_like
from sampan.inference.convert.exporter import SPELLINGS, UnsupportedExportError, emit, spells
from sampan.inference.convert.exports._loops import with_control_flow
from sampan.inference.convert.exports._sizes import number, sizes_of
from sampan.static.control_flow import while_loop


def _real(x: Tensor) -> Tensor:
    """Most of Paddle 2's matrix kernels take float32 and float64 alone."""
    if x.dtype.label not in ("float32", "float64"):
        raise UnsupportedExportError
    return x


def _unary(name: str) -> Callable[[Tensor], Any]:
    return lambda x: emit(name, x=_real(x))


SPELLINGS |= {
    "inv": _unary("inverse"),
    "det": _unary("det"),
    "slogdet": _unary("slogdet"),
    "eig": lambda x: emit("eig", x=x),
    "eigh": lambda x: emit("eigh", x=x),
    "cholesky": lambda x: emit("cholesky", x=(_real(x) + adjoint(x)) / 2),
    "qr": lambda x, mode: emit("qr", x=_real(x), mode=mode),
    "svd": lambda x, full: emit("svd", x=_real(x), full_matrices=full),
    "singular_values": lambda x: emit("svd", x=_real(x))[1],
    "fourier": lambda x, axis, inverse, norm: emit(
        "fft_c2c",
        x=x.astype("complex128" if x.dtype.real.label == "float64" else "complex64"),
        axes=[axis],
        normalization=norm,
        forward=not inverse,
    ),
}


@spells("solve")
def _solve(x: Tensor, y: Tensor) -> Any:
    # Paddle's op takes a ``y`` of one rank less for a stack of vectors.
    return emit("solve", x=_real(x), y=y.unsqueeze([0] * (x.ndim - y.ndim)))


@spells("lu")
def _lu(x: Tensor, pivot: bool) -> Any:
    if not pivot:  # Paddle's CPU kernel always pivots.
        raise UnsupportedExportError
    return emit("lu", x=_real(x))[:2]


@spells("permutation")
def _permutation(pivots: Tensor, size: Any) -> Any:
    blank = ops.zeros([*sizes_of(pivots, 0, -1), number(size), sizes_of(pivots)[-1]], "float32")
    return emit("lu_unpack", x=blank, y=pivots.astype("int32"))[0] > 0


@spells("pinv")
def _pinv(x: Tensor, rcond: Tensor) -> Any:
    u, values, vh = emit("svd", x=_real(x))
    is_kept = values > rcond.unsqueeze(-1) * values.max(-1, keepdim=True)
    inverted = ops.where(is_kept, 1 / ops.where(is_kept, values, 1.0), 0.0)
    return adjoint(vh) * inverted.unsqueeze(-2) @ adjoint(u)


@spells("matrix_exp")
@with_control_flow
def _matrix_exp(x: Tensor) -> Tensor:
    """Scaling and squaring around a Taylor series, as the op itself computes it."""
    wide = _real(x).astype("float64")
    sizes = wide.abs().sum([-1, -2], keepdim=True)
    halvings = ops.where(sizes.isfinite(), sizes.clip(1).log2().ceil(), 0.0)
    small = wide * 0.5**halvings
    result = identity = identity_like(wide)
    for k in range(18, 0, -1):
        result = identity + small @ result / k
    squared, _ = while_loop(
        lambda _, left: (left > 0).any(),
        lambda y, left: [ops.where(left > 0, y @ y, y), left - 1],
        [result, halvings],
    )
    return ops.cast(squared, x.dtype)
