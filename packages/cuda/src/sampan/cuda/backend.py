"""Runs an op on a GPU: by its CUDA kernel if one takes the call, and else by its body."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan.core.backends.base import Backend, Kernel, register_backend
from sampan.core.dispatch.fallback import is_portable, matched
from sampan.core.dtypes import DType
from sampan.core.tensor import Tensor
from sampan.cuda import arrays, conv, fusion, kernels, runtime  # noqa: F401
from sampan.cuda.arrays import Array, adopted, stored, upload, view_of, widened
from sampan.cuda.library import _search, device_count, library
from sampan.cuda.nvrtc import KERNELS

if TYPE_CHECKING:
    from sampan.core.dispatch.op import Inference, Op, Parameter


def _kept_upload(x: Tensor, device: int) -> Array:
    """Upload a program's constant once. Its version tells when it has changed."""
    if is_portable(x):
        return upload(x, device)
    stamp = device, x.data_ptr(), x.inplace_version, x._shape
    if vars(x).get("_upload", [None])[0] != stamp:
        vars(x)["_upload"] = stamp, upload(x, device)
    return vars(x)["_upload"][1]


def _compute(
    body: Any, op: Op[Any], arguments: Sequence[Any], inference: Inference, device: int
) -> list[Tensor]:
    xp, inputs, edits = library(device), list[Array](), list[tuple[Array, Array, DType]]()

    def operand(x: Tensor | None, parameter: Parameter) -> Any:
        if x is None or parameter.name == "key":
            return None if x is None else x._array()
        inputs.append(view_of(x) if x._device == device else _kept_upload(x, device))
        wide = widened(xp, inputs[-1], x.dtype)
        if parameter.is_mutated and wide is not inputs[-1]:
            edits.append((inputs[-1], wide, x.dtype))
        return wide

    with xp.cuda.Device(device):
        given = [
            DType.FLOAT32 if isinstance(each, DType) and each.bits_as else each
            for each in op.map_inputs(operand, arguments)
        ]
        result = body(xp, *given)
        for target, wide, dtype in edits:
            target[...] = stored(xp, wide, dtype)
        outputs = []
        for array, spec in matched(result, inference, xp.asarray):
            dense = stored(xp, array, spec.dtype)
            # A body may return a view of an input, or one array twice.
            if any(xp.may_share_memory(dense, other) for other in inputs):
                dense = dense.copy()
            inputs.append(dense)
            outputs.append(adopted(dense, spec.dtype, True))
    runtime.note_usage(device)
    return outputs


class CudaBackend(Backend):
    """NVIDIA's GPUs."""

    name = "gpu"
    dlpack_type = 2
    has_fast_half = True

    def device_count(self) -> int:
        return device_count()

    def why_missing(self) -> str:
        return super().why_missing() if device_count() else _search()[1]

    def describe(self, device: int) -> str:
        return runtime.get_device_name(device)

    def synchronize(self, device: int) -> None:
        runtime.synchronize(device)

    def empty_cache(self) -> None:
        runtime.empty_cache()

    def upload(self, x: Tensor, device: int) -> Tensor:
        array = upload(x, device)
        return adopted(array if array.flags.c_contiguous else array.copy(), x.dtype, True)

    def download(self, x: Tensor, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
        return arrays.download(x, dtype)

    def pin(self, x: Tensor) -> Tensor:
        return arrays.pinned(x)

    def array_interface(self, x: Tensor) -> dict[str, Any]:
        return dict(view_of(x).__cuda_array_interface__)

    def hand_over(self, device: int, stream: int | None) -> None:
        library(device).cuda.get_current_stream(device).synchronize()

    def run_body(
        self, op: Op[Any], arguments: Sequence[Any], inference: Inference, device: int
    ) -> list[Tensor]:
        return _compute(op.body, op, arguments, inference, device)

    def run_kernel(
        self,
        kernel: Kernel,
        op: Op[Any],
        arguments: Sequence[Any],
        inference: Inference,
        device: int,
    ) -> Any:
        tensors = [x for x, _ in op.tensors_in(arguments)]
        if not all(x.size for x in tensors) or not KERNELS[op.name].accepts(tensors):
            return NotImplemented
        outputs = _compute(kernel.run, op, arguments, inference, device)
        return outputs if inference.returns_list else outputs[0]


register_backend(cuda := CudaBackend())
for _name, _kernel in KERNELS.items():
    cuda.kernel(_name, dtypes=[DType.FLOAT16, DType.BFLOAT16, DType.FLOAT32])(_kernel.run)
