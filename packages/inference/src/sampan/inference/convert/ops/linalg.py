"""Linear algebra and Fourier transforms."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, fft, linalg, ops
from sampan.core.ops.indexing import put_at
from sampan.core.ops.shape import positions, size_of
from sampan.inference.convert.schema import define, defines

define("inverse(x/Input) Output", linalg.inv)
define("det=determinant(x/Input)", linalg.det)
define("slogdet=slogdeterminant(x/Input)", linalg.slogdet)
define("solve(x y)", linalg.solve)
define(
    "triangular_solve(x y; upper:b=True transpose:b=False unitriangular:b=False)",
    linalg.triangular_solve,
)
define("cholesky(x; upper:b=False)", linalg.cholesky)
define("cholesky_solve(x y; upper:b=False)", linalg.cholesky_solve)
define("matrix_power(x; n:i)", linalg.matrix_power)
define("multi_dot(x*)", linalg.multi_dot)
define("eig(x) Eigenvalues Eigenvectors", lambda x: tuple(linalg.eig(x)))
define("eigvals(x)", linalg.eigvals)
define("eigh(x; UPLO:s='L') Eigenvalues Eigenvectors", lambda x, side: tuple(linalg.eigh(x, side)))
define("eigvalsh(x; uplo/UPLO:s='L' _is_test:b=True) Eigenvalues Eigenvectors?", linalg.eigvalsh)
define("svd(x; full_matrices:b=False) U S VH", lambda x, full: tuple(linalg.svd(x, full)))
define("svdvals(x)", linalg.svdvals)
define(
    "qr(x; mode:s='reduced') Q R",
    lambda x, mode: tuple(linalg.qr(x, "reduced" if mode == "r" else mode)),
)
define("lu(x; pivot/pivots:b=True) Out Pivots Infos", lambda x, pivot: linalg.lu(x, pivot, True))
define(
    "lu_unpack(x y/Pivots; _unpack_ludata:b=True _unpack_pivots:b=True) Pmat L U", linalg.lu_unpack
)
define(
    "lstsq(x y rcond:f=0.0; driver:s='gelsy') Solution Residuals Rank SingularValues",
    lambda *given: tuple(linalg.lstsq(*given)),
)
define(
    "matrix_rank(x; tol|TolTensor:f=0.0 use_default_tol:b=True hermitian:b=False)",
    lambda x, tol, is_default, hermitian: linalg.matrix_rank(
        x, None if is_default else tol, hermitian
    ),
)
define(
    "matrix_rank_tol=matrix_rank(x tol; _use_default_tol:b hermitian:b=False)", linalg.matrix_rank
)
define(
    "matrix_rank_atol_rtol(x atol rtol; hermitian:b=False)",
    lambda x, atol, rtol, hermitian: linalg.matrix_rank(x, None, hermitian, atol, rtol),
)
define("trace(x/Input; offset:i=0 axis1:i=0 axis2:i=1)", ops.trace)
define("kron(x y)", ops.kron)
define("cross(x y; axis/dim:i=9)", ops.cross)
define("dist(x y; p:f=2.0)", ops.dist)
define("renorm(x; p:f axis:i max_norm:f)", ops.renorm)

_TRANSFORM = "axes:L normalization:s='backward' forward:b=True"


@defines(f"fft_c2c(x; {_TRANSFORM})")
def _complex_to_complex(x: Tensor, axes: list[int], norm: str, is_forward: bool) -> Tensor:
    return (fft.fftn if is_forward else fft.ifftn)(x, None, axes, norm)


@defines(f"fft_r2c(x; {_TRANSFORM} onesided:b=True)")
def _real_to_complex(x: Tensor, axes: list[int], norm: str, is_forward: bool, half: bool) -> Tensor:
    if half:
        return (fft.rfftn if is_forward else fft.ihfftn)(x, None, axes, norm)
    return _complex_to_complex(x, axes, norm, is_forward)


@defines(f"fft_c2r(x; {_TRANSFORM} last_dim_size:l=0)")
def _complex_to_real(x: Tensor, axes: list[int], norm: str, is_forward: bool, size: int) -> Tensor:
    x = _complex_to_complex(x, axes[:-1], norm, is_forward) if axes[:-1] else x
    return (fft.hfft if is_forward else fft.irfft)(x, size or None, axes[-1], norm)


@defines("frame(x; frame_length:i hop_length:i axis:i=-1)")
def _frame(x: Tensor, length: int, hop: int, axis: int) -> Tensor:
    frames = ops.unfold(x, axis, length, hop)
    return frames.moveaxis(-1, 1) if axis == 0 else frames.swapaxes(-1, -2)


@defines("overlap_add(x; hop_length:i axis:i=-1)")
def _overlap_add(x: Tensor, hop: int, axis: int) -> Tensor:
    frames = x if axis == 0 else x.moveaxis([-1, -2], [0, 1])
    sizes: list[Any] = [size_of(frames, at) for at in range(x.ndim)]
    places = (positions(frames, 0) * hop + positions(frames, 1)).flatten(1)
    empty = ops.zeros([(sizes[0] - 1) * hop + sizes[1], *sizes[2:]], x.dtype)
    added = put_at(empty, [places], frames, (0,), True)
    return added if axis == 0 else added.moveaxis(0, -1)


@defines("stft(x window; n_fft:i hop_length:i normalized:b=False onesided:b=True)")
def _stft(x: Tensor, window: Tensor, size: int, hop: int, normalized: bool, half: bool) -> Tensor:
    frames = ops.unfold(x, -1, size, hop) * window
    norm = "ortho" if normalized else "backward"
    return _real_to_complex(frames, [-1], norm, True, half).swapaxes(-1, -2)
