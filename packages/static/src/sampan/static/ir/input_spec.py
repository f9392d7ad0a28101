"""Describes an input without giving its values."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor
from sampan.core.arguments import as_int
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.dtypes import DType, DTypeLike, as_dtype, dtype_or_default


def _size(size: Any) -> int:
    if size is not None and not hasattr(size, "__index__"):
        raise ValueError(f"InputSpec: a size is {size!r}, but must be an integer or None.")
    return UNKNOWN if size is None else max(UNKNOWN, as_int("InputSpec", "a size", size))


@dataclasses.dataclass(init=False, repr=False, unsafe_hash=True)
class InputSpec:
    """The shape, dtype and name of an input. A size of None or -1 may differ in each call.

    Args:
        shape: A list of sizes.
        dtype: A dtype or its name.
        name: The input's name in a saved model.
        stop_gradient: Whether the input takes no gradient.

    >>> paddle.static.InputSpec([None, 3], "float32", "points").shape
    (-1, 3)
    """

    shape: tuple[int, ...]
    dtype: DType
    name: str | None
    stop_gradient: bool

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike | None = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        if not isinstance(shape, (list, tuple)):
            raise TypeError(f"InputSpec: shape is {shape!r}, but must be a list or a tuple.")
        self.shape, self.dtype = tuple(map(_size, shape)), dtype_or_default(dtype)
        self.name, self.stop_gradient = name, stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        """Describe a tensor, under its own name unless one is given."""
        if not isinstance(tensor, Tensor):
            raise ValueError(f"from_tensor: expected a Tensor, not {type(tensor).__name__}.")
        return cls(tensor._shape, tensor.dtype, name or tensor.name)

    @classmethod
    def from_numpy(cls, ndarray: Any, name: str | None = None) -> InputSpec:
        """Describe a NumPy array."""
        return cls(ndarray.shape, as_dtype(ndarray.dtype), name)

    def batch(self, batch_size: int | Sequence[int]) -> InputSpec:
        """Put ``batch_size`` in front of the shape, and return this spec."""
        sizes = batch_size if isinstance(batch_size, (list, tuple)) else [batch_size]
        if len(sizes) != 1:
            raise ValueError(f"batch: batch_size is {batch_size}, but must be one size.")
        self.shape = (_size(sizes[0]), *self.shape)
        return self

    def unbatch(self) -> InputSpec:
        """Remove the first size from the shape, and return this spec."""
        if not self.shape:
            raise ValueError("unbatch: the shape is empty, so it has no first size.")
        self.shape = self.shape[1:]
        return self

    def __repr__(self) -> str:
        return (
            f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name}, "
            f"stop_gradient={self.stop_gradient})"
        )
