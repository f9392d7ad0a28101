"""Converts between tensors on a GPU and CuPy's arrays. bfloat16 and float8 are held as bits."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from sampan.core.dtypes import DType, Kind
from sampan.core.tensor import Tensor, from_array
from sampan.cuda.library import library
from sampan.kernels import _native

Array = Any


def _stored_as(dtype: DType) -> np.dtype[Any]:
    return np.dtype(dtype.bits_as) if dtype.bits_as else dtype.numpy


def view_of(x: Tensor) -> Array:
    """Return an array on the memory of ``x``, which keeps that memory alive."""
    xp, dtype, shape = library(x._device), _stored_as(x.dtype), x._shape
    if 0 in shape or not _native.is_lent(x):
        # The tape's stand-ins for shapes are zeros that have no memory on the device.
        with xp.cuda.Device(x._device):
            return (
                xp.broadcast_to(xp.zeros((), dtype), shape)
                if 0 not in shape
                else xp.empty(shape, dtype)
            )
    strides = [step * dtype.itemsize for step in x._strides]
    reaches = [step * (size - 1) for step, size in zip(strides, shape, strict=True)]
    before, span = -sum(min(n, 0) for n in reaches), sum(map(abs, reaches)) + dtype.itemsize
    memory = xp.cuda.UnownedMemory(x.data_ptr() - before, span, x._alias(), x._device)
    return xp.ndarray(shape, dtype, xp.cuda.MemoryPointer(memory, before), strides)


def adopted(array: Array, dtype: DType, is_sole: bool) -> Tensor:
    """Return a tensor on the memory of ``array``."""
    strides = (
        None if array.flags.c_contiguous else [step // array.itemsize for step in array.strides]
    )
    tensor: Tensor = _native.adopt(
        array, array.data.ptr, array.shape, strides, dtype.code, array.device.id, is_sole
    )
    return tensor


def widened(xp: Any, array: Array, dtype: DType) -> Array:
    """Return stored elements as bodies compute on them, with half precision in float32."""
    if dtype.is_float8:
        values = np.arange(256, dtype="uint8").view(dtype.numpy).astype("float32")
        return xp.asarray(values)[array.astype("int32") & 0xFF]
    if dtype is DType.BFLOAT16:
        return (array.astype("uint32") << 16).view("float32")
    return array.astype("float32") if dtype is DType.FLOAT16 else array


def stored(xp: Any, array: Array, dtype: DType) -> Array:
    """Return the values of ``array`` as the dense elements of ``dtype``."""
    if array.dtype.kind == "c" and dtype.kind in (Kind.INTEGER, Kind.FLOATING):
        array = array.real
    if dtype.is_float8:  # CuPy cannot round to it, so the host does.
        return xp.asarray(from_array(array.get(), dtype).numpy())
    if dtype is not DType.BFLOAT16:
        return array.astype(dtype.numpy, "C", copy=False)
    bits = array.astype("float32", "C").view("uint32")
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16  # To the nearest, and ties to even.
    return xp.where(array != array, 0x7FC0, rounded).astype("uint16", "C")


def upload(x: Tensor, device: int) -> Array:
    """Return a copy of the stored elements of ``x`` on ``device``, without waiting for it."""
    xp = library(device)
    with xp.cuda.Device(device):
        if x._device >= 0:
            return xp.array(view_of(x), order="C")
        host = x._numpy_view(_stored_as(x.dtype))
        if host.size and not any(host.strides):
            return xp.broadcast_to(xp.full((), host.flat[0], host.dtype), host.shape)
        return xp.asarray(host, order="C")


@functools.cache
def fault_record(device: int) -> Array:
    """Return where kernels note an index that is out of range: 1, the index, and the limit."""
    return library(device).zeros(3, "int64")


def raise_faults(device: int) -> None:
    """Wait for the device, and raise what its kernels have noted."""
    with library(device).cuda.Device(device):
        has_failed, index, limit = fault_record(device).tolist()
        if has_failed:
            fault_record(device).fill(0)
            raise ValueError(
                f"An earlier op on gpu:{device}, such as embedding or cross_entropy, met the index "
                f"{index}, which is out of range: it must be in [0, {limit})."
            )


def download(x: Tensor, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """Return a read-only copy of the elements on the host."""
    raise_faults(x._device)
    array: np.ndarray[Any, Any] = view_of(x).get().view(dtype)
    array.flags.writeable = False
    return array


def pinned(x: Tensor) -> Tensor:
    """Return a copy of ``x`` in page-locked host memory, from which copies need no staging."""
    memory = library().cuda.alloc_pinned_memory(max(x.size * x.dtype.itemsize, 1))
    copy: Tensor = _native.adopt(memory, memory.ptr, x._shape, None, x.dtype.code, -1, True)
    copy._array()[...], copy._is_pinned = x._array(), True
    return copy
