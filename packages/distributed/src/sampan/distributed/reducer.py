"""Averages gradients over ranks, a bucket at a time, while the backward pass still runs."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence

from sampan.autograd.hooks import gradient_dtype
from sampan.core import DType, Tensor, no_grad, ops, to_tensor
from sampan.core.ops.selected_rows import Rows, add_gradients, from_rows, rows_of
from sampan.core.tensor import CLEARED
from sampan.distributed._collectives import ReduceOp, all_gather, all_reduce
from sampan.distributed._groups import Group
from sampan.kernels._native import Node


def in_buckets(
    parameters: Iterable[Tensor], first_bytes: float, other_bytes: float
) -> Iterator[list[Tensor]]:
    """Yield runs of parameters that share a dtype, and are closed once they reach a size."""
    bucket: list[Tensor] = []
    room = first_bytes
    for parameter in parameters:
        if bucket and (room <= 0 or parameter.dtype is not bucket[0].dtype):
            yield bucket
            bucket, room = [], other_bytes
        bucket.append(parameter)
        room -= parameter.size * parameter.dtype.itemsize
    if bucket:
        yield bucket


def _gradient_of(parameter: Tensor) -> Tensor | None:
    slot = parameter._gradient_slot()
    return None if slot is None or slot.grad is CLEARED else parameter.grad


def _dense_or_zeros(parameter: Tensor, grad: Tensor | None, dtype: DType) -> Tensor:
    if grad is None or rows_of(grad):
        return ops.zeros_like(parameter, dtype)
    return grad.astype(dtype)


def _mean_of_rows(table: Tensor, rows: Rows | None, group: Group) -> Tensor:
    """Return every rank's rows, over the number of ranks. A rank may have none."""
    ids, values = to_tensor([], "int64", table.place), table.detach()[:0]
    values = values.astype(gradient_dtype(table))
    if rows is not None:
        ids, values = rows.ids, rows.values.astype(values.dtype)
    counts: list[Tensor] = []
    all_gather(counts, to_tensor([len(ids)], "int64", table.place), group)
    lengths = list(map(int, counts))

    def gathered(own: Tensor) -> Tensor:
        parts: list[Tensor] = []
        padding = ops.zeros([max(*lengths, 1) - len(own), *own.shape[1:]], own.dtype).to(own.place)
        all_gather(parts, ops.concat([own, padding]), group)
        return ops.concat([part[:length] for part, length in zip(parts, lengths, strict=True)])

    return from_rows(Rows(gathered(ids), gathered(values / group.nranks), table.detach()))


class BucketAllReduce:
    """The averaging of one bucket's gradients, which starts when this is made.

    ``tables`` has the parameters whose latest gradient was rows on every rank that had one. It is
    the same on all ranks, which is why those can be left out of the bucket, and is kept up to date.
    """

    def __init__(self, parameters: Sequence[Tensor], group: Group, tables: set[Tensor]) -> None:
        self._grads = {parameter: _gradient_of(parameter) for parameter in parameters}
        self._group, self._tables = group, tables
        dtype = max(map(gradient_dtype, parameters), key=lambda each: each.itemsize)
        parts = [
            _dense_or_zeros(parameter, grad, dtype).flatten()
            for parameter, grad in self._grads.items()
            if parameter not in tables
        ]
        # Flags ride along for each parameter: whether its gradient is dense, and whether rows. So
        # one which no rank used gets no gradient.
        flags = [
            [grad is not None and rows_of(grad) is None, grad is not None and bool(rows_of(grad))]
            for grad in self._grads.values()
        ]
        first = parameters[0]
        self._flat = ops.concat([*parts, to_tensor(flags, dtype, first.place).flatten()])
        self.task = all_reduce(self._flat, ReduceOp.AVG, group, sync_op=False)

    def finish(self) -> None:
        """Wait for the averages, and make them the parameters' gradients."""
        self.task.wait()
        start, flags = 0, self._flat[-2 * len(self._grads) :].reshape([-1, 2]).tolist()
        for (parameter, own), (is_dense, is_rows) in zip(self._grads.items(), flags, strict=True):
            means = []
            if parameter not in self._tables:
                if is_dense:
                    means = [self._flat[start : start + parameter.size].reshape(parameter.shape)]
                start += parameter.size
            elif is_dense:
                means = [_dense_or_zeros(parameter, own, self._flat.dtype).clone()]
                all_reduce(means[0], ReduceOp.AVG, self._group)
                self._tables.remove(parameter)
            if is_rows:
                rows = None if own is None else rows_of(own)
                means.append(_mean_of_rows(parameter, rows, self._group))
                if not is_dense:
                    self._tables.add(parameter)
            if means:
                parameter._require_node().grad = functools.reduce(add_gradients, means)


def average_gradients(parameters: Iterable[Tensor], group: Group) -> None:
    """Replace the gradient of each parameter with its mean over the ranks, now."""
    listed = list(parameters)
    if group.nranks == 1 or not listed:
        return
    with no_grad():
        has_rows = [grad is not None and bool(rows_of(grad)) for grad in map(_gradient_of, listed)]
        all_reduce(votes := to_tensor(has_rows, "int32", listed[0].place), ReduceOp.SUM, group)
        tables = {each for each, count in zip(listed, votes.tolist(), strict=True) if count}
        buckets = in_buckets(listed, 2**25, 2**25)
        for exchange in [BucketAllReduce(bucket, group, tables) for bucket in buckets]:
            exchange.finish()


class Reducer:
    """Follows backward passes, and starts each bucket as soon as its gradients are final."""

    def __init__(self, buckets: Sequence[Sequence[Tensor]], group: Group) -> None:
        self.is_paused = False
        self._buckets, self._group = buckets, group
        self._tables: set[Tensor] = set()
        self.pass_started()

    def _start(self, bucket: Sequence[Tensor]) -> BucketAllReduce:
        return BucketAllReduce(bucket, self._group, self._tables)

    def pass_started(self) -> None:
        """Forget the previous pass, which may have been cut short."""
        trainable = [[p for p in bucket if not p.stop_gradient] for bucket in self._buckets]
        self._waiting = [{p._require_node() for p in bucket} for bucket in trainable]
        self._bucket_of = {node: nodes for nodes in self._waiting for node in nodes}
        self._exchanges: list[BucketAllReduce] = []
        self._is_reached = False

    def gradient_stored(self, leaf: Node, is_final: bool) -> None:
        """Note a gradient, and start the buckets that are ready, in the order all ranks keep."""
        if self.is_paused or leaf not in self._bucket_of:
            return
        self._is_reached = True
        if is_final:
            self._bucket_of[leaf].discard(leaf)
        for at in range(len(self._exchanges), len(self._buckets)):
            if self._waiting[at]:
                break
            self._exchanges.append(self._start(self._buckets[at]))
        # MPI moves data only while it is being called.
        all(exchange.task.is_completed() for exchange in self._exchanges)

    def pass_finished(self) -> None:
        """Start the other buckets, and wait for all."""
        if self._is_reached:
            rest = self._buckets[len(self._exchanges) :]
            for exchange in self._exchanges + list(map(self._start, rest)):
                exchange.finish()
        self._exchanges = []
