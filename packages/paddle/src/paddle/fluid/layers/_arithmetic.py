"""Arithmetic, logic, reductions and matrix products."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from paddle.fluid._adapting import (
    activate,
    at_least_1d,
    builds,
    is_building,
    layer,
    named,
    operator,
    stored,
)
from paddle.fluid._operators import divide, floor_divide, remainder
from sampan.core import Tensor, ops, unique_name
from sampan.core.arguments import IntLike, IntsLike, require_tensors
from sampan.core.dtypes import Kind
from sampan.nn import functional as F
from sampan.static import Variable

__all__ = [
    "clip",
    "clip_by_norm",
    "cos_sim",
    "elementwise_add",
    "elementwise_div",
    "elementwise_floordiv",
    "elementwise_max",
    "elementwise_min",
    "elementwise_mod",
    "elementwise_mul",
    "elementwise_pow",
    "elementwise_sub",
    "l2_normalize",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "matmul",
    "mean",
    "mul",
    "pow",
    "reduce_all",
    "reduce_any",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "scale",
    "sum",
    "topk",
]


def _finish(type: str, result: Tensor, act: str | None, name: str | None) -> Tensor:
    """Activate and name the result of the layer ``type``."""
    result = activate(result, act)
    if not is_building():
        return result
    return named(result, name or unique_name.generate(type), act is not None)


def _aligned(type: str, x: Tensor, y: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Add trailing axes to the tensor with fewer, so that its first meets ``axis`` of the other."""
    spare = abs(x.ndim - y.ndim)
    if axis == -1 or axis == spare:
        return x, y
    short = y if y.ndim <= x.ndim else x
    # Trailing axes of size 1 may hang over the end.
    overhang = list(range(short.ndim - (axis - spare), short.ndim))
    if axis < 0 or axis - spare > short.ndim or any(short.shape[each] != 1 for each in overhang):
        raise ValueError(
            f"{type}: x has shape {x.shape} and y has shape {y.shape}, but the shorter shape does "
            f"not fit into the longer one from axis {axis} on."
        )
    fitted = short.squeeze(overhang) if overhang else short.unsqueeze([-1] * (spare - axis))
    return (x, fitted) if short is y else (fitted, y)


def _elementwise(function: Callable[[Tensor, Tensor], Tensor], type: str) -> Callable[..., Tensor]:
    def apply(
        x: Tensor, y: Tensor, axis: int = -1, act: str | None = None, name: str | None = None
    ) -> Tensor:
        """Combine ``x`` and ``y`` element by element.

        The shorter shape is matched with the longer from ``axis`` on, or for -1 at the end.
        """
        require_tensors(type, x=x, y=y)
        with operator(type):
            result = function(*_aligned(type, x, y, axis))
        return _finish(type, result, act, name)

    apply.__name__ = apply.__qualname__ = type
    return builds(apply)


elementwise_add = _elementwise(ops.add, "elementwise_add")
elementwise_div = _elementwise(divide, "elementwise_div")
elementwise_floordiv = _elementwise(floor_divide, "elementwise_floordiv")
elementwise_max = _elementwise(ops.maximum, "elementwise_max")
elementwise_min = _elementwise(ops.minimum, "elementwise_min")
elementwise_mod = _elementwise(lambda x, y: remainder(x, y).detach(), "elementwise_mod")
elementwise_mul = _elementwise(ops.multiply, "elementwise_mul")
elementwise_pow = _elementwise(ops.pow, "elementwise_pow")
elementwise_sub = _elementwise(ops.subtract, "elementwise_sub")


def _logical(function: Callable[[Tensor, Tensor], Tensor], type: str) -> Callable[..., Tensor]:
    def apply(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
        """Combine the truth values of ``x`` and ``y``, into ``out`` if given."""
        return stored(function(x, y), out)

    apply.__name__ = apply.__qualname__ = type
    return layer()(apply)


logical_and = _logical(ops.logical_and, "logical_and")
logical_or = _logical(ops.logical_or, "logical_or")
logical_xor = _logical(ops.logical_xor, "logical_xor")


@layer()
def logical_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """Negate the truth values of ``x``, into ``out`` if given."""
    return stored(ops.logical_not(x), out)


def _rank_free(x: Tensor) -> Tensor:
    """Flatten what only seems a vector if it comes from `create_tensor`, which takes any rank."""
    return x.reshape([-1]) if is_building() and getattr(x, "shape", None) == [-1] else x


def _reduction(function: Callable[..., Tensor], type: str) -> Callable[..., Tensor]:
    def apply(
        input: Tensor, dim: IntsLike | None = None, keep_dim: bool = False, name: str | None = None
    ) -> Tensor:
        """Reduce the axes ``dim``, or all, keeping the dtype and at least the shape [1]."""
        require_tensors(type, input=input)
        input = _rank_free(input) if dim is None and not keep_dim else input
        return at_least_1d(function(input, dim, keepdim=keep_dim)).astype(input.dtype)

    apply.__name__ = apply.__qualname__ = type
    return layer()(apply)


reduce_all = _reduction(ops.all, "reduce_all")
reduce_any = _reduction(ops.any, "reduce_any")
reduce_max = _reduction(ops.max, "reduce_max")
reduce_mean = _reduction(ops.mean, "reduce_mean")
reduce_min = _reduction(ops.min, "reduce_min")
reduce_prod = _reduction(ops.prod, "reduce_prod")
reduce_sum = _reduction(ops.sum, "reduce_sum")


@layer()
def mean(x: Tensor, name: str | None = None) -> Tensor:
    """Return the mean of all elements, in the shape [1]."""
    return at_least_1d(ops.mean(_rank_free(x)))


@layer()
def sum(x: Tensor | Sequence[Tensor]) -> Tensor:
    """Add up a list of tensors. `reduce_sum` adds up the elements of one."""
    return ops.add_n(x)


@builds
def scale(
    x: Tensor,
    scale: Tensor | float = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``x * scale + bias``, or ``(x + bias) * scale``, with both in the dtype of ``x``."""
    if x.dtype.kind is Kind.INTEGER and not isinstance(scale, Tensor):
        scale, bias = int(scale), int(bias)
    with operator("scale"):
        result = ops.scale(x, scale, bias, bias_after_scale)
    return _finish("scale", result, act, name)


@layer()
def pow(x: Tensor, factor: Tensor | float = 1.0, name: str | None = None) -> Tensor:
    """Raise each element to the power ``factor``."""
    factor = factor.detach() if isinstance(factor, Tensor) else factor
    return ops.pow(x, factor).astype(x.dtype)


@layer()
def clip(x: Tensor, min: float, max: float, name: str | None = None) -> Tensor:
    """Limit ``x`` to ``[min, max]``."""
    return ops.clip(x, min, max)


@layer()
def clip_by_norm(x: Tensor, max_norm: float, name: str | None = None) -> Tensor:
    """Scale ``x`` down to the Euclidean norm ``max_norm``, if its own is larger."""
    x = x.detach()
    return x * (max_norm / ops.clip(ops.norm(x.flatten()), min=max_norm))


@layer("norm")
def l2_normalize(x: Tensor, axis: int, epsilon: float = 1e-12, name: str | None = None) -> Tensor:
    """Return ``x / sqrt(sum(x ** 2, axis) + epsilon)``."""
    return x * ops.rsqrt(ops.square(x).sum(0 if x.ndim == 1 else axis, keepdim=True) + epsilon)


@layer()
def cos_sim(X: Tensor, Y: Tensor) -> Tensor:
    """Return a column with the cosine between each row of ``X`` and that of ``Y``, or its only."""
    require_tensors("cos_sim", X=X, Y=Y)
    return F.cosine_similarity(X.flatten(1), Y.flatten(1)).unsqueeze(1)


@layer()
def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return ``alpha`` times the matrix product, batched over the leading axes."""
    product = at_least_1d(ops.matmul(x, y, transpose_x, transpose_y))
    return product if alpha == 1 else ops.scale(product, alpha)


@layer()
def mul(
    x: Tensor, y: Tensor, x_num_col_dims: int = 1, y_num_col_dims: int = 1, name: str | None = None
) -> Tensor:
    """Contract the axes of ``x`` from ``x_num_col_dims`` on with ``y_num_col_dims`` of ``y``."""
    require_tensors("mul", x=x, y=y)
    matrix = y.flatten(y_num_col_dims).flatten(0, y_num_col_dims - 1)
    product = ops.matmul(x.flatten(x_num_col_dims), matrix)
    if y.ndim == y_num_col_dims + 1:
        return product
    return product.reshape([0] * x_num_col_dims + list(y.shape[y_num_col_dims:]))


@layer("top_k")
def topk(input: Tensor, k: IntLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the ``k`` largest elements along the last axis, and their indices. No gradient."""
    values, indices = ops.topk(input.detach(), k)
    return values, indices
