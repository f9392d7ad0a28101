"""The diagonals and triangles of matrices."""

from __future__ import annotations

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntLike, as_axes, as_element, as_int, require_tensors
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, DTypeLike, dtype_or_default
from sampan.core.inference import Spec, any_below
from sampan.core.ops.copying import astype, clone
from sampan.core.ops.views import flatten
from sampan.core.symbolic import greatest, least

__all__ = ["diag", "diagflat", "diagonal", "eye", "trace", "tril", "triu"]


def _infer_eye(rows: int, columns: int, dtype: DType) -> Spec:
    if any_below([rows, columns], 0):
        raise TypeError(f"the size is {rows} by {columns}, but both must be non-negative.")
    return Spec([rows, columns], dtype)


@op(infer=_infer_eye)
def _eye(xp: Xp, rows: int, columns: int, dtype: DType) -> Array:
    return xp.eye(rows, columns, dtype=bool)


def eye(
    num_rows: IntLike,
    num_columns: IntLike | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return a matrix with ones on the diagonal and zeros elsewhere."""
    rows = as_int("eye", "num_rows", num_rows)
    columns = rows if num_columns is None else as_int("eye", "num_columns", num_columns)
    return _eye(rows, columns, dtype_or_default(dtype))


def _require_matrices(x: Spec) -> None:
    if x.ndim < 2:
        raise ValueError(f"x has shape {x.shape}, but must have at least 2 dimensions.")


def _infer_triangle(x: Spec, diagonal: int) -> Spec:
    _require_matrices(x)
    return x


@op(infer=_infer_triangle)
def _tril(xp: Xp, x: Array, diagonal: int) -> Array:
    return xp.tril(x, diagonal)


@_tril.gradient("x")
def _(grad: Tensor, diagonal: int) -> Tensor:
    return _tril(grad, diagonal)


@op(infer=_infer_triangle)
def _triu(xp: Xp, x: Array, diagonal: int) -> Array:
    return xp.triu(x, diagonal)


@_triu.gradient("x")
def _(grad: Tensor, diagonal: int) -> Tensor:
    return _triu(grad, diagonal)


@method
def tril(x: Tensor, diagonal: IntLike = 0, name: str | None = None) -> Tensor:
    """Zero what is above a diagonal of each matrix. Positive ones lie above the main one."""
    return _tril(x, as_int("tril", "diagonal", diagonal))


@method
def triu(x: Tensor, diagonal: IntLike = 0, name: str | None = None) -> Tensor:
    """Zero what is below a diagonal of each matrix. Positive ones lie above the main one."""
    return _triu(x, as_int("triu", "diagonal", diagonal))


def _infer_diagonal(x: Spec, offset: int, axis1: int, axis2: int) -> Spec:
    _require_matrices(x)
    axes = as_axes("diagonal", [axis1, axis2], x.ndim, "[axis1, axis2]")
    rows, columns = (x.shape[axis] for axis in axes)
    length = greatest(least(rows + least(offset, 0), columns - greatest(offset, 0)), 0)
    rest = [size for axis, size in enumerate(x.shape) if axis not in axes]
    return Spec([*rest, length], x.dtype)


@method
@op(infer=_infer_diagonal)
def diagonal(xp: Xp, x: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Return a view of the diagonals of the planes of two axes, along a new last axis."""
    return x.diagonal(offset, axis1, axis2)


@diagonal.gradient("x")
def _(grad: Tensor, like_x: Tensor, offset: int, axis1: int, axis2: int) -> Tensor:
    return _diagonal_grad(grad, like_x, offset, axis1, axis2)


@op(infer=lambda part, like, *_: Spec(like.shape, part.dtype), constants=["like"])
def _diagonal_grad(xp: Xp, part: Array, like: Array, offset: int, axis1: int, axis2: int) -> Array:
    whole, steps = xp.zeros(like.shape, part.dtype), xp.arange(part.shape[-1])
    planes = xp.moveaxis(whole, (axis1, axis2), (-2, -1))
    planes[..., steps - min(offset, 0), steps + max(offset, 0)] = part
    return whole


@_diagonal_grad.gradient("part")
def _(grad: Tensor, offset: int, axis1: int, axis2: int) -> Tensor:
    return diagonal(grad, offset, axis1, axis2)


@method
def trace(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return the sums of the diagonals that `diagonal` takes."""
    return astype(diagonal(x, offset, axis1, axis2).sum(-1), x.dtype)


def _infer_diag(x: Spec, offset: int, padding: complex) -> Spec:
    return Spec([x.shape[0] + abs(offset)] * 2, x.dtype)


@op(infer=_infer_diag)
def _diag(xp: Xp, x: Array, offset: int, padding: complex) -> Array:
    on_diagonal = xp.diag(xp.ones(x.shape, bool), offset)
    return xp.where(on_diagonal, xp.diag(x, offset), x.dtype.type(padding))


@_diag.gradient("x")
def _(grad: Tensor, offset: int) -> Tensor:
    return diagonal(grad, offset)


@method
def diag(x: Tensor, offset: int = 0, padding_value: complex = 0, name: str | None = None) -> Tensor:
    """Return a matrix's diagonal, or put a vector on the diagonal of a matrix of padding."""
    require_tensors("diag", x=x)
    if x.ndim > 2:
        raise ValueError(f"diag: x has shape {x.shape}, but must have at most 2 dimensions.")
    offset = as_int("diag", "offset", offset)
    if x.ndim == 2:
        return clone(diagonal(x, offset))
    return _diag(flatten(x), offset, as_element("diag", "padding_value", padding_value, x.dtype))


@method
def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    """Return a matrix with all the elements of ``x`` on a diagonal."""
    return _diag(flatten(x), as_int("diagflat", "offset", offset), 0)
