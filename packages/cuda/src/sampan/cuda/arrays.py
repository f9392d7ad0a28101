"""Converts between tensors and CuPy's arrays, and runs portable bodies on those."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan.core.dispatch.fallback import is_random_key, matched
from sampan.core.dtypes import DType, Kind, as_dtype
from sampan.core.ops.copy import cast_op, overwrite
from sampan.core.tensor import Tensor
from sampan.cuda.elementwise import wide_dtype
from sampan.cuda.faults import raise_faults
from sampan.cuda.library import library
from sampan.kernels import _native

if TYPE_CHECKING:
    from sampan.core.dispatch.op import Inference, Op, Parameter

Array = Any


def _stored_as(dtype: DType) -> np.dtype[Any]:
    """CuPy holds bfloat16 and float8 as their bits."""
    return np.dtype(dtype.bits_as or dtype.numpy)


def view_of(x: Tensor) -> Array:
    """Return an array on the memory of ``x``, which keeps that memory alive."""
    xp, dtype, shape = library(x._device), _stored_as(x.dtype), x._shape
    if 0 in shape:
        return xp.empty(shape, dtype)
    if not _native.is_lent(x):
        # The tape's stand-ins for shapes are zeros that have no memory on the device.
        return xp.broadcast_to(xp.zeros((), dtype), shape)
    strides = [step * dtype.itemsize for step in x._strides]
    reaches = [step * (size - 1) for step, size in zip(strides, shape, strict=True)]
    before, span = -sum(min(n, 0) for n in reaches), sum(map(abs, reaches)) + dtype.itemsize
    memory = xp.cuda.UnownedMemory(x.data_ptr() - before, span, x._alias(), x._device)
    return xp.ndarray(shape, dtype, xp.cuda.MemoryPointer(memory, before), strides)


def _adopted(array: Array, dtype: DType, device: int) -> Tensor:
    """Return a tensor that takes over a dense array."""
    tensor: Tensor = _native.adopt(
        array, array.data.ptr, array.shape, None, dtype.code, device, True
    )
    return tensor


def upload(x: Tensor, device: int) -> Tensor:
    """Return a dense copy on ``device``. Nothing waits for one from the host."""
    if x.place.is_gpu_place():
        source = view_of(x).copy()  # Strides may not cross between GPUs, so its own packs it.
        if x._device == device:
            return _adopted(source, x.dtype, device)
        # A copy between GPUs joins the stream of the target, which knows nothing of the source's.
        library(x._device).cuda.get_current_stream().synchronize()
        moved = library(device).array(source, order="C")
        library(device).cuda.get_current_stream().synchronize()
        return _adopted(moved, x.dtype, device)
    xp, host = library(device), x._numpy_view(_stored_as(x.dtype))
    # CuPy copies this to pinned memory first, so the caller may reuse it at once.
    array = xp.asarray(host.copy() if x._is_pinned or not host.flags.c_contiguous else host)
    return _adopted(array, x.dtype, device)


def download(x: Tensor, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """Return a read-only copy of the elements on the host."""
    raise_faults(x._device)
    array: np.ndarray[Any, Any] = view_of(x).get().view(dtype)
    array.flags.writeable = False
    return array


def pinned(x: Tensor, device: int) -> Tensor:
    """Return a copy of ``x`` in page-locked host memory."""
    memory = library(device).cuda.alloc_pinned_memory(max(x.size * x.dtype.itemsize, 1))
    copy: Tensor = _native.adopt(memory, memory.ptr, x._shape, None, x.dtype.code, -1, True)
    copy._array()[...], copy._is_pinned = x._array(), True
    return copy


def _result(xp: Any, array: Array, dtype: DType, others: list[Array], device: int) -> Tensor:
    """Return what a body gave as a tensor of ``dtype``, which shares no memory with ``others``."""
    if array.dtype.kind == "c" and dtype.kind in (Kind.INTEGER, Kind.FLOATING):
        array = array.real
    wide = DType.FLOAT32 if dtype.bits_as else dtype
    array = array.astype(wide.numpy, "C", copy=False)
    if any(xp.may_share_memory(array, other) for other in others):
        array = array.copy()
    others.append(array)
    tensor = _adopted(array, as_dtype(array.dtype), device)
    return tensor if wide is dtype else cast_op.compute(tensor, dtype)


def run_body(
    op: Op[Any], arguments: Sequence[Any], inference: Inference, device: int
) -> list[Tensor]:
    """Run a portable body on CuPy. It computes on narrower floats in float32."""
    xp, arrays, edits = library(device), list[Array](), list[tuple[Tensor, Tensor]]()

    def operand(x: Tensor | None, parameter: Parameter) -> Any:
        if x is None or is_random_key(x, parameter):
            return None if x is None else x._array()
        if x._device != device:  # One number, perhaps repeated.
            arrays.append(
                xp.full((), x._array().flat[0].item() if x.size else 0, wide_dtype(x.dtype).numpy)
            )
            return xp.broadcast_to(arrays[-1], x._shape)
        wide = x if wide_dtype(x.dtype) is x.dtype else cast_op.compute(x, DType.FLOAT32)
        if parameter.is_mutated and wide is not x and x.size:
            edits.append((x, wide))
        arrays.append(view_of(wide))
        return arrays[-1]

    given = [
        DType.FLOAT32 if isinstance(x, DType) and x.bits_as else x
        for x in op.map_inputs(operand, arguments)
    ]
    # CuPy would otherwise not look at a solver's status, and so take a singular matrix.
    with importlib.import_module("cupyx").errstate(linalg="raise"):
        result = op.body(xp, *given)
    for target, wide in edits:
        overwrite.compute(target, cast_op.compute(wide, target.dtype))
    pairs = matched(result, inference, xp.asarray)
    return [_result(xp, array, spec.dtype, arrays, device) for array, spec in pairs]
