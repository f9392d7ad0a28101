"""Reduces and broadcasts tensors on GPUs with NCCL, which works in the order of their stream."""

from __future__ import annotations

import importlib
import weakref
from collections.abc import Callable
from typing import Any

from sampan.core import DType, Tensor
from sampan.core.ops.copy import overwrite
from sampan.distributed._groups import Group
from sampan.distributed._tasks import agree

# NCCL's types for arithmetic. Any other is widened to the first of its kind here.
_TYPES = {
    DType.FLOAT32: "FLOAT32",
    DType.FLOAT64: "FLOAT64",
    DType.INT64: "INT64",
    DType.INT32: "INT32",
}

_communicators: weakref.WeakKeyDictionary[Group, Any] = weakref.WeakKeyDictionary()


def takes(tensor: Tensor, group: Group) -> bool:
    """Return whether ``tensor`` travels by NCCL."""
    is_on_gpu = isinstance(tensor, Tensor) and tensor.place.is_gpu_place()
    return is_on_gpu and group.nranks > 1 and not tensor.dtype.is_complex


def _run(
    label: str, tensor: Tensor, group: Group, method: str, choose: Callable[[Any], int]
) -> None:
    cuda = importlib.import_module("cupy").cuda
    if not cuda.nccl.available:
        raise ImportError(f"{label}: tensors on GPUs need NCCL. Install nvidia-nccl-cu12 or -cu13.")
    # NCCL would hang on unlike calls, or on a rank that has gone. This waits for no GPU.
    agree(group, label)
    dtype = (
        tensor.dtype
        if tensor.dtype in _TYPES
        else DType.FLOAT32
        if tensor.dtype.is_half
        else DType.INT64
    )
    dense = tensor.detach().cast(dtype)
    with cuda.Device(tensor._device):
        if group not in _communicators:
            unique = group._comm.bcast(None if group.rank else cuda.nccl.get_unique_id())
            _communicators[group] = cuda.nccl.NcclCommunicator(group.nranks, unique, group.rank)
        layout = (
            dense.data_ptr(),
            dense.data_ptr(),
            int(dense.size),
            getattr(cuda.nccl, f"NCCL_{_TYPES[dtype]}"),
        )
        getattr(_communicators[group], method)(
            *layout, choose(cuda.nccl), cuda.get_current_stream(-1).ptr
        )
    overwrite(tensor, dense.astype(tensor.dtype))


def all_reduce(label: str, tensor: Tensor, op: str, group: Group) -> None:
    """Combine the ranks' tensors by the ReduceOp named ``op``."""
    name = "NCCL_SUM" if op == "AVG" else f"NCCL_{op}"
    _run(label, tensor, group, "allReduce", lambda nccl: getattr(nccl, name))
    if op == "AVG":
        overwrite(tensor, tensor / group.nranks)


def broadcast(label: str, tensor: Tensor, root: int, group: Group) -> None:
    """Give every rank the tensor of the one at position ``root``."""
    _run(label, tensor, group, "broadcast", lambda _: root)
