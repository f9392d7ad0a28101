"""Products of matrices and vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from sampan.core._conversion import to_tensor
from sampan.core._tensor import Tensor, method
from sampan.core.dispatch import Array, Xp, composite, op
from sampan.core.inference import (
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
from sampan.core.ops.activations import gelu, relu
from sampan.core.ops.broadcasting import broadcast_like
from sampan.core.ops.inplace import is_recorded
from sampan.core.ops.sizes import known_size
from sampan.core.ops.views import flatten, squeeze, unsqueeze

__all__ = ["addmm", "bmm", "dot", "inner", "matmul", "mm", "mv", "outer"]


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
@op(infer=_infer_matmul)
def matmul(
    xp: Xp, x: Array, y: Array, transpose_x: bool = False, transpose_y: bool = False
) -> Array:
    """Multiply the matrices in the last two axes of ``x`` and ``y``, broadcasting the others.

    A 1-D ``x`` is a row and a 1-D ``y`` a column. Transposing leaves them as they are.
    """
    x = x.swapaxes(-1, -2) if transpose_x and x.ndim > 1 else x
    y = y.swapaxes(-1, -2) if transpose_y and y.ndim > 1 else y
    return xp.matmul(x, y)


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
    grad = _with_both_axes(grad, like_x, y)
    if y.ndim == 1:
        y, transpose_y = unsqueeze(y, 1), False
    if transpose_x and like_x.ndim > 1:
        return matmul(y, grad, transpose_y, True)
    return matmul(grad, y, False, not transpose_y)


@matmul.gradient("y")
def _(grad: Tensor, x: Tensor, like_y: Tensor, transpose_x: bool, transpose_y: bool) -> Tensor:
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


@op(infer=_infer_linear)
def _linear(xp: Xp, x: Array, weight: Array, bias: Array | None) -> Array:
    return x @ weight if bias is None else x @ weight + bias


@_linear.gradient("x")
def _(grad: Tensor, weight: Tensor) -> Tensor:
    return matmul(grad, weight, False, True)


@_linear.gradient("weight")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return matmul(_as_rows(x), _as_rows(grad), True, False)


@_linear.gradient("bias")
def _(grad: Tensor) -> Tensor:
    return grad


@composite(infer=_infer_linear)
def _activated_linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str) -> Tensor:
    y = _linear(x, weight, bias)
    return relu(y) if activation == "relu" else gelu(y)


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: str | None = None
) -> Tensor:
    """Return ``x @ weight + bias``, through ``activation`` if that is "relu" or "gelu"."""
    if activation is None:
        return _linear(x, weight, bias)
    if activation not in ("relu", "gelu"):
        raise ValueError(f"linear: activation is {activation!r}, but must be 'relu' or 'gelu'.")
    # The gradient of the fused op would have to compute the product again.
    fused = _activated_linear.body if is_recorded(x, weight, bias) else _activated_linear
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
    """Multiply two equally long batches of matrices."""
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
        return _linear(x, y, input)
    product = matmul(x, y) * alpha
    addend = broadcast_like(input, product)
    return product + addend * beta if beta else product


@method
def __matmul__(x: Tensor, y: Any) -> Tensor:
    return matmul(x, to_tensor(y, x.dtype, x.place) if isinstance(y, np.ndarray) else y)


@method
def __rmatmul__(y: Tensor, x: Any) -> Tensor:
    return matmul(to_tensor(x, y.dtype, y.place) if isinstance(x, np.ndarray) else x, y)
