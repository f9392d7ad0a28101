"""Paddle's second names for functions on tensors, most of them PyTorch's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.arguments import IntsLike, as_axis
from sampan.core.dispatch.shape_inference import broadcast_shapes as _broadcast_shapes
from sampan.core.dlpack import from_dlpack
from sampan.core.dtypes import DTypeLike, dtype_or_default
from sampan.core.ops.inplace import in_place, write_inplace
from sampan.core.ops.nn.softmax import softmax as _softmax
from sampan.core.tensor import method

__all__ = [
    "argwhere",
    "as_tensor",
    "asarray",
    "bitwise_and_",
    "bitwise_invert",
    "bitwise_invert_",
    "bitwise_left_shift_",
    "bitwise_not_",
    "bitwise_or_",
    "bitwise_right_shift_",
    "bitwise_xor_",
    "broadcast_shapes",
    "cast_",
    "clamp",
    "concatenate",
    "div",
    "div_",
    "eq",
    "equal_",
    "from_numpy",
    "ge",
    "ger",
    "greater",
    "greater_equal_",
    "greater_than_",
    "gt",
    "le",
    "less",
    "less_",
    "less_equal_",
    "less_than_",
    "logical_and_",
    "logical_not_",
    "logical_or_",
    "logical_xor_",
    "lt",
    "matrix_transpose",
    "msort",
    "mul",
    "ne",
    "negative",
    "not_equal_",
    "permute",
    "positive",
    "range",
    "ravel",
    "reverse",
    "row_stack",
    "scatter_add",
    "scatter_add_",
    "scatter_reduce",
    "sgn",
    "softmax",
    "sub",
    "sub_",
    "swapdims",
    "t_",
    "take_along_dim",
    "tolist",
    "tril_",
    "triu_",
    "true_divide",
    "view_as_complex",
    "view_as_real",
    "where_",
]

bitwise_invert, clamp, concatenate, ger = ops.bitwise_not, ops.clip, ops.concat, ops.outer
eq, ne, ge, le = ops.equal, ops.not_equal, ops.greater_equal, ops.less_equal
gt = greater = ops.greater_than
lt = less = ops.less_than
mul, true_divide, negative, sgn = ops.multiply, ops.divide, ops.neg, ops.sign
reverse, row_stack, swapdims, take_along_dim = (
    ops.flip,
    ops.vstack,
    ops.swapaxes,
    ops.take_along_axis,
)
view_as_complex, view_as_real, tolist = ops.as_complex, ops.as_real, Tensor.tolist


def div(
    x: Tensor, y: Tensor | float, name: str | None = None, *, rounding_mode: str | None = None
) -> Tensor:
    """Return ``x / y``, rounded if asked: "trunc" towards zero, or "floor"."""
    if rounding_mode not in (None, "trunc", "floor"):
        raise ValueError(f"div: rounding_mode is {rounding_mode!r}, not None, 'trunc' or 'floor'.")
    if rounding_mode != "trunc":
        return x // y if rounding_mode else x / y
    return (floor := x // y) + ((floor < 0) & (x % y != 0)).astype(floor.dtype)


def sub(x: Tensor, y: Tensor | float, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """Return ``x - alpha * y``."""
    return x - (y if alpha == 1 else y * alpha)


def positive(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``x``."""
    return x


def argwhere(input: Tensor) -> Any:
    """Do `nonzero`."""
    return ops.nonzero(input)


def msort(input: Tensor) -> Tensor:
    """Sort along axis 0."""
    return ops.sort(input, 0)


def ravel(input: Tensor) -> Tensor:
    """Return the elements as a vector."""
    return ops.flatten(input)


def permute(input: Tensor, dims: Any, *more: Any) -> Tensor:
    """Do `transpose`."""
    return ops.transpose(input, [dims, *more] if more else dims)


def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor:
    """Swap the last two axes."""
    return ops.swapaxes(x, -1, -2)


def softmax(input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Scale ``exp(input)`` to sum to 1 along ``dim``, which PyTorch's old rule picks by default."""
    axis = as_axis("softmax", int(input.ndim not in (0, 1, 3)) if dim is None else dim, input.ndim)
    return _softmax(input if dtype is None else input.astype(dtype), axis)


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Do `put_along_axis`, combining by "sum", "prod", "mean", "amax" or "amin"."""
    how = {"sum": "add", "prod": "mul"}.get(reduce, reduce)
    return ops.put_along_axis(input, index, src, dim, how, include_self, False)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Do `scatter_reduce` by "sum"."""
    return scatter_reduce(input, dim, index, src, "sum")


def broadcast_shapes(*shapes: Any) -> list[int]:
    """Return the shape that all of ``shapes`` broadcast to."""
    return _broadcast_shapes(*shapes)


def range(
    start: float = 0, end: float | None = None, step: float = 1, dtype: DTypeLike | None = None
) -> Tensor:
    """Like `arange`, with ``end`` included, and floating-point by default."""
    start, end = (0, start) if end is None else (start, end)
    steps = ops.arange(int((end - start) / step) + 1, dtype="float64")
    return (steps * step + start).astype(dtype_or_default(dtype))


def asarray(obj: Any, dtype: DTypeLike | None = None, *, copy: bool | None = None) -> Tensor:
    """Do `to_tensor`. With ``copy=False``, ``obj`` must be a tensor that can be returned as is."""
    if copy is not False:
        return to_tensor(obj, dtype)
    if not isinstance(obj, Tensor) or obj.astype(dtype or obj.dtype) is not obj:
        raise ValueError(f"asarray: copy is False, but converting {type(obj).__name__} copies it.")
    return obj


def as_tensor(data: Any, dtype: DTypeLike | None = None) -> Tensor:
    """Do `asarray`."""
    return asarray(data, dtype)


def from_numpy(ndarray: Any) -> Tensor:
    """Return a tensor with a copy of the array, as Paddle does. `from_dlpack` shares memory."""
    return to_tensor(ndarray)


def where_(condition: Tensor, x: Tensor, y: Any, name: str | None = None) -> Tensor:
    """Do `where`, and store the result in ``x``."""
    return write_inplace("where_", x, ops.where(condition, x.clone(), y))


def _replace(x: Tensor, result: Tensor) -> Tensor:
    x._use_memory_of(result)
    x._use_history_of(result)
    return x


def _to_boolean(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Like `in_place`, for a function whose result makes its first argument boolean."""
    storing = in_place(function)

    @functools.wraps(storing)
    def edit(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return _replace(x, storing(x, *args, **kwargs).astype("bool"))

    return edit


def cast_(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Give ``x`` another dtype, and return it."""
    return _replace(x, ops.cast(x, dtype))


def t_(input: Tensor, name: str | None = None) -> Tensor:
    """Transpose a matrix in place, and return it."""
    return input if ops.t(input).ndim < 2 else ops.transpose_(input, [1, 0])


div_, sub_, scatter_add_ = in_place(div), in_place(sub), in_place(scatter_add)
tril_, triu_ = in_place(ops.tril), in_place(ops.triu)
bitwise_and_, bitwise_or_ = in_place(ops.bitwise_and), in_place(ops.bitwise_or)
bitwise_xor_ = in_place(ops.bitwise_xor)
bitwise_not_ = bitwise_invert_ = in_place(ops.bitwise_not)
bitwise_left_shift_ = in_place(ops.bitwise_left_shift)
bitwise_right_shift_ = in_place(ops.bitwise_right_shift)
logical_and_, logical_or_ = _to_boolean(ops.logical_and), _to_boolean(ops.logical_or)
logical_xor_, logical_not_ = _to_boolean(ops.logical_xor), _to_boolean(ops.logical_not)
equal_, not_equal_ = _to_boolean(ops.equal), _to_boolean(ops.not_equal)
greater_than_, greater_equal_ = _to_boolean(ops.greater_than), _to_boolean(ops.greater_equal)
less_than_ = less_ = _to_boolean(ops.less_than)
less_equal_ = _to_boolean(ops.less_equal)
