"""Linear and bilinear maps, and the SwiGLU gate."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.ops import chunk
from sampan.core.ops.copy import row_major
from sampan.core.ops.matmul import linear as linear_op
from sampan.core.ops.matmul import matmul
from sampan.nn.ops.swiglu import swiglu_op

__all__ = ["bilinear", "linear", "swiglu"]


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return ``x @ weight + bias``, where ``weight`` is ``[in_features, out_features]``.

    Args:
        x: A tensor whose last axis has ``in_features`` elements.
        weight: A matrix. One of another rank is multiplied as by `matmul`.
        bias: A value for each output, or None.

    >>> paddle.nn.functional.linear(paddle.ones([1, 3]), paddle.ones([3, 2])).tolist()
    [[3.0, 3.0]]
    """
    if not isinstance(weight, Tensor) or len(weight._shape) == 2:
        return linear_op(x, weight, bias)
    product = matmul(x, weight)
    return product if bias is None else product + bias


def bilinear(
    x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return ``x1 @ weight[k] @ x2 + bias[k]`` for each pair of rows, and each k."""
    products = (matmul(x1, weight) * x2).sum(-1).t()
    return row_major(products) if bias is None else products + bias


def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """Return ``silu(x) * y``. Without ``y``, the two are the halves of the last axis of ``x``."""
    gate, value = chunk(x, 2, -1) if y is None else (x, y)
    return swiglu_op(gate, value)
