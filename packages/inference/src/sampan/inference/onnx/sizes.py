"""Arithmetic on sizes, each of which is an int or, if only a run can tell it, a 0-D tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.sizes import size_of
from sampan.inference.onnx.emit import emit, scalar, vector
from sampan.inference.onnx.exporter import exporter, literal, require_opset


def sizes_of(x: Tensor) -> list[Any]:
    """Return the size along each axis."""
    return [size_of(x, axis) for axis in range(x.ndim)]


def are_fixed(*sizes: Any) -> bool:
    """Return whether all are plain integers."""
    return all(isinstance(size, int) for size in sizes)


def declared(sizes: Sequence[Any]) -> list[int]:
    """Return sizes as a shape."""
    return [size if are_fixed(size) else UNKNOWN for size in sizes]


def larger(a: Any, b: Any) -> Any:
    """Return the maximum."""
    return max(a, b) if are_fixed(a, b) else ops.maximum(a, b)


def smaller(a: Any, b: Any) -> Any:
    """Return the minimum."""
    return min(a, b) if are_fixed(a, b) else ops.minimum(a, b)


def as_tensor(number: Any, dtype: DType = DType.INT64) -> Tensor:
    """Return a size or an attribute's number as a 0-D tensor."""
    number = scalar(number)
    return number.astype(dtype) if isinstance(number, Tensor) else literal(number, dtype)


def count_up(count: Any) -> Tensor:
    """Return the integers below ``count``."""
    return ops.arange(0, scalar(count), 1, DType.INT64)


def along(x: Tensor, axis: int, ndim: int) -> Tensor:
    """Give ``x`` the axes of size 1 that put its first one at ``axis`` of ``ndim``."""
    return x.unsqueeze(list(range(x.ndim, ndim - axis))) if axis + x.ndim < ndim else x


def reshape_exactly(x: Tensor, sizes: Tensor, like: Spec) -> Tensor:
    """Reshape to ``sizes``. Before opset 14, ONNX takes a 0 among them for a size to copy."""
    if exporter().opset >= 14:
        return emit("Reshape", x, sizes, like=like, allowzero=1)
    return emit("Reshape", x, sizes, like=like)


def reshape_to(x: Tensor, sizes: Sequence[Any]) -> Tensor:
    """Like `reshape_exactly`, with a constant shape wherever one will do."""
    shape = declared(sizes)
    like = Spec(shape, x.dtype)
    if 0 not in shape and shape.count(UNKNOWN) <= 1:
        return emit("Reshape", x, shape, like=like)
    if 0 in shape:
        require_opset(14)
    return reshape_exactly(x, vector(sizes), like)


def expand_to(x: Tensor, sizes: Sequence[Any]) -> Tensor:
    """Broadcast to ``sizes``."""
    if are_fixed(*sizes) and x.shape == list(sizes):
        return x
    return emit("Expand", x, vector(sizes), like=Spec(declared(sizes), x.dtype))
