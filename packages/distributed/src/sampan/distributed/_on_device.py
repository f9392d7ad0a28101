"""Collectives through a backend's own communicator, such as NCCL, in the order of its stream."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.ops.copy import overwrite
from sampan.core.places import using_device
from sampan.distributed._groups import Group
from sampan.distributed._tasks import agree
from sampan.kernels import _native

_links: weakref.WeakKeyDictionary[Group, dict[int, Any]] = weakref.WeakKeyDictionary()


def takes(tensor: Tensor, group: Group, op: str = "") -> bool:
    """Return whether ``tensor`` can travel without the host, if need be for the ReduceOp ``op``."""
    if not isinstance(tensor, Tensor) or group.nranks == 1:
        return False
    return tensor.place.backend.has_communicator and not (tensor.dtype.is_complex and op == "PROD")


def _link(label: str, tensor: Tensor, group: Group) -> Any:
    # NCCL would hang on unlike calls, or on a rank that has gone. This waits for no device.
    backend, links = tensor.place.backend, _links.setdefault(group, {})
    agree(group, f"{label} on {backend.name}")
    if (device := tensor._device) not in links:
        links[device] = backend.communicator(device, group.nranks, group.rank, group._comm.bcast)
    return links[device]


def _empty(shape: Sequence[int], like: Tensor) -> Tensor:
    with using_device(like.place):
        return ops.empty(shape, like.dtype)


def _dense(tensor: Tensor, like: Tensor | None = None) -> Tensor:
    """Return the values in row-major order, in the tensor's own memory if they lie so."""
    return tensor.detach().to((tensor if like is None else like).place).contiguous()


def _written(tensor: Tensor, values: Tensor) -> None:
    if values._is_shared_buffer_with(tensor):
        _native.count_writes([tensor])
    else:
        overwrite(tensor, values.astype(tensor.dtype))


def _combined(x: Tensor, op: str, count: int, run: Callable[[Tensor, str], Tensor]) -> Tensor:
    """Reduce ``x`` with ``run``, which knows fewer dtypes and ops, and may write to its tensor."""
    if x.dtype.is_complex:
        return ops.as_complex(_combined(ops.as_real(x).clone(), op, count, run))
    if x.dtype is DType.BOOL:
        return run(x.astype("uint8"), "MIN" if op in ("MIN", "PROD") else "MAX")
    if x.dtype.is_floating_point and x.dtype.itemsize < 4:
        x = x.astype("float32")  # As on the host, so that a sum is rounded once.
    if op == "AVG":
        return run(x, "SUM") / count
    if x.dtype.is_floating_point and op in ("MAX", "MIN"):
        # NCCL does not say what becomes of NaN.
        has_nan = run(x.isnan().astype("uint8"), "MAX")
        return ops.where(has_nan != 0, float("nan"), run(x, op))
    return run(x.astype("int32") if x.dtype is DType.INT16 else x, op)


def reduce(label: str, tensor: Tensor, op: str, root: int | None, group: Group) -> None:
    """Combine the ranks' tensors, on the rank at position ``root`` or else on all."""
    link = _link(label, tensor, group)

    def run(x: Tensor, name: str) -> Tensor:
        link.all_reduce(x, name) if root is None else link.reduce(x, name, root)
        return x

    result = _combined(_dense(tensor), op, group.nranks, run)
    if root in (None, group.rank):
        _written(tensor, result)


def reduce_scatter(label: str, tensor: Tensor, stacked: Tensor, op: str, group: Group) -> None:
    """Combine the ranks' ``stacked``, and give each its row."""
    link = _link(label, tensor, group)

    def run(whole: Tensor, name: str) -> Tensor:
        link.reduce_scatter(own := _empty(whole.shape[1:], whole), whole, name)
        return own

    _written(tensor, _combined(_dense(stacked, tensor), op, group.nranks, run))


def broadcast(label: str, tensor: Tensor, root: int, group: Group) -> None:
    """Give every rank the tensor of the one at position ``root``."""
    _link(label, tensor, group).broadcast(values := _dense(tensor), root)
    if root != group.rank:
        _written(tensor, values)


def _rows(stacked: Tensor) -> list[tuple[int, Tensor]]:
    return list(enumerate(stacked))


def gather(label: str, tensor: Tensor, root: int | None, group: Group) -> Tensor:
    """Return the ranks' tensors stacked, on the rank at position ``root`` or else on all."""
    link, receives = _link(label, tensor, group), root in (None, group.rank)
    stacked = _empty([group.nranks * receives, *tensor.shape], tensor)
    if root is None:
        link.all_gather(stacked, _dense(tensor))
    else:
        link.exchange([(root, _dense(tensor))], _rows(stacked))
    return stacked


def scatter(label: str, tensor: Tensor, stacked: Tensor | None, root: int, group: Group) -> None:
    """Give each rank its row of ``stacked``, which only the rank at position ``root`` has."""
    sent, own = [] if stacked is None else _rows(_dense(stacked, tensor)), _dense(tensor)
    _link(label, tensor, group).exchange(sent, [(root, own)])
    _written(tensor, own)


def all_to_all(
    label: str,
    target: Tensor,
    source: Tensor,
    wanted: Sequence[int],
    sent: Sequence[int],
    group: Group,
) -> None:
    """Send each rank a stretch of ``source``, and fill ``target`` with theirs. Sizes are bytes."""

    def stretches(x: Tensor, sizes: Sequence[int]) -> list[tuple[int, Tensor]]:
        ends = list(itertools.accumulate(size // x.dtype.itemsize for size in sizes))
        return list(enumerate(x.flatten()[a:b] for a, b in itertools.pairwise([0, *ends])))

    link, received = _link(label, target, group), _empty(target.shape, target)
    link.exchange(stretches(_dense(source, target), sent), stretches(received, wanted))
    _written(target, received)
