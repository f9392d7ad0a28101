"""Lends tensors' memory to MPI."""

from __future__ import annotations

from typing import Any

import numpy as np

from sampan.core import DType, Tensor
from sampan.core.dispatch import Array, Xp, op
from sampan.core.ops.copying import overwrite


@op(infer=lambda target: [], mutates=["target"])
def _mark_edited(xp: Xp, target: Array) -> None:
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
        self.array: np.ndarray[Any, Any] = flat if for_arithmetic else flat.view(np.uint8)

    def written(self) -> None:
        """Make the tensor hold what was written to `array`."""
        if self._dense._is_shared_buffer_with(self._tensor):
            _mark_edited(self._tensor)
        else:
            overwrite(self._tensor, self._dense.astype(self._tensor.dtype))
