"""Layers that make, join and search tensors. ``force_cpu`` is a hint."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle import _lazy, static
from paddle.fluid._adapting import at_least_1d, builds, is_building, layer, stored
from sampan.core import Tensor, ops, unique_name
from sampan.core.arguments import IntLike, IntsLike, as_axis, as_ints
from sampan.core.dtypes import DTypeLike
from sampan.static.control_flow import tensor_array
from sampan.static.control_flow.tensor_array import TensorArray
from sampan.static.static_mode import placeholder

__all__ = [
    "argmax",
    "argmin",
    "argsort",
    "assign",
    "cast",
    "concat",
    "create_global_var",
    "create_parameter",
    "create_tensor",
    "diag",
    "eye",
    "fill_constant",
    "fill_constant_batch_size_like",
    "has_inf",
    "has_nan",
    "isfinite",
    "linspace",
    "ones",
    "ones_like",
    "range",
    "reverse",
    "sums",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]

create_global_var = builds(static.create_global_var)
create_parameter = builds(static.create_parameter)
cast = layer()(ops.cast)
linspace = layer()(ops.linspace)


@layer("tril_triu")
def tril(input: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Zero the elements above a diagonal."""
    return ops.tril(input, diagonal)


@layer("tril_triu")
def triu(input: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Zero the elements below a diagonal."""
    return ops.triu(input, diagonal)


@builds
def create_tensor(dtype: DTypeLike, name: str | None = None, persistable: bool = False) -> Tensor:
    """Return a variable to feed, or for a later call to store its result in."""
    if not is_building():
        return ops.zeros([1], dtype)
    return placeholder(name or unique_name.generate("create_tensor"), dtype, persistable)


@layer()
def assign(input: Any, output: Tensor | None = None) -> Tensor:
    """Return a copy of a tensor or an array, stored in ``output`` if given."""
    return ops.assign(at_least_1d(input) if isinstance(input, Tensor) else input, output)


@layer()
def concat(input: Any, axis: Any = 0, name: str | None = None) -> Tensor:
    """Join tensors, or the elements of an array, along ``axis``."""
    parts: Any = [input] if isinstance(input, (Tensor, TensorArray)) else input
    if len(parts) == 1 and isinstance(parts[0], TensorArray):
        return tensor_array.tensor_array_to_tensor(parts[0], axis)[0]
    # An element of a vector, such as one size of a shape, has the shape [1] in Paddle 1.8.
    return ops.concat([at_least_1d(x) if isinstance(x, Tensor) else x for x in parts], axis)


@layer("sum")
def sums(input: Sequence[Tensor], out: Tensor | None = None) -> Tensor:
    """Add up tensors, into ``out`` if given."""
    return stored(ops.add_n(input), out)


@layer()
def fill_constant(
    shape: IntsLike,
    dtype: DTypeLike,
    value: Tensor | float,
    force_cpu: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Return a tensor with ``value`` everywhere, stored in ``out`` if given."""
    return stored(ops.full(shape, value, dtype), out)


def _with_batch_size(input: Tensor, shape: IntsLike, source: int, target: int) -> list[IntLike]:
    """Return ``shape`` with its size ``target`` replaced by the size ``source`` of ``input``."""
    op = "batch_size_like"
    sizes: list[IntLike] = list(as_ints(op, "shape", shape))
    size = ops.shape(input)[as_axis(op, source, input.ndim, "input_dim_idx")]
    sizes[as_axis(op, target, len(sizes), "output_dim_idx")] = size
    return sizes


@layer()
def fill_constant_batch_size_like(
    input: Tensor,
    shape: IntsLike,
    dtype: DTypeLike,
    value: float,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    force_cpu: bool = False,
) -> Tensor:
    """Like `fill_constant`, with one size taken from ``input``."""
    return ops.full(_with_batch_size(input, shape, input_dim_idx, output_dim_idx), value, dtype)


@layer("fill_constant")
def zeros(shape: IntsLike, dtype: DTypeLike, force_cpu: bool = False) -> Tensor:
    """Return a tensor of zeros."""
    return ops.zeros(shape, dtype)


@layer("fill_constant")
def ones(shape: IntsLike, dtype: DTypeLike, force_cpu: bool = False) -> Tensor:
    """Return a tensor of ones."""
    return ops.ones(shape, dtype)


@layer("fill_zeros_like")
def zeros_like(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Return zeros shaped like ``x``, stored in ``out`` if given."""
    return stored(ops.zeros_like(x), out)


@layer("fill_any_like")
def ones_like(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Return ones shaped like ``x``, stored in ``out`` if given."""
    return stored(ops.ones_like(x), out)


@layer()
def range(
    start: Tensor | float, end: Tensor | float, step: Tensor | float, dtype: DTypeLike
) -> Tensor:
    """Return the numbers from ``start`` up to ``end`` in steps of ``step``."""
    return ops.arange(start, end, step, dtype)


@layer()
def eye(
    num_rows: int,
    num_columns: int | None = None,
    batch_shape: Sequence[int] | None = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Return an identity matrix, or a batch of them."""
    matrix = ops.eye(num_rows, num_columns, dtype)
    return ops.tile(matrix, [*batch_shape, 1, 1]) if batch_shape else matrix


@layer()
def diag(diagonal: Any) -> Tensor:
    """Return the square matrix that has this vector as its diagonal."""
    return ops.diagflat(ops.assign(diagonal).detach())


@layer()
def reverse(x: Tensor, axis: IntsLike) -> Tensor:
    """Reverse the order of the elements along each ``axis``."""
    return ops.flip(x, axis)


@layer("arg_max")
def argmax(x: Tensor, axis: int = 0) -> Tensor:
    """Return the index of the largest element along ``axis``."""
    return at_least_1d(ops.argmax(x, axis))


@layer("arg_min")
def argmin(x: Tensor, axis: int = 0) -> Tensor:
    """Return the index of the smallest element along ``axis``."""
    return at_least_1d(ops.argmin(x, axis))


@layer()
def argsort(
    input: Tensor, axis: int = -1, descending: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the elements sorted along ``axis``, and the indices that they had."""
    indices = ops.argsort(input, axis, descending)
    return ops.take_along_axis(input, indices, axis), indices


@layer("isinf")
def has_inf(x: Tensor) -> Tensor:
    """Return whether any element is infinite."""
    return at_least_1d(ops.isinf(x).any())


@layer("isnan")
def has_nan(x: Tensor) -> Tensor:
    """Return whether any element is NaN."""
    return at_least_1d(ops.isnan(x).any())


@layer()
def isfinite(x: Tensor) -> Tensor:
    """Return whether all elements are finite."""
    return at_least_1d(ops.isfinite(x).all())


__getattr__, __dir__ = _lazy.attach(__name__)
