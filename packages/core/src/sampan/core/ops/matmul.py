"""Products of matrices and vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from sampan.core.arguments import as_axis
from sampan.core.conversion import to_tensor
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    NUMERIC,
    Spec,
    broadcast_shapes,
    can_broadcast,
    dims_match,
    product,
    require_kind,
    require_same_dtype,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.assertions import checked
from sampan.core.ops.binary import add
from sampan.core.ops.inplace import in_place, is_recorded
from sampan.core.ops.logic import where
from sampan.core.ops.manipulation import roll
from sampan.core.ops.nn.activation import gelu, relu
from sampan.core.ops.shape import broadcast_like, broadcast_tensors, flatten, squeeze, unsqueeze
from sampan.core.ops.sizes import fixed_size, known_size, size_of
from sampan.core.tensor import Tensor, method

__all__ = [
    "addmm",
    "addmm_",
    "baddbmm",
    "baddbmm_",
    "bmm",
    "cross",
    "dot",
    "inner",
    "kron",
    "matmul",
    "mm",
    "mv",
    "outer",
    "vecdot",
]


def _infer_matmul(x: Spec, y: Spec, transpose_x: bool, transpose_y: bool) -> Spec:
    require_kind(NUMERIC, x=x)
    require_same_dtype(x=x, y=y)
    shapes = f"x has shape {x.shape} and y has shape {y.shape}"
    if not (x.ndim and y.ndim):
        raise ValueError(f"{shapes}, but each needs a dimension. Use multiply for a scalar.")
    *rows, x_depth = x.shape[-2:][:: -1 if transpose_x else 1]
    y_depth, *columns = y.shape[-2:][:: -1 if transpose_y else 1]
    if not dims_match(x_depth, y_depth):
        raise ValueError(
            f"{shapes}, but the columns of {'the transpose of ' * bool(transpose_x)}x ({x_depth}) "
            f"must equal the rows of {'the transpose of ' * bool(transpose_y)}y ({y_depth})."
        )
    return Spec([*broadcast_shapes(x.shape[:-2], y.shape[:-2]), *rows, *columns], x.dtype)


@method
@op(infer=_infer_matmul, traits=Trait.GEMM | Trait.AUTOCAST_HALF)
def matmul(
    xp: Xp, x: Array, y: Array, transpose_x: bool = False, transpose_y: bool = False
) -> Array:
    """Multiply the matrices in the last two axes of ``x`` and ``y``, broadcasting the others.

    Args:
        x, y: Tensors. A 1-D ``x`` is a row and a 1-D ``y`` a column.
        transpose_x, transpose_y: Whether to swap its last two axes first, unless it is 1-D.

    >>> paddle.matmul(paddle.ones([5, 2, 3]), paddle.ones([4, 3]), transpose_y=True).shape
    [5, 2, 4]
    """
    x = x.swapaxes(-1, -2) if transpose_x and x.ndim > 1 else x
    y = y.swapaxes(-1, -2) if transpose_y and y.ndim > 1 else y
    # BLAS is slow at outer products.
    return x * y if min(x.ndim, y.ndim) > 1 and x.shape[-1] == 1 else xp.matmul(x, y)


def _as_rows(x: Tensor) -> Tensor:
    """Return the vectors along the last axis of ``x`` as the rows of one matrix."""
    if x.ndim == 2:
        return x
    return unsqueeze(x, 0) if x.ndim == 1 else flatten(x, 0, -2)


def _with_both_axes(product: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Put back the axes that a product lacks when ``x`` or ``y`` is a vector."""
    product = unsqueeze(product, -1) if y.ndim == 1 else product
    return unsqueeze(product, -2) if x.ndim == 1 else product


@matmul.gradient("x")
def _(grad: Tensor, like_x: Tensor, y: Tensor, transpose_x: bool, transpose_y: bool) -> Tensor:
    if like_x.ndim == y.ndim == 1:
        return grad * y
    grad = _with_both_axes(grad, like_x, y)
    if y.ndim == 1:
        y, transpose_y = unsqueeze(y, 1), False
    if transpose_x and like_x.ndim > 1:
        return matmul(y, grad, transpose_y, True)
    return matmul(grad, y, False, not transpose_y)


@matmul.gradient("y")
def _(grad: Tensor, x: Tensor, like_y: Tensor, transpose_x: bool, transpose_y: bool) -> Tensor:
    if x.ndim == like_y.ndim == 1:
        return grad * x
    grad = _with_both_axes(grad, x, like_y)
    if x.ndim == 1:
        x, transpose_x = unsqueeze(x, 0), False
    if like_y.ndim <= 2 and not transpose_x:
        # One product sums over the batch, which would otherwise be held and then reduced.
        x, grad = _as_rows(x), _as_rows(grad)
    if transpose_y or like_y.ndim == 1:
        return matmul(grad, x, True, transpose_x)
    return matmul(x, grad, not transpose_x, False)


def _infer_linear(x: Spec, weight: Spec, bias: Spec | None, activation: str | None = None) -> Spec:
    require_kind(FLOATING if activation else NUMERIC, x=x)
    require_same_dtype(x=x, weight=weight, bias=bias)
    if weight.ndim != 2 or not x.ndim or not dims_match(x.shape[-1], weight.shape[0]):
        raise ValueError(
            f"x has shape {x.shape} and weight has shape {weight.shape}, but weight must be a "
            "matrix with as many rows as the last size of x."
        )
    shape = [*x.shape[:-1], weight.shape[1]]
    if bias is not None and not can_broadcast(bias.shape, shape):
        raise ValueError(f"bias has shape {bias.shape}, which does not fit the result's, {shape}.")
    return Spec(shape, x.dtype)


@op(infer=_infer_linear, traits=Trait.GEMM | Trait.AUTOCAST_HALF)
def linear_op(xp: Xp, x: Array, weight: Array, bias: Array | None) -> Array:
    return x @ weight if bias is None else x @ weight + bias


@linear_op.gradient("x")
def _(grad: Tensor, weight: Tensor) -> Tensor:
    return matmul(grad, weight, False, True)


@linear_op.gradient("weight")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return matmul(_as_rows(x), _as_rows(grad), True, False)


@linear_op.gradient("bias")
def _(grad: Tensor) -> Tensor:
    return grad


@composite(infer=_infer_linear, traits=Trait.GEMM | Trait.DECOMPOSE | Trait.AUTOCAST_HALF)
def activated_linear_op(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str) -> Tensor:
    y = linear_op(x, weight, bias)
    return relu(y) if activation == "relu" else gelu(y)


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: str | None = None
) -> Tensor:
    """Return ``x @ weight + bias``, through ``activation`` if that is "relu" or "gelu"."""
    if activation is None:
        return linear_op(x, weight, bias)
    if activation not in ("relu", "gelu"):
        raise ValueError(f"linear: activation is {activation!r}, but must be 'relu' or 'gelu'.")
    # The gradient of the fused op would have to compute the product again.
    fused = activated_linear_op.body if is_recorded(x, weight, bias) else activated_linear_op
    return fused(x, weight, bias, activation)


def _require_ndim(op_name: str, ndim: int, **tensors: Tensor) -> None:
    for name, tensor in tensors.items():
        if tensor.ndim != ndim:
            raise ValueError(f"{op_name}: {name} has shape {tensor.shape}, but must be {ndim}-D.")


@method
def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """Return ``input @ mat2``."""
    return matmul(input, mat2)


@method
def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Multiply two equally long batches of matrices.

    Args:
        x, y: Tensors of the shapes ``[batch, m, k]`` and ``[batch, k, n]``.

    >>> paddle.bmm(paddle.ones([5, 2, 3]), paddle.ones([5, 3, 4])).shape
    [5, 2, 4]
    """
    _require_ndim("bmm", 3, x=x, y=y)
    if not dims_match(x.shape[0], y.shape[0]):
        raise ValueError(
            f"bmm: x has shape {x.shape} and y has shape {y.shape}, but their first sizes must "
            "be equal. matmul broadcasts them."
        )
    return matmul(x, y)


@method
def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """Multiply a matrix by a vector."""
    _require_ndim("mv", 2, x=x)
    _require_ndim("mv", 1, vec=vec)
    return matmul(x, vec)


@method
def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the dot product of two vectors, or of each pair of rows of two matrices."""
    if x.ndim not in (1, 2) or not shapes_match(x.shape, y.shape):
        raise ValueError(
            f"dot: x has shape {x.shape} and y has shape {y.shape}, but they must be the same, "
            "and 1-D or 2-D."
        )
    if x.ndim == 1:
        return matmul(x, y)
    return flatten(matmul(unsqueeze(x, 1), unsqueeze(y, 2)))


def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return the sums of ``conj(x) * y`` along ``axis``."""
    return ((x.conj() if x.dtype.is_complex else x) * y).sum(axis)


@method
def inner(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the dot product of each last-axis vector of ``x`` with each one of ``y``.

    A tensor of one element scales the other, unless the other's last size is also 1.
    """
    has_scalar = 1 in (product(x.shape), product(y.shape))
    if not (x.ndim and y.ndim) or (
        has_scalar and known_size("inner", x, -1) != known_size("inner", y, -1)
    ):
        return x * y
    if y.ndim <= 2:
        return matmul(x, y, False, True)
    return squeeze(matmul(unsqueeze(x, [-2] * (y.ndim - 1)), y, False, True), -2)


@method
def outer(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the matrix of each element of ``x`` times each element of ``y``."""
    return unsqueeze(flatten(x), 1) * flatten(y)


@method
def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return ``beta * input + alpha * (x @ y)``. With a ``beta`` of 0, ``input`` may hold NaN."""
    _require_ndim("addmm", 2, x=x, y=y)
    if alpha == beta == 1:
        return linear_op(x, y, input)
    product = matmul(x, y) * alpha
    addend = broadcast_like(input, product)
    return product + addend * beta if beta else product


@method
def baddbmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return ``beta * input + alpha * bmm(x, y)``."""
    return add(input * beta, bmm(x, y) * alpha)


@method
def __matmul__(x: Tensor, y: Any) -> Tensor:
    return matmul(x, to_tensor(y, x.dtype, x.place) if isinstance(y, np.ndarray) else y)


@method
def __rmatmul__(y: Tensor, x: Any) -> Tensor:
    return matmul(to_tensor(x, y.dtype, y.place) if isinstance(x, np.ndarray) else x, y)


# Paddle's way to say that `cross` was given no axis.
_NO_AXIS = 9


@method
def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the Kronecker product: a block ``y * a`` for each element ``a`` of ``x``."""
    rank = max(x.ndim, y.ndim)
    x, y = (each.unsqueeze([0] * (rank - each.ndim)) for each in (x, y))
    blocks = x.unsqueeze([*range(1, 2 * rank, 2)]) * y.unsqueeze([*range(0, 2 * rank, 2)])
    for axis in range(rank):
        blocks = blocks.flatten(axis, axis + 1)
    return blocks


@method
def cross(x: Tensor, y: Tensor, axis: int | None = _NO_AXIS, name: str | None = None) -> Tensor:
    """Return cross products along ``axis``, by default the first one of size 3."""
    x, y = broadcast_tensors([x, y])
    if axis in (None, _NO_AXIS):
        axes = [at for at, size in enumerate(x.shape) if dims_match(size, 3)] or [0]
    else:
        axes = [as_axis("cross", axis, x.ndim)]
    if x.ndim == 0 or not dims_match(x.shape[axes[0]], 3):
        raise ValueError(f"cross: the shape is {x.shape}, but axis {axes[0]} must have size 3.")
    if axis in (None, _NO_AXIS):
        axes = [at for at in range(x.ndim) if dims_match(fixed_size(x, at), 3)]
    return _cross(x, y, axes)


def _cross(x: Tensor, y: Tensor, axes: list[int]) -> Tensor:
    """Take the product along the first of ``axes`` that turns out to have size 3."""
    axis, *others = axes
    result = roll(x * roll(y, -1, axis) - roll(x, -1, axis) * y, -1, axis)
    if not isinstance(fits := size_of(x, axis) == 3, Tensor):
        return result
    if others:
        return where(fits, result, _cross(x, y, others))
    return checked(result, fits, f"cross: axis {axis} must have size 3.")


addmm_ = in_place(addmm)
baddbmm_ = in_place(baddbmm)
