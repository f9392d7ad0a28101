"""The host. Its compiled kernels attach in ``csrc/cpu``, and portable bodies run on NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import kernels
from sampan.core.backends.base import HOST, Backend, register_backend
from sampan.core.dispatch.fallback import matched
from sampan.core.dtypes import DType
from sampan.core.tensor import Tensor, from_array

if TYPE_CHECKING:
    from sampan.core.dispatch.op import Inference, Op, Parameter

# From this many elements, a kernel converts half precision sooner than NumPy does.
_LARGE = 4096


def _operand(tensor: Tensor | None, parameter: Parameter) -> Any:
    """Return the array that a body sees. It computes on narrower floats in float32."""
    if tensor is None:
        return None
    array = tensor._array()
    if parameter.is_mutated:
        return array
    if tensor.dtype.is_half or tensor.dtype.is_float8:
        return array.astype(np.float32)
    array.flags.writeable = False
    return array


def _widened_operand(tensor: Tensor | None, parameter: Parameter) -> Any:
    if tensor is None or parameter.is_mutated or not tensor.dtype.is_half or tensor.size < _LARGE:
        return _operand(tensor, parameter)
    return tensor.cast(DType.FLOAT32)._array()


def _narrowed_result(array: np.ndarray[Any, Any], dtype: DType) -> Tensor:
    if dtype.is_half and array.size >= _LARGE and np.can_cast(array.dtype, np.float32):
        return from_array(array, DType.FLOAT32).cast(dtype)
    return from_array(array, dtype)


class CpuBackend(Backend):
    """The host's processor and memory."""

    name = "cpu"
    dlpack_type = 1
    is_host = True

    def device_count(self) -> int:
        return 1

    def device(self, number: int) -> int:
        super().device(number)
        return HOST

    def number(self, device: int) -> int:
        return 0

    def label(self, device: int) -> str:
        return self.name

    def empty_cache(self) -> None:
        kernels.empty_cache()

    def upload(self, x: Tensor, device: int) -> Tensor:
        return from_array(x._array(), x.dtype)

    def download(self, x: Tensor, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
        return x._numpy_view(dtype)

    def run_body(
        self, op: Op[Any], arguments: Sequence[Any], inference: Inference, device: int
    ) -> list[Tensor]:
        operand = _operand if op.name == "cast" else _widened_operand
        wrap = from_array if op.name == "cast" else _narrowed_result
        # Overflow and NaN are results, not warnings. A result may be a view, so it is copied.
        with np.errstate(all="ignore"):
            result = op.body(np, *op.map_inputs(operand, arguments))
            return [
                wrap(array, spec.dtype) for array, spec in matched(result, inference, np.asarray)
            ]


register_backend(CpuBackend())
