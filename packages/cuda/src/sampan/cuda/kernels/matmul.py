"""Matrix products."""

from __future__ import annotations

from sampan.cuda.backend import REAL, kernel
from sampan.cuda.cublas import gemm
from sampan.cuda.elementwise import copy
from sampan.cuda.launcher import Launcher
from sampan.cuda.library import UnsupportedError
from sampan.cuda.views import View


def _require_floats(x: View) -> None:
    if not x.dtype.is_floating_point:
        raise UnsupportedError("cuBLAS has no products of such integers.")


@kernel(dtypes=REAL)
def matmul(go: Launcher, x: View, y: View, transpose_x: bool, transpose_y: bool) -> None:
    _require_floats(x)
    (out,), vectors = go.outputs, (x.ndim == 1) + (y.ndim == 1)
    x = x.select(None) if x.ndim == 1 else x.transposed() if transpose_x else x
    y = y.select(slice(None), None) if y.ndim == 1 else y.transposed() if transpose_y else y
    gemm(go, out.reshape(*out.shape[: out.ndim + vectors - 2], x.shape[-2], y.shape[-1]), x, y)


@kernel(dtypes=REAL)
def linear(go: Launcher, x: View, weight: View, bias: View | None) -> None:
    _require_floats(x)
    (y,) = go.outputs
    if x.ndim == 1:
        x, y = x.select(None), y.select(None)
    if bias is not None and bias.shape[-1:] != (bias.size,):
        copy(go, y, bias)
        gemm(go, y, x, weight, adds=True)
    else:
        gemm(go, y, x, weight, bias and bias.broadcast_to(y.shape[-1:]))
