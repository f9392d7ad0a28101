"""Lends tensors' memory to MPI."""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import numpy as np

from sampan.core import DType, Tensor
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.ops.copy import overwrite
from sampan.distributed._groups import job

Flat: TypeAlias = "np.ndarray[Any, Any]"
_MAX_COUNT = 1 << 30


@op(infer=lambda target: [], mutates=["target"])
def mark_edited_op(xp: Xp, target: Array) -> None:
    """Raise the tensor's version, since autograd cannot see what MPI writes."""


def describe(tensor: Tensor) -> str:
    """Return the dtype and the shape, on which ranks must agree."""
    return f"{tensor.dtype.label}{tensor.shape}"


class Buffer:
    """A tensor as a flat array: its own memory if that is dense and on the host, or else a copy."""

    def __init__(self, caller: str, tensor: Tensor, for_arithmetic: bool = False) -> None:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{caller}: expected a Tensor, not {type(tensor).__name__}.")
        self._tensor = tensor
        # MPI has no half-precision types to reduce in.
        dtype = DType.FLOAT32 if for_arithmetic and tensor.dtype.is_half else tensor.dtype
        self._dense = tensor.detach().cpu().astype(dtype).contiguous()
        flat = self._dense._array().reshape(-1)
        self.array: Flat = flat if for_arithmetic else flat.view(np.uint8)

    def written(self) -> None:
        """Make the tensor hold what was written to `array`."""
        if self._dense._is_shared_buffer_with(self._tensor):
            mark_edited_op(self._tensor)
        else:
            overwrite(self._tensor, self._dense.astype(self._tensor.dtype))


def pieces(array: Flat) -> list[Flat]:
    """Cut an array into parts that a C int can count, as MPI before version 4 needs."""
    return [array[start : start + _MAX_COUNT] for start in range(0, max(array.size, 1), _MAX_COUNT)]


def shares(array: Flat | None, size: int) -> Any:
    """Describe to MPI an array of bytes in which each rank has ``size``, however many that is."""
    return array if array is None or size <= _MAX_COUNT else [array, 1, _bytes_type(size)]


@functools.cache
def _bytes_type(size: int) -> Any:
    mpi, (count, rest) = job().mpi, divmod(size, _MAX_COUNT)
    parts = [mpi.BYTE.Create_contiguous(_MAX_COUNT), mpi.BYTE]
    return mpi.Datatype.Create_struct([count, rest], [0, size - rest], parts).Commit()


def as_ordered_integers(array: Flat, nan_is_greatest: bool) -> Flat:
    """Turn floats, in place, into integers of the same order, with NaN beyond every number.

    MPI's maximum of a NaN depends on the order of the operands, which differs between ranks.
    `as_floats` undoes this.
    """
    array[np.isnan(array)] = np.copysign(np.nan, 1 if nan_is_greatest else -1)
    return _flip_negatives(array.view(f"i{array.itemsize}"))


def as_floats(array: Flat) -> None:
    """Restore the floats that `as_ordered_integers` was given."""
    _flip_negatives(array.view(f"i{array.itemsize}"))


def _flip_negatives(bits: Flat) -> Flat:
    bits[bits < 0] ^= np.iinfo(bits.dtype).max
    return bits
