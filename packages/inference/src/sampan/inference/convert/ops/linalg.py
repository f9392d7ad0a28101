"""Linear algebra."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, linalg, ops
from sampan.core.linalg.eigen import svd_op
from sampan.core.linalg.matrices import adjoint, identity_like
from sampan.inference.convert.attributes import as_scalar, sizes_of
from sampan.inference.convert.exporter import (
    UnsupportedExportError,
    emit,
    export_op,
    exports,
    with_control_flow,
)
from sampan.inference.convert.releases import PADDLE_3, RELEASE
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    INT32,
    STRING,
    Attr,
    Input,
    Output,
    import_op,
    imports,
)
from sampan.static.control_flow import while_loop

import_op("inverse", linalg.inv, inputs=[Input("x", legacy="Input")], outputs=["Output"])


def _require_real(x: Tensor) -> Tensor:
    """Most of Paddle 2's matrix kernels take float32 and float64 alone."""
    if x.dtype.label not in ("float32", "float64"):
        raise UnsupportedExportError
    return x


def _unary(name: str) -> Callable[[Tensor], Any]:
    return lambda x: emit(name, x=_require_real(x))


export_op("inv", _unary("inverse"))
import_op("det", linalg.det, legacy="determinant", inputs=[Input("x", legacy="Input")])
export_op("det", _unary("det"))
import_op("slogdet", linalg.slogdet, legacy="slogdeterminant", inputs=[Input("x", legacy="Input")])
export_op("slogdet", _unary("slogdet"))
import_op("solve", linalg.solve, inputs=["x", "y"])


@exports("solve")
def _export_solve(x: Tensor, y: Tensor) -> Any:
    # Paddle's op takes a ``y`` of one rank less for a stack of vectors.
    return emit("solve", x=_require_real(x), y=y.unsqueeze([0] * (x.ndim - y.ndim)))


import_op(
    "triangular_solve",
    linalg.triangular_solve,
    inputs=["x", "y"],
    attrs=[
        Attr("upper", BOOL, True),
        Attr("transpose", BOOL, False),
        Attr("unitriangular", BOOL, False),
    ],
)
import_op("cholesky", linalg.cholesky, inputs=["x"], attrs=[Attr("upper", BOOL, False)])
export_op("cholesky", lambda x: emit("cholesky", x=(_require_real(x) + adjoint(x)) / 2))
import_op(
    "cholesky_solve", linalg.cholesky_solve, inputs=["x", "y"], attrs=[Attr("upper", BOOL, False)]
)
import_op("matrix_power", linalg.matrix_power, inputs=["x"], attrs=[Attr("n", INT32)])
import_op("multi_dot", linalg.multi_dot, inputs=[Input("x", is_list=True)])
import_op(
    "eig", lambda x: tuple(linalg.eig(x)), inputs=["x"], outputs=["Eigenvalues", "Eigenvectors"]
)
export_op("eig", lambda x: emit("eig", x=x))
import_op("eigvals", linalg.eigvals, inputs=["x"])
import_op(
    "eigh",
    lambda x, side: tuple(linalg.eigh(x, side)),
    inputs=["x"],
    attrs=[Attr("UPLO", STRING, "L")],
    outputs=["Eigenvalues", "Eigenvectors"],
)
export_op("eigh", lambda x: emit("eigh", x=x))
import_op(
    "eigvalsh",
    linalg.eigvalsh,
    inputs=["x"],
    attrs=[Attr("uplo", STRING, "L", legacy="UPLO"), Attr("is_test", BOOL, True, unused=True)],
    outputs=["Eigenvalues", Output("Eigenvectors", intermediate=True)],
)
import_op(
    "svd",
    lambda x, full: tuple(linalg.svd(x, full)),
    inputs=["x"],
    attrs=[Attr("full_matrices", BOOL, False)],
    outputs=["U", "S", "VH"],
)
export_op("svd", lambda x, full: emit("svd", x=_require_real(x), full_matrices=full))
export_op("singular_values", lambda x: emit("svd", x=_require_real(x))[1])
import_op("svdvals", linalg.svdvals, inputs=["x"])
export_op("svdvals", lambda x: svd_op(x, False)[1])
import_op(
    "qr",
    lambda x, mode: tuple(linalg.qr(x, "reduced" if mode == "r" else mode)),
    inputs=["x"],
    attrs=[Attr("mode", STRING, "reduced")],
    outputs=["Q", "R"],
)
export_op("qr", lambda x, mode: emit("qr", x=_require_real(x), mode=mode))
import_op(
    "lu",
    lambda x, pivot: linalg.lu(x, pivot, True),
    inputs=["x"],
    attrs=[Attr("pivot", BOOL, True, legacy="pivots")],
    outputs=["Out", "Pivots", "Infos"],
)


@exports("lu")
def _export_lu(x: Tensor, pivot: bool) -> Any:
    if not pivot:  # Paddle's CPU kernel always pivots.
        raise UnsupportedExportError
    return emit("lu", x=_require_real(x))[:2]


import_op(
    "lu_unpack",
    linalg.lu_unpack,
    inputs=["x", Input("y", legacy="Pivots")],
    attrs=[
        Attr("unpack_ludata", BOOL, True, unused=True),
        Attr("unpack_pivots", BOOL, True, unused=True),
    ],
    outputs=["Pmat", "L", "U"],
)


@exports("permutation")
def _export_permutation(pivots: Tensor, size: Any) -> Any:
    blank = ops.zeros([*sizes_of(pivots, 0, -1), as_scalar(size), sizes_of(pivots)[-1]], "float32")
    return emit("lu_unpack", x=blank, y=pivots.astype("int32"))[0] > 0


import_op(
    "lstsq",
    lambda *given: tuple(linalg.lstsq(*given)),
    inputs=["x", "y", Attr("rcond", FLOAT32, 0.0)],
    attrs=[Attr("driver", STRING, "gelsy")],
    outputs=["Solution", "Residuals", "Rank", "SingularValues"],
)


@imports(
    "matrix_rank",
    inputs=["x"],
    attrs=[
        Attr("tol", FLOAT32, 0.0, legacy_tensor="TolTensor"),
        Attr("use_default_tol", BOOL, True),
        Attr("hermitian", BOOL, False),
        RELEASE,
    ],
)
def _import_matrix_rank(
    x: Tensor, tol: Any, is_default: bool, hermitian: bool, release: int
) -> Tensor:
    """Before Paddle 3, the rank is int32."""
    rank = linalg.matrix_rank(x, None if is_default else tol, hermitian)
    return rank.astype("int32") if release < PADDLE_3 else rank


import_op(
    "matrix_rank_tol",
    linalg.matrix_rank,
    legacy="matrix_rank",
    inputs=["x", "tol"],
    attrs=[Attr("use_default_tol", BOOL, unused=True), Attr("hermitian", BOOL, False)],
)
import_op(
    "matrix_rank_atol_rtol",
    lambda x, atol, rtol, hermitian: linalg.matrix_rank(x, None, hermitian, atol, rtol),
    inputs=["x", "atol", "rtol"],
    attrs=[Attr("hermitian", BOOL, False)],
)
import_op(
    "trace",
    ops.trace,
    inputs=[Input("x", legacy="Input")],
    attrs=[Attr("offset", INT32, 0), Attr("axis1", INT32, 0), Attr("axis2", INT32, 1)],
)
import_op("kron", ops.kron, inputs=["x", "y"])
import_op("cross", ops.cross, inputs=["x", "y"], attrs=[Attr("axis", INT32, 9, legacy="dim")])
import_op("dist", ops.dist, inputs=["x", "y"], attrs=[Attr("p", FLOAT32, 2.0)])
import_op(
    "renorm",
    ops.renorm,
    inputs=["x"],
    attrs=[Attr("p", FLOAT32), Attr("axis", INT32), Attr("max_norm", FLOAT32)],
)


import_op(
    "slogdet_v2",
    lambda x: tuple(linalg.slogdet(x).unbind()),
    inputs=["x"],
    outputs=["Sign", "Logdet"],
)
import_op(
    "lu_solve", linalg.lu_solve, inputs=["b", "lu", "pivots"], attrs=[Attr("trans", STRING, "N")]
)

# Ops of Sampan's that are exported as several of Paddle's, or as none.


@exports("pinv")
def _export_pinv(x: Tensor, rcond: Tensor) -> Any:
    u, values, vh = emit("svd", x=_require_real(x))
    is_kept = values > rcond.unsqueeze(-1) * values.max(-1, keepdim=True)
    inverted = ops.where(is_kept, 1 / ops.where(is_kept, values, 1.0), 0.0)
    return adjoint(vh) * inverted.unsqueeze(-2) @ adjoint(u)


@exports("matrix_exp")
@with_control_flow
def _export_matrix_exp(x: Tensor) -> Tensor:
    """Scaling and squaring around a Taylor series, as the op itself computes it."""
    wide = _require_real(x).astype("float64")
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
