"""Point-to-point operations: tensors sent from one rank to another."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from sampan.core import Tensor
from sampan.distributed._buffers import Buffer, describe, pieces
from sampan.distributed._groups import Group, get_rank, member_of
from sampan.distributed._tasks import Task

# Holds a dtype and a shape, which go ahead of the elements.
_HEADER_BYTES = 128


def _peer(caller: str, name: str, rank: int, group: Group) -> int:
    if rank == get_rank():
        raise ValueError(f"{caller}: {name} is {rank}, which is this rank itself.")
    return group._position(caller, name, rank)


def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task:
    """Start sending ``tensor`` to the rank ``dst``."""
    on, buffer = member_of("send", group), Buffer("send", tensor)
    if not on.is_member():
        return Task()
    peer, call = _peer("send", "dst", dst, on), on._begin_call("send", (get_rank(), dst))
    header = np.array([describe(tensor)], f"S{_HEADER_BYTES}").view(np.uint8)
    return Task([on._comm.Isend(part, peer) for part in (header, *pieces(buffer.array))], call)


def irecv(tensor: Tensor, src: int, group: Group | None = None) -> Task:
    """Start receiving into ``tensor`` from the rank ``src``."""
    on, buffer = member_of("recv", group), Buffer("recv", tensor)
    if not on.is_member():
        return Task()
    peer, call = _peer("recv", "src", src, on), on._begin_call("recv", (src, get_rank()))
    header = np.zeros(1, f"S{_HEADER_BYTES}")

    def check() -> None:
        if (sent := header[0].decode()) != describe(tensor)[:_HEADER_BYTES]:
            raise ValueError(f"recv: rank {src} sent {sent}, but tensor is {describe(tensor)}.")

    heading = Task([on._comm.Irecv(header.view(np.uint8), peer)], call, check)
    return Task(
        [on._comm.Irecv(x, peer) for x in pieces(buffer.array)], call, buffer.written, heading
    )


def send(tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Do `isend`, and with ``sync_op`` wait for it."""
    task = isend(tensor, dst, group)
    if sync_op:
        task.wait()
    return task


def recv(tensor: Tensor, src: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Do `irecv`, and with ``sync_op`` wait for it."""
    task = irecv(tensor, src, group)
    if sync_op:
        task.wait()
    return task


@dataclasses.dataclass
class P2POp:
    """A call of `isend` or `irecv`, for `batch_isend_irecv`."""

    op: Callable[[Tensor, int, Group | None], Task]
    tensor: Tensor
    peer: int
    group: Group | None = None


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Task]:
    """Start several sends and receives."""
    return [each.op(each.tensor, each.peer, each.group) for each in p2p_op_list]
