"""The host. Its compiled kernels attach in ``csrc/cpu``, and portable bodies run on NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import kernels
from sampan.core.backends.base import HOST, Backend, register_backend
from sampan.core.dispatch.fallback import matched
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.tensor import Tensor, from_array

if TYPE_CHECKING:
    from sampan.core.dispatch.op import Inference, Op, Parameter

# From this many elements, a kernel converts half precision sooner than NumPy does.
_LARGE = 4096


def _stored_operand(tensor: Tensor | None, parameter: Parameter) -> Any:
    if tensor is None:
        return None
    array = tensor._array()
    if not parameter.is_mutated:
        array.flags.writeable = False
    return array


def _operand(tensor: Tensor | None, parameter: Parameter) -> Any:
    """Return the array that a body sees. It computes on narrower floats in float32."""
    if tensor is None:
        return None
    if (tensor.dtype.is_half or tensor.dtype.is_float8) and not parameter.is_mutated:
        return tensor._array().astype(np.float32)
    return _stored_operand(tensor, parameter)


def _widened_operand(tensor: Tensor | None, parameter: Parameter) -> Any:
    if tensor is None or parameter.is_mutated or not tensor.dtype.is_half or tensor.size < _LARGE:
        return _operand(tensor, parameter)
    if parameter.name == "like" and parameter.is_constant:
        return np.broadcast_to(np.float32(0), tensor._shape)  # It only lends its shape.
    return tensor.cast(DType.FLOAT32)._array()


def _only_moves_halves(op: Op[Any], arguments: Sequence[Any], inference: Inference) -> bool:
    """Return whether the body can take half precision as it is stored."""
    if not (inference.outputs and inference.outputs[0].dtype.is_half):
        return False
    floats = {x.dtype for x, _ in op.tensors_in(arguments) if x.dtype.is_differentiable}
    return Trait.NO_ARITHMETIC in op.traits and floats == {inference.outputs[0].dtype}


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
        if op.name != "cast" and _only_moves_halves(op, arguments, inference):
            operand, wrap = _stored_operand, from_array
        # Overflow and NaN are results, not warnings. A result may be a view, so it is copied.
        with np.errstate(all="ignore"):
            result = op.body(np, *op.map_inputs(operand, arguments))
            return [
                wrap(array, spec.dtype) for array, spec in matched(result, inference, np.asarray)
            ]


register_backend(CpuBackend())
