"""NVIDIA's GPUs behind the backend interface."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan.core.backends.base import Backend, Kernel, register_backend
from sampan.core.dispatch.fallback import is_portable, is_random_key
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.ops.fused.elementwise import elementwise_chain
from sampan.core.ranks import local_device
from sampan.core.tensor import Tensor
from sampan.cuda import arrays, cublas, cudnn, graphs, library, nccl, runtime
from sampan.cuda.fusion import fuse
from sampan.cuda.launcher import Launcher
from sampan.kernels import _native

if TYPE_CHECKING:
    from sampan.core.dispatch.op import Inference, Op, Parameter

HALVES = (DType.FLOAT16, DType.BFLOAT16)
UP_TO_FLOAT32 = (*HALVES, DType.FLOAT32)
REAL = (*UP_TO_FLOAT32, DType.FLOAT64)
"""Kernels that list these take integers and booleans too. Complex numbers are left to CuPy."""
STORED = (*REAL, DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2)

_FUSED = Kernel(fuse, STORED)
# DLPack's numbers for a consumer that will not wait, and for CUDA's default stream.
_NO_STREAM, _DEFAULT_STREAM = -1, 1


def _is_fusible(op: Op[Any]) -> bool:
    return Trait.ELEMENTWISE in op.traits or op is elementwise_chain


def _moved(x: Tensor | None, parameter: Parameter, device: int) -> Tensor | None:
    """Return ``x`` where a kernel can take it. A graph's constant is uploaded only once."""
    if x is None or x._device == device or is_portable(x) or is_random_key(x, parameter):
        return x
    stamp = device, x.data_ptr(), x.inplace_version, x._shape, x._strides
    if (kept := vars(x).get("_upload")) and kept[0] == stamp:
        moved: Tensor = kept[1]
        return moved
    graphs.note_host_work()
    moved = arrays.upload(x, device)
    if _native.device_takes_all():
        vars(x)["_upload"] = stamp, moved
    return moved


class CudaBackend(Backend):
    """Its kernels take a `Launcher` first, and raise `UnsupportedError` to pass a call on."""

    name = "gpu"
    dlpack_type = 2
    has_fast_half = True
    is_default = True
    has_communicator = True

    def device_count(self) -> int:
        return library.device_count()

    def why_missing(self) -> str:
        return library.why_missing()

    def default_number(self) -> int:
        return local_device(self.device_count())

    def describe(self, device: int) -> str:
        found = {"cuBLASLt": cublas.lt_handle(device), "cuDNN": cudnn.version()}
        missing = " and ".join(name for name, handle in found.items() if handle is None)
        return runtime.get_device_name(device) + (missing and f" (without {missing})")

    def synchronize(self, device: int) -> None:
        runtime.synchronize(device)

    def empty_cache(self) -> None:
        runtime.empty_cache()

    def upload(self, x: Tensor, device: int) -> Tensor:
        graphs.note_host_work()
        return arrays.upload(x, device)

    def download(self, x: Tensor, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
        graphs.note_host_work()
        return arrays.download(x, dtype)

    def pin(self, x: Tensor) -> Tensor:
        return arrays.pinned(x, runtime.device_number(None))

    def array_interface(self, x: Tensor) -> dict[str, Any]:
        if x.dtype.bits_as:
            raise AttributeError(f"__cuda_array_interface__ has no {x.dtype.label}. Use DLPack.")
        return dict(arrays.view_of(x).__cuda_array_interface__)

    def dlpack_stream(self, device: int) -> int:
        return runtime.current_stream(device).cuda_stream or _DEFAULT_STREAM

    def hand_over(self, device: int, stream: int | None) -> None:
        consumer = stream or _DEFAULT_STREAM
        if consumer not in (_NO_STREAM, self.dlpack_stream(device)):
            cuda = library.library(device).cuda
            (done := cuda.Event(disable_timing=True)).record(cuda.get_current_stream())
            cuda.runtime.streamWaitEvent(consumer, done.ptr)

    def has_kernel(self, op: Op[Any]) -> bool:
        return super().has_kernel(op) or _is_fusible(op)

    def kernels_for(self, op: Op[Any], arguments: Sequence[Any]) -> list[Kernel]:
        own = super().kernels_for(op, arguments)
        is_real = not any(x.dtype.is_complex for x, _ in op.tensors_in(arguments))
        return [*own, _FUSED] if _is_fusible(op) and is_real else own

    def run_kernel(
        self,
        kernel: Kernel,
        op: Op[Any],
        arguments: Sequence[Any],
        inference: Inference,
        device: int,
    ) -> Any:
        if any(
            spec.dtype.is_complex or min(spec.shape, default=0) < 0 for spec in inference.outputs
        ):
            return NotImplemented
        given, tensors = list[Tensor | None](), list[Tensor | None]()
        op.map_inputs(lambda x, _: given.append(x), arguments)
        op.map_inputs(lambda x, parameter: tensors.append(_moved(x, parameter, device)), arguments)
        if any(old is not new for old, new in zip(given, tensors, strict=True)):
            replacements = iter(tensors)
            return op.compute(*op.map_inputs(lambda *_: next(replacements), arguments))
        go = Launcher(device, tensors, inference.outputs)
        if go.outputs and not any(each.size for each in go.outputs):
            return go.finish()
        if any(each is not None and not each.size for each in [*go.inputs, *go.outputs]):
            return NotImplemented
        views = iter(go.inputs)
        described = op.map_inputs(lambda *_: next(views), arguments)
        with contextlib.suppress(library.UnsupportedError):
            if kernel is _FUSED:
                fuse(go, op, described)
            else:
                kernel.run(go, *described)
            return go.finish()
        return NotImplemented

    def run_body(
        self, op: Op[Any], arguments: Sequence[Any], inference: Inference, device: int
    ) -> list[Tensor]:
        graphs.note_host_work()
        moved = op.map_inputs(lambda x, parameter: _moved(x, parameter, device), arguments)
        return arrays.run_body(op, moved, inference, device)

    def capture(
        self, plan: Callable[[list[Tensor]], list[Tensor]], edited: Collection[int], device: int
    ) -> Callable[[list[Tensor]], list[Tensor]]:
        return graphs.CapturedPlan(plan, edited, device)

    def communicator(self, device: int, size: int, rank: int, share: Callable[[Any], Any]) -> Any:
        return nccl.Communicator(device, size, rank, share)


register_backend(backend := CudaBackend())
kernel = backend.kernel
