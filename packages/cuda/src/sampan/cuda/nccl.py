"""Collectives between GPUs. Each joins the current stream, so the host never waits for one."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core.dtypes import DType
from sampan.core.tensor import Tensor
from sampan.cuda.library import library

_TYPES = {
    DType.UINT8: "UINT8",
    DType.INT8: "INT8",
    DType.INT32: "INT32",
    DType.INT64: "INT64",
    DType.FLOAT16: "FLOAT16",
    DType.BFLOAT16: "BFLOAT16",
    DType.FLOAT32: "FLOAT32",
    DType.FLOAT64: "FLOAT64",
}


def _bytes(x: Tensor) -> int:
    return int(x.size) * x.dtype.itemsize


class Communicator:
    """One rank's end of a group. It takes contiguous tensors on its device, and edits in place.

    Data of any dtype moves as bytes. Reductions take real numbers other than bool, int16 and
    float8, and an op that is "SUM", "PROD", "MAX" or "MIN". Ranks are positions in the group.
    """

    def __init__(self, device: int, size: int, rank: int, share: Callable[[Any], Any]) -> None:
        self._device = device
        library(device)
        # CuPy does not import this module by itself.
        self._nccl = nccl = importlib.import_module("cupy.cuda.nccl")
        if not nccl.available:
            raise ImportError("Tensors on GPUs need NCCL. Install nvidia-nccl-cu12 or -cu13.")
        unique = share(None if rank else nccl.get_unique_id())
        self._link = nccl.NcclCommunicator(size, unique, rank)

    def _stream(self) -> int:
        return int(library(self._device).cuda.get_current_stream().ptr)

    def _arithmetic(self, x: Tensor, op: str) -> tuple[int, int, int]:
        dtype = getattr(self._nccl, f"NCCL_{_TYPES[x.dtype]}")
        return int(x.size), dtype, getattr(self._nccl, f"NCCL_{op}")

    def all_reduce(self, x: Tensor, op: str) -> None:
        """Combine every rank's ``x``, on every rank."""
        self._link.allReduce(x.data_ptr(), x.data_ptr(), *self._arithmetic(x, op), self._stream())

    def reduce(self, x: Tensor, op: str, root: int) -> None:
        """Combine every rank's ``x``, on ``root``."""
        self._link.reduce(
            x.data_ptr(), x.data_ptr(), *self._arithmetic(x, op), root, self._stream()
        )

    def reduce_scatter(self, own: Tensor, whole: Tensor, op: str) -> None:
        """Combine every rank's ``whole``, and give each rank its row."""
        addresses = whole.data_ptr(), own.data_ptr()
        self._link.reduceScatter(*addresses, *self._arithmetic(own, op), self._stream())

    def broadcast(self, x: Tensor, root: int) -> None:
        """Give every rank the ``x`` of ``root``."""
        layout = x.data_ptr(), x.data_ptr(), _bytes(x), self._nccl.NCCL_UINT8
        self._link.broadcast(*layout, root, self._stream())

    def all_gather(self, whole: Tensor, own: Tensor) -> None:
        """Put each rank's ``own`` in its row of every rank's ``whole``."""
        layout = own.data_ptr(), whole.data_ptr(), _bytes(own), self._nccl.NCCL_UINT8
        self._link.allGather(*layout, self._stream())

    def exchange(
        self, sent: Sequence[tuple[int, Tensor]], received: Sequence[tuple[int, Tensor]]
    ) -> None:
        """Send tensors to ranks and receive others, all at once so that no order can deadlock."""
        stream = self._stream()
        self._nccl.groupStart()
        try:
            for method, pairs in ((self._link.send, sent), (self._link.recv, received)):
                for peer, x in pairs:
                    if x.size:
                        method(x.data_ptr(), _bytes(x), self._nccl.NCCL_UINT8, peer, stream)
        finally:
            self._nccl.groupEnd()
