"""Operations on tensors that every rank of a group calls together.

``src`` and ``dst`` are ranks of the job. With ``sync_op=False`` a call returns at once, and its
result is in place after the task's ``wait``. A rank outside the group does nothing.
"""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import numpy as np

from sampan.core import DType, Tensor, no_grad, ops, to_tensor
from sampan.core.arguments import require_tensors
from sampan.core.ops.copy import overwrite
from sampan.core.tensor import allocate
from sampan.distributed import _on_device
from sampan.distributed._buffers import (
    Buffer,
    as_floats,
    as_ordered_integers,
    describe,
    pieces,
    shares,
)
from sampan.distributed._groups import Group, init_parallel_env, job, member_of
from sampan.distributed._tasks import Task, agree, collective

_P = ParamSpec("_P")
_ALL = None


class ReduceOp(enum.IntEnum):
    """How the ranks' values combine."""

    SUM = 0
    MAX = 1
    MIN = 2
    PROD = 3
    AVG = 4


def _on_members(function: Callable[_P, Task]) -> Callable[_P, Task]:
    """Skip the call on ranks outside its group, and record nothing for autograd."""
    position = list(inspect.signature(function).parameters).index("group")

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> Task:
        group: Any = args[position] if len(args) > position else kwargs.get("group")
        if not member_of(function.__name__, group).is_member():
            return Task()
        with no_grad():
            return function(*args, **kwargs)

    return call


def _run(
    group: Group, label: str, start: Callable[[Any], Any], finish: Callable[[], object], sync: bool
) -> Task:
    """Every operation here works in place, so on a group of one it only has to finish."""
    if group.nranks > 1:
        return collective(group, label, start, finish, sync)
    finish()
    return Task()


def _mpi_op(op: ReduceOp, dtype: DType) -> Any:
    on_numbers, on_booleans = {
        ReduceOp.MAX: ("MAX", "LOR"),
        ReduceOp.MIN: ("MIN", "LAND"),
        ReduceOp.PROD: ("PROD", "LAND"),
    }.get(op, ("SUM", "LOR"))
    return getattr(job().mpi, on_booleans if dtype is DType.BOOL else on_numbers)


def _checked_op(caller: str, tensor: Tensor, op: int) -> ReduceOp:
    op = ReduceOp(op)
    is_ordering = op in (ReduceOp.MAX, ReduceOp.MIN)
    if (is_ordering and tensor.dtype.is_complex) or (
        op is ReduceOp.AVG and not tensor.dtype.is_differentiable
    ):
        raise TypeError(f"{caller}: {op.name} is not defined on {tensor.dtype.label}.")
    return op


def _reducing(caller: str, tensor: Tensor, op: int) -> tuple[Buffer, ReduceOp]:
    return Buffer(caller, tensor, for_arithmetic=True), _checked_op(caller, tensor, op)


def _is_ordered(tensor: Tensor, op: ReduceOp, on: Group) -> bool:
    """Return whether floats must travel as `as_ordered_integers` gives them."""
    return on.nranks > 1 and tensor.dtype.is_floating_point and op in (ReduceOp.MAX, ReduceOp.MIN)


def _reduce(caller: str, tensor: Tensor, op: int, root: int | None, on: Group, sync: bool) -> Task:
    target = "" if root is _ALL else f", dst={on.ranks[root]}"
    if _on_device.takes(tensor, on, name := ReduceOp(op).name):
        _checked_op(caller, tensor, op)
        _on_device.reduce(f"{caller}({describe(tensor)}, {name}{target})", tensor, name, root, on)
        return Task()
    buffer, op = _reducing(caller, tensor, op)
    receives, is_ordered = root in (_ALL, on.rank), _is_ordered(tensor, op, on)

    def start(comm: Any) -> list[Any]:
        array = buffer.array
        if is_ordered:
            array = as_ordered_integers(array if receives else array.copy(), op is ReduceOp.MAX)
        pairs = [(job().mpi.IN_PLACE, x) if receives else (x, None) for x in pieces(array)]
        how = _mpi_op(op, tensor.dtype)
        if root is _ALL:
            return [comm.Iallreduce(*pair, how) for pair in pairs]
        return [comm.Ireduce(*pair, how, root) for pair in pairs]

    def finish() -> None:
        if receives:
            if op is ReduceOp.AVG:
                buffer.array /= on.nranks
            if is_ordered:
                as_floats(buffer.array)
            buffer.written()

    return _run(on, f"{caller}({describe(tensor)}, {op.name}{target})", start, finish, sync)


@_on_members
def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Replace ``tensor`` on every rank with the combination of all of them.

    Args:
        tensor: This rank's part, of the same shape and dtype on each.
        op: How to combine them, from `ReduceOp`.
        group: The ranks that take part, by default all.
        sync_op: False returns at once, with a task to ``wait()`` for.

    >>> total = paddle.to_tensor([1.0])
    >>> task = paddle.distributed.all_reduce(total)
    >>> total.item() == paddle.distributed.get_world_size()
    True
    """
    return _reduce("all_reduce", tensor, op, _ALL, group or init_parallel_env(), sync_op)


@_on_members
def reduce(
    tensor: Tensor,
    dst: int,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Replace ``tensor`` on ``dst`` with the combination of every rank's."""
    on = group or init_parallel_env()
    return _reduce("reduce", tensor, op, on._position("reduce", "dst", dst), on, sync_op)


@_on_members
def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    """Replace ``tensor`` on every rank with that of ``src``."""
    on = group or init_parallel_env()
    root = on._position("broadcast", "src", src)
    if _on_device.takes(tensor, on):
        _on_device.broadcast(f"broadcast({describe(tensor)}, src={src})", tensor, root, on)
        return Task()
    buffer = Buffer("broadcast", tensor)
    finish = (lambda: None) if root == on.rank else buffer.written
    label = f"broadcast({describe(tensor)}, src={src})"
    parts = pieces(buffer.array)
    return _run(on, label, lambda comm: [comm.Ibcast(x, root) for x in parts], finish, sync_op)


def _stacked(caller: str, tensors: Any, group: Group, like: Tensor | None = None) -> Tensor:
    """Return one tensor from each rank's share: a list of them, or one to cut along axis 0."""
    if isinstance(tensors, Tensor) and tensors.ndim and tensors.shape[0] % group.nranks == 0:
        tensors = ops.split(tensors, group.nranks)
    if not isinstance(tensors, (list, tuple)) or len(tensors) != group.nranks:
        raise ValueError(f"{caller}: expected a tensor for each of the {group.nranks} ranks.")
    kinds = {describe(each) for each in [*tensors, tensors[0] if like is None else like]}
    if len(kinds) > 1:
        raise ValueError(f"{caller}: the tensors must be alike, but are {sorted(kinds)}.")
    return ops.stack(tensors)


def _store_results(results: list[Tensor] | Tensor, stacked: Tensor, like: Tensor) -> None:
    """Fill an empty list with the rows, or write them over the tensors that the caller gave."""
    stacked = stacked.to(like.place)
    if isinstance(results, Tensor):
        overwrite(results, stacked.reshape(results.shape))
    elif [describe(each) for each in results] == [describe(stacked[0])] * len(stacked):
        for target, row in zip(results, stacked, strict=True):
            overwrite(target, row)
    else:
        results[:] = [row.detach() for row in stacked]


def _gather(
    caller: str, results: Any, tensor: Tensor, root: int | None, on: Group, sync: bool
) -> Task:
    receives = root in (_ALL, on.rank)
    if receives and not isinstance(results, (list, Tensor)):
        raise TypeError(f"{caller}: the results need a list, not {type(results).__name__}.")
    target = "" if root is _ALL else f", dst={on.ranks[root]}"
    if _on_device.takes(tensor, on):
        rows = _on_device.gather(f"{caller}({describe(tensor)}{target})", tensor, root, on)
        if receives:
            _store_results(results, rows, tensor)
        return Task()
    own = Buffer(caller, tensor)
    stacked = allocate([on.nranks * receives, *tensor.shape], tensor.dtype)
    whole = Buffer(caller, stacked).array

    def start(comm: Any) -> Any:
        pair = [shares(x, own.array.size) for x in (own.array, whole if receives else None)]
        return comm.Iallgather(*pair) if root is _ALL else comm.Igather(*pair, root)

    def finish() -> None:
        if receives:
            _store_results(
                results, stacked if on.nranks > 1 else ops.stack([tensor.detach()]), tensor
            )

    return _run(on, f"{caller}({describe(tensor)}{target})", start, finish, sync)


@_on_members
def all_gather(
    tensor_list: list[Tensor] | Tensor,
    tensor: Tensor,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Put every rank's ``tensor`` in ``tensor_list``, on every rank."""
    return _gather("all_gather", tensor_list, tensor, _ALL, group or init_parallel_env(), sync_op)


@_on_members
def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Put every rank's ``tensor`` in the ``gather_list`` of ``dst``."""
    on = group or init_parallel_env()
    return _gather("gather", gather_list, tensor, on._position("gather", "dst", dst), on, sync_op)


@_on_members
def scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Replace each rank's ``tensor`` with its element of the ``tensor_list`` of ``src``."""
    on = group or init_parallel_env()
    root, whole = on._position("scatter", "src", src), None
    if _on_device.takes(tensor, on):
        rows = _stacked("scatter", tensor_list, on, tensor) if root == on.rank else None
        _on_device.scatter(f"scatter({describe(tensor)}, src={src})", tensor, rows, root, on)
        return Task()
    own = Buffer("scatter", tensor)
    if root == on.rank:
        whole = Buffer("scatter", _stacked("scatter", tensor_list, on, tensor)).array
        own.array[...] = np.split(whole, on.nranks)[root]

    def start(comm: Any) -> Any:
        sent, received = (shares(x, own.array.size) for x in (whole, own.array))
        return comm.Iscatter(sent, received if whole is None else job().mpi.IN_PLACE, root)

    return _run(on, f"scatter({describe(tensor)}, src={src})", start, own.written, sync_op)


@_on_members
def reduce_scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | Tensor,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Replace rank i's ``tensor`` with the combination of every rank's ``tensor_list[i]``."""
    on = group or init_parallel_env()
    if _on_device.takes(tensor, on, name := ReduceOp(op).name):
        _checked_op("reduce_scatter", tensor, op)
        rows = _stacked("reduce_scatter", tensor_list, on, tensor)
        _on_device.reduce_scatter(
            f"reduce_scatter({describe(tensor)}, {name})", tensor, rows, name, on
        )
        return Task()
    own, op = _reducing("reduce_scatter", tensor, op)
    stacked = _stacked("reduce_scatter", tensor_list, on, tensor)
    whole = Buffer("reduce_scatter", stacked, for_arithmetic=True).array
    is_ordered = _is_ordered(tensor, op, on)

    def start(comm: Any) -> Any:
        sent = as_ordered_integers(whole, op is ReduceOp.MAX) if is_ordered else whole
        how = _mpi_op(op, tensor.dtype)
        return comm.Ireduce_scatter_block(sent, own.array.view(sent.dtype), how)

    def finish() -> None:
        if on.nranks == 1:
            own.array[...] = whole
        elif op is ReduceOp.AVG:
            own.array /= on.nranks
        elif is_ordered:
            as_floats(own.array)
        own.written()

    return _run(on, f"reduce_scatter({describe(tensor)}, {op.name})", start, finish, sync_op)


@_on_members
def alltoall(
    out_tensor_list: list[Tensor],
    in_tensor_list: Sequence[Tensor],
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Send ``in_tensor_list[i]`` to rank i, and receive ``out_tensor_list[i]`` from it."""
    if not in_tensor_list and isinstance(out_tensor_list, list):
        # Paddle 2 takes the inputs first.
        out_tensor_list, in_tensor_list = in_tensor_list, out_tensor_list  # type: ignore[assignment]
    on = group or init_parallel_env()
    stacked = _stacked("alltoall", in_tensor_list, on)
    if _on_device.takes(stacked, on):
        sizes = [stacked[0].size * stacked.dtype.itemsize] * on.nranks
        _on_device.all_to_all(
            f"alltoall({describe(stacked[0])})", stacked, stacked, sizes, sizes, on
        )
        _store_results(out_tensor_list, stacked, stacked)
        return Task()
    stacked = stacked.cpu()
    whole = Buffer("alltoall", stacked).array
    return _run(
        on,
        f"alltoall({describe(stacked[0])})",
        lambda comm: comm.Ialltoall(job().mpi.IN_PLACE, shares(whole, whole.size // on.nranks)),
        lambda: _store_results(out_tensor_list, stacked, in_tensor_list[0]),
        sync_op,
    )


def _row_bytes(name: str, tensor: Tensor, sizes: Sequence[int] | None, count: int) -> list[int]:
    """Return the bytes in each rank's share of the rows."""
    rows = tensor.shape[0] if tensor.ndim else -1
    sizes = sizes or [rows // count] * count
    if len(sizes) != count or sum(sizes) != rows or min(sizes) < 0:
        raise ValueError(
            f"alltoall_single: {name} has shape {tensor.shape}, whose rows do not split into "
            f"{list(sizes)} among {count} ranks."
        )
    return [size * (tensor.size // max(rows, 1)) * tensor.dtype.itemsize for size in sizes]


@_on_members
def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    in_split_sizes: Sequence[int] | None = None,
    out_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Do `alltoall` on blocks of rows, which are equal unless their sizes are given."""
    on = group or init_parallel_env()
    require_tensors("alltoall_single", out_tensor=out_tensor, in_tensor=in_tensor)
    sent = _row_bytes("in_tensor", in_tensor, in_split_sizes, on.nranks)
    wanted = _row_bytes("out_tensor", out_tensor, out_split_sizes, on.nranks)
    plans: list[Tensor] = []
    all_gather(plans, to_tensor([sent, wanted], place="cpu"), on)
    offered, expected = np.stack([plan.numpy() for plan in plans], axis=1)
    if in_tensor.dtype is not out_tensor.dtype or (offered != expected.T).any():
        raise ValueError(
            f"alltoall_single: the ranks send {offered.tolist()} bytes of {in_tensor.dtype.label}, "
            f"but expect {expected.T.tolist()} of {out_tensor.dtype.label}."
        )
    label = f"alltoall_single({in_tensor.dtype.label})"
    if _on_device.takes(out_tensor, on):
        _on_device.all_to_all(label, out_tensor, in_tensor, wanted, sent, on)
        return Task()
    source, target = Buffer("alltoall_single", in_tensor), Buffer("alltoall_single", out_tensor)
    if on.nranks == 1:
        target.array[...] = source.array
    return _run(
        on,
        label,
        lambda comm: comm.Ialltoallv([source.array, sent], [target.array, wanted]),
        target.written,
        sync_op,
    )


def barrier(group: Group | None = None) -> None:
    """Wait until every rank has called this."""
    if (on := member_of("barrier", group)).nranks > 1:
        agree(on, "barrier()")


def wait(tensor: Tensor, group: Group | None = None, use_calc_stream: bool = True) -> None:
    """Wait for all of this rank's operations, those on ``tensor`` among them."""
    if member_of("wait", group).nranks > 1:
        for task in list(job().unfinished):
            task.wait()
