"""Creates tensors: constants, ranges, grids, diagonals and triangles."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.core.arguments import (
    IntLike,
    IntsLike,
    as_axes,
    as_element,
    as_int,
    as_number,
    as_shape,
    require_tensors,
)
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    REAL,
    UNKNOWN,
    Spec,
    any_below,
    dims_match,
    product,
    require_scalars,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, DTypeLike, Kind, as_dtype, dtype_or_default
from sampan.core.ops.copy import astype, clone
from sampan.core.ops.shape import broadcast_tensors, flatten, reshape
from sampan.core.promotion import Operand
from sampan.core.symbolic import certainly, greatest, least
from sampan.core.tensor import Tensor, method

__all__ = [
    "arange",
    "diag",
    "diagflat",
    "diagonal",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "linspace",
    "logspace",
    "meshgrid",
    "ones",
    "ones_like",
    "trace",
    "tril",
    "tril_indices",
    "triu",
    "triu_indices",
    "zeros",
    "zeros_like",
]


def _infer_full(shape: Sequence[int], value: complex, dtype: DType) -> Spec:
    with np.errstate(over="ignore"):
        if cmath.isfinite(value) and not np.isfinite(dtype.numpy.type(value)):
            raise ValueError(f"fill_value is {value}, which is out of range for {dtype.label}.")
    return Spec(shape, dtype)


@op(infer=_infer_full, traits=Trait.NO_ARITHMETIC)
def full_op(xp: Xp, shape: tuple[int, ...], value: complex, dtype: DType) -> Array:
    return xp.full(shape, value, dtype.numpy)


@op(
    infer=lambda like, value, dtype: _infer_full(like.shape, value, dtype),
    constants=["like"],
    traits=Trait.NO_ARITHMETIC,
)
def full_like_op(xp: Xp, like: Array, value: complex, dtype: DType) -> Array:
    return xp.full(like.shape, value, dtype.numpy)


def _infer_full_from(like: Spec, value: Spec, dtype: DType) -> Spec:
    if not dims_match(product(value.shape), 1):
        raise ValueError(f"fill_value has shape {value.shape}, but must hold one element.")
    return Spec(like.shape, dtype)


@op(infer=_infer_full_from, constants=["like", "value"], traits=Trait.NO_ARITHMETIC)
def full_from_op(xp: Xp, like: Array, value: Array, dtype: DType) -> Array:
    number = as_element("full_from", "fill_value", value.item(), dtype)
    return xp.full(_infer_full(like.shape, number, dtype).shape, number, dtype.numpy)


def _fill_value(op_name: str, value: Any, dtype: DType) -> complex:
    if isinstance(value, str):
        value = int(value) if value.lstrip("-").isdecimal() else float(value)
    return as_element(op_name, "fill_value", value, dtype)


def full(
    shape: IntsLike,
    fill_value: Tensor | complex | str,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return a tensor with ``fill_value`` everywhere.

    Args:
        shape: The sizes, as a list or a tensor.
        fill_value: A number, or a tensor of one element.
        dtype: By default floating-point, even for an integer, but not for a bool or complex number.

    >>> paddle.full([2], 7).tolist()
    [7.0, 7.0]
    """
    if dtype is None and isinstance(fill_value, (bool, complex)):
        dtype = type(fill_value)
    sizes, wanted = as_shape("full", shape), dtype_or_default(dtype)
    if isinstance(fill_value, Tensor):
        return full_from_op(full_op(sizes, 0, DType.BOOL), fill_value, wanted)
    return full_op(sizes, _fill_value("full", fill_value, wanted), wanted)


def zeros(shape: IntsLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of zeros.

    Args:
        shape: The sizes, as a list or a tensor.
        dtype: By default that of `get_default_dtype`.

    >>> paddle.zeros([2]).tolist()
    [0.0, 0.0]
    """
    return full_op(as_shape("zeros", shape), 0, dtype_or_default(dtype))


def ones(shape: IntsLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of ones.

    Args:
        shape: The sizes, as a list or a tensor.
        dtype: By default that of `get_default_dtype`.

    >>> paddle.ones([1, 2], "int64").tolist()
    [[1, 1]]
    """
    return full_op(as_shape("ones", shape), 1, dtype_or_default(dtype))


def empty(shape: IntsLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor whose elements are unspecified."""
    return full_op(as_shape("empty", shape), 0, dtype_or_default(dtype))


def dtype_like(op_name: str, x: Tensor, dtype: DTypeLike | None) -> DType:
    """Return ``dtype``, or that of ``x`` if it is None."""
    if not isinstance(x, Tensor):
        require_tensors(op_name, x=x)
    return x.dtype if dtype is None else as_dtype(dtype)


def full_like(
    x: Tensor,
    fill_value: Tensor | complex | str,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return a tensor shaped like ``x`` with ``fill_value`` everywhere.

    Args:
        x: A tensor.
        fill_value: A number, or a tensor of one element.
        dtype: By default that of ``x``.

    >>> paddle.full_like(paddle.to_tensor([4, 5]), 7).tolist()
    [7, 7]
    """
    wanted = dtype_like("full_like", x, dtype)
    if isinstance(fill_value, Tensor):
        return full_from_op(x, fill_value, wanted)
    return full_like_op(x, _fill_value("full_like", fill_value, wanted), wanted)


def zeros_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of zeros shaped like ``x``.

    Args:
        x: A tensor.
        dtype: By default that of ``x``.

    >>> paddle.zeros_like(paddle.to_tensor([4, 5])).tolist()
    [0, 0]
    """
    return full_like_op(x, 0, dtype_like("zeros_like", x, dtype))


def ones_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of ones shaped like ``x``.

    Args:
        x: A tensor.
        dtype: By default that of ``x``.

    >>> paddle.ones_like(paddle.to_tensor([4, 5])).tolist()
    [1, 1]
    """
    return full_like_op(x, 1, dtype_like("ones_like", x, dtype))


def empty_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor shaped like ``x`` whose elements are unspecified."""
    return full_like_op(x, 0, dtype_like("empty_like", x, dtype))


@method
def new_full(
    x: Tensor, size: IntsLike, fill_value: Tensor | complex, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return a tensor with ``fill_value`` everywhere, by default in the dtype of ``x``."""
    return full(size, fill_value, dtype_like("new_full", x, dtype))


@method
def new_zeros(x: Tensor, size: Any, *sizes: int, dtype: DTypeLike | None = None) -> Tensor:
    """Return a tensor of zeros, by default in the dtype of ``x``."""
    return x.new_full((size, *sizes) if sizes else size, 0, dtype=dtype)


@method
def new_ones(x: Tensor, size: Any, *sizes: int, dtype: DTypeLike | None = None) -> Tensor:
    """Return a tensor of ones, by default in the dtype of ``x``."""
    return x.new_full((size, *sizes) if sizes else size, 1, dtype=dtype)


method(new_zeros, "new_empty")


def _arange_length(start: float, end: float, step: float, dtype: DType) -> int:
    if isinstance(start + end + step, int):
        return int(-((start - end) // step))
    steps = (end - start) / step
    if dtype is DType.FLOAT32:
        # Rounding decides whether a value next to the end is in. Rounding as Paddle does gives
        # the shapes that saved models have.
        with np.errstate(all="ignore"):
            rounded = float((np.float32(end) - np.float32(start)) / np.float32(step))
        steps = rounded if abs(rounded - steps) < 0.5 else steps
    return math.ceil(steps)


def _infer_arange(start: float, end: float, step: float, dtype: DType) -> Spec:
    if not step or not all(map(math.isfinite, (start, end, step))):
        raise ValueError(
            f"start is {start}, end is {end} and step is {step}, but all must be finite and the "
            "step must not be 0."
        )
    count = _arange_length(start, end, step, dtype)
    if count > 0 and dtype.kind is Kind.INTEGER:
        if step % 1:
            raise ValueError(f"step is {step}, but must be a whole number for {dtype.label}.")
        as_element("arange", "start", start, dtype)
        as_element("arange", "the last value", start + (count - 1) * step, dtype)
    return Spec([max(count, 0)], dtype)


@op(infer=_infer_arange)
def arange_op(xp: Xp, start: float, end: float, step: float, dtype: DType) -> Array:
    return start + step * xp.arange(*_infer_arange(start, end, step, dtype).shape)


def _infer_arange_from(start: Spec, end: Spec, step: Spec, dtype: DType) -> Spec:
    require_scalars(REAL, start=start, end=end, step=step)
    return Spec([UNKNOWN], dtype)


def _each_its_own(*operands: Operand) -> list[DType]:
    return [getattr(each, "dtype", None) or as_dtype(type(each)) for each in operands]


@op(infer=_infer_arange_from, promote=_each_its_own, constants=["start", "end", "step"])
def arange_from_op(xp: Xp, start: Array, end: Array, step: Array, dtype: DType) -> Array:
    return arange_op.body(xp, start.item(), end.item(), step.item(), dtype)


def arange(
    start: Tensor | float = 0,
    end: Tensor | float | None = None,
    step: Tensor | float = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the values from ``start`` up to ``end``, or without one from 0 up to ``start``.

    Args:
        start, end, step: Numbers, or tensors of one element. ``end`` is left out of the result.
        dtype: By default int64 if all three are integers, or else the default floating-point one.

    >>> paddle.arange(1, 10, 3).tolist()
    [1, 4, 7]
    """
    if end is None:
        start, end = 0, start
    bounds = [
        value if isinstance(value, Tensor) else as_number("arange", key, value)
        for key, value in (("start", start), ("end", end), ("step", step))
    ]
    if dtype is None:
        is_whole = all(
            isinstance(n, int) or (isinstance(n, Tensor) and n.is_integer()) for n in bounds
        )
        dtype = DType.INT64 if is_whole else dtype_or_default(None)
    if not any(isinstance(value, Tensor) for value in bounds):
        return arange_op(*bounds, as_dtype(dtype))
    return arange_from_op(*bounds, as_dtype(dtype))


def _in_double(*operands: Operand) -> list[DType]:
    return [DType.FLOAT64] * len(operands)


def _infer_linspace(start: Spec, stop: Spec, num: int, dtype: DType) -> Spec:
    require_scalars(REAL, start=start, stop=stop)
    if certainly(num < 0):
        raise ValueError(f"num is {num}, but must be at least 0.")
    return Spec([num], dtype)


@op(infer=_infer_linspace, promote=_in_double, constants=["start", "stop"])
def linspace_op(xp: Xp, start: Array, stop: Array, num: int, dtype: DType) -> Array:
    return xp.linspace(start.item(), stop.item(), num)


def _infer_logspace(start: Spec, stop: Spec, base: Spec, num: int, dtype: DType) -> Spec:
    require_scalars(REAL, base=base)
    return _infer_linspace(start, stop, num, dtype)


@op(infer=_infer_logspace, promote=_in_double, constants=["start", "stop", "base"])
def logspace_op(xp: Xp, start: Array, stop: Array, base: Array, num: int, dtype: DType) -> Array:
    return base.item() ** xp.linspace(start.item(), stop.item(), num)


def linspace(
    start: Tensor | float,
    stop: Tensor | float,
    num: IntLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``num`` evenly spaced values from ``start`` to ``stop``, both included.

    Args:
        start, stop: Numbers, or tensors of one element.
        num: How many values.
        dtype: By default that of `get_default_dtype`.

    >>> paddle.linspace(0, 1, 3).tolist()
    [0.0, 0.5, 1.0]
    """
    return linspace_op(start, stop, as_int("linspace", "num", num), dtype_or_default(dtype))


def logspace(
    start: Tensor | float,
    stop: Tensor | float,
    num: IntLike,
    base: Tensor | float = 10.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``base`` to the powers that `linspace` gives."""
    return logspace_op(
        start,
        stop,
        base,
        as_int("logspace", "num", num),
        dtype_or_default(dtype),
    )


def meshgrid(*args: Any, indexing: str = "ij", name: str | None = None) -> list[Tensor]:
    """Spread each of some 1-D tensors, or of a list of them, along its own axis of one grid.

    Args:
        *args: The 1-D tensors.
        indexing: "ij", or "xy" to exchange the first two axes.

    >>> rows, columns = paddle.meshgrid(paddle.arange(2), paddle.arange(3))
    >>> rows.tolist()
    [[0, 0, 0], [1, 1, 1]]
    """
    vectors: Sequence[Tensor] = args
    if len(args) == 1 and isinstance(args[0], (list, tuple)):
        vectors = args[0]
    if indexing not in ("ij", "xy"):
        raise ValueError(f"meshgrid: indexing is {indexing!r}, but must be 'ij' or 'xy'.")
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = []
    for axis, vector in zip(axes, vectors, strict=True):
        require_tensors("meshgrid", **{"each input": vector})
        if vector.ndim > 1:
            raise ValueError(f"meshgrid: an input has shape {vector.shape}, but must be 1-D.")
        lines.append(reshape(vector, [-1 if each == axis else 1 for each in range(len(axes))]))
    return broadcast_tensors(lines)


def _infer_eye(rows: int, columns: int, dtype: DType) -> Spec:
    if any_below([rows, columns], 0):
        raise TypeError(f"the size is {rows} by {columns}, but both must be non-negative.")
    return Spec([rows, columns], dtype)


@op(infer=_infer_eye)
def eye_op(xp: Xp, rows: int, columns: int, dtype: DType) -> Array:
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
    return eye_op(rows, columns, dtype_or_default(dtype))


def _require_matrices(x: Spec) -> None:
    if x.ndim < 2:
        raise ValueError(f"x has shape {x.shape}, but must have at least 2 dimensions.")


def _infer_triangle(x: Spec, diagonal: int) -> Spec:
    _require_matrices(x)
    return x


@op(infer=_infer_triangle, traits=Trait.NO_ARITHMETIC)
def tril_op(xp: Xp, x: Array, diagonal: int) -> Array:
    return xp.tril(x, diagonal)


@tril_op.gradient("x")
def _(grad: Tensor, diagonal: int) -> Tensor:
    return tril_op(grad, diagonal)


@op(infer=_infer_triangle, traits=Trait.NO_ARITHMETIC)
def triu_op(xp: Xp, x: Array, diagonal: int) -> Array:
    return xp.triu(x, diagonal)


@triu_op.gradient("x")
def _(grad: Tensor, diagonal: int) -> Tensor:
    return triu_op(grad, diagonal)


@method
def tril(x: Tensor, diagonal: IntLike = 0, name: str | None = None) -> Tensor:
    """Zero what is above a diagonal of each matrix. Positive ones lie above the main one."""
    return tril_op(x, as_int("tril", "diagonal", diagonal))


@method
def triu(x: Tensor, diagonal: IntLike = 0, name: str | None = None) -> Tensor:
    """Zero what is below a diagonal of each matrix. Positive ones lie above the main one."""
    return triu_op(x, as_int("triu", "diagonal", diagonal))


def tril_indices(row: int, col: int | None, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """Return the rows and the columns of the elements that `tril` keeps."""
    shape = as_shape("tril_indices", [row, row if col is None else col])
    found: Tensor = tril(ones(shape, "bool"), offset).nonzero()
    return found.t().cast(dtype)


def triu_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64"
) -> Tensor:
    """Return the rows and the columns of the elements that `triu` keeps."""
    shape = as_shape("triu_indices", [row, row if col is None else col])
    found: Tensor = triu(ones(shape, "bool"), offset).nonzero()
    return found.t().cast(dtype)


def _infer_diagonal(x: Spec, offset: int, axis1: int, axis2: int) -> Spec:
    _require_matrices(x)
    axes = as_axes("diagonal", [axis1, axis2], x.ndim, "[axis1, axis2]")
    rows, columns = (x.shape[axis] for axis in axes)
    length = greatest(least(rows + least(offset, 0), columns - greatest(offset, 0)), 0)
    rest = [size for axis, size in enumerate(x.shape) if axis not in axes]
    return Spec([*rest, length], x.dtype)


@method
@op(infer=_infer_diagonal, traits=Trait.VIEW)
def diagonal(xp: Xp, x: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Return a view of the diagonals of the planes of two axes, along a new last axis."""
    return x.diagonal(offset, axis1, axis2)


@diagonal.gradient("x")
def _(grad: Tensor, like_x: Tensor, offset: int, axis1: int, axis2: int) -> Tensor:
    return diagonal_grad_op(grad, like_x, offset, axis1, axis2)


@op(infer=lambda part, like, *_: Spec(like.shape, part.dtype), constants=["like"])
def diagonal_grad_op(
    xp: Xp, part: Array, like: Array, offset: int, axis1: int, axis2: int
) -> Array:
    whole, steps = xp.zeros(like.shape, part.dtype), xp.arange(part.shape[-1])
    planes = xp.moveaxis(whole, (axis1, axis2), (-2, -1))
    planes[..., steps - min(offset, 0), steps + max(offset, 0)] = part
    return whole


@diagonal_grad_op.gradient("part")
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
def diag_op(xp: Xp, x: Array, offset: int, padding: complex) -> Array:
    on_diagonal = xp.diag(xp.ones(x.shape, bool), offset)
    return xp.where(on_diagonal, xp.diag(x, offset), x.dtype.type(padding))


@diag_op.gradient("x")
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
    return diag_op(flatten(x), offset, as_element("diag", "padding_value", padding_value, x.dtype))


@method
def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    """Return a matrix with all the elements of ``x`` on a diagonal."""
    return diag_op(flatten(x), as_int("diagflat", "offset", offset), 0)
