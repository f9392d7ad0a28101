"""The operations on Python objects, which travel pickled. Ranks of a job trust each other."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.core import DType, Tensor, ops, to_tensor
from sampan.distributed._collectives import all_gather, broadcast
from sampan.distributed._groups import Group, get_rank, member_of
from sampan.distributed._p2p import recv, send


def _packed(value: Any) -> tuple[Tensor, Tensor]:
    """Return the length of a pickle, and its bytes."""
    data = np.frombuffer(pickle.dumps(value), np.uint8)
    return to_tensor(data.size), to_tensor(data)


def all_gather_object(object_list: list[Any], obj: Any, group: Group | None = None) -> None:
    """Put every rank's ``obj`` in ``object_list``, on every rank."""
    if not member_of("all_gather_object", group).is_member():
        return
    (length, data), lengths, parts = _packed(obj), list[Tensor](), list[Tensor]()
    all_gather(lengths, length, group)
    # Unpickling ignores what follows the end.
    padding = ops.zeros([max(map(int, lengths)) - int(length)], DType.UINT8)
    all_gather(parts, ops.concat([data, padding]), group)
    object_list[:] = [pickle.loads(part.numpy().data) for part in parts]


def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Replace the contents of every rank's ``object_list`` with those of ``src``."""
    if not member_of("broadcast_object_list", group).is_member():
        return
    is_source = get_rank() == src
    length, data = _packed(object_list if is_source else None)
    broadcast(length, src, group)
    data = data if is_source else ops.empty([int(length)], DType.UINT8)
    broadcast(data, src, group)
    if not is_source:
        object_list[:] = pickle.loads(data.numpy().data)


def scatter_object_list(
    out_object_list: list[Any],
    in_object_list: Sequence[Any] | None = None,
    src: int = 0,
    group: Group | None = None,
) -> None:
    """Make rank i's ``out_object_list`` hold element i of the ``in_object_list`` of ``src``."""
    if not (on := member_of("scatter_object_list", group)).is_member():
        return
    objects = list(in_object_list or ())
    broadcast_object_list(objects, src, on)
    if len(objects) != on.nranks:
        raise ValueError(f"scatter_object_list: {len(objects)} objects for {on.nranks} ranks.")
    out_object_list[:] = [objects[on.rank]]


def send_object_list(object_list: Sequence[Any], dst: int, group: Group | None = None) -> None:
    """Send objects to the rank ``dst``."""
    for part in _packed(list(object_list)):
        send(part, dst, group)


def recv_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Replace the contents of ``object_list`` with what the rank ``src`` sends."""
    if not member_of("recv_object_list", group).is_member():
        return
    recv(length := to_tensor(0), src, group)
    recv(data := ops.empty([int(length)], DType.UINT8), src, group)
    object_list[:] = pickle.loads(data.numpy().data)
