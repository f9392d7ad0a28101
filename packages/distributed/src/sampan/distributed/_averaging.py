"""Averages gradients over ranks, a bucket at a time, while the backward pass still runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from sampan.core import Tensor, no_grad, ops, to_tensor
from sampan.core._tensor import CLEARED
from sampan.distributed._collectives import ReduceOp, all_reduce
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
    return None if slot is None or slot.grad is CLEARED else slot.grad


class Exchange:
    """The averaging of one bucket's gradients, which starts when this is made."""

    def __init__(self, parameters: Sequence[Tensor], group: Group) -> None:
        self._parameters, dtype = parameters, parameters[0].dtype
        grads = list(map(_gradient_of, parameters))
        parts = [
            ops.zeros_like(each).flatten() if grad is None else grad.astype(dtype).flatten()
            for each, grad in zip(parameters, grads, strict=True)
        ]
        # A flag for each parameter rides along, so that one which no rank used gets no gradient.
        flags = to_tensor([grad is not None for grad in grads], dtype, parameters[0].place)
        self._flat = ops.concat([*parts, flags])
        self.task = all_reduce(self._flat, ReduceOp.AVG, group, sync_op=False)

    def finish(self) -> None:
        """Wait for the averages, and make them the parameters' gradients."""
        self.task.wait()
        start, flags = 0, self._flat[-len(self._parameters) :].tolist()
        for parameter, is_used in zip(self._parameters, flags, strict=True):
            if is_used:
                parameter.grad = self._flat[start : start + parameter.size].reshape(parameter.shape)
            start += parameter.size


def average_gradients(parameters: Iterable[Tensor], group: Group) -> None:
    """Replace the gradient of each parameter with its mean over the ranks, now."""
    if group.nranks > 1:
        with no_grad():
            buckets = in_buckets(parameters, 2**25, 2**25)
            for exchange in [Exchange(bucket, group) for bucket in buckets]:
                exchange.finish()


class Averager:
    """Follows backward passes, and starts each bucket as soon as its gradients are final."""

    def __init__(self, buckets: Sequence[Sequence[Tensor]], group: Group) -> None:
        self.is_paused = False
        self._buckets, self._group = buckets, group
        self.pass_started()

    def pass_started(self) -> None:
        """Forget the previous pass, which may have been cut short."""
        trainable = [[p for p in bucket if not p.stop_gradient] for bucket in self._buckets]
        self._waiting = [{p._require_node() for p in bucket} for bucket in trainable]
        self._bucket_of = {node: nodes for nodes in self._waiting for node in nodes}
        self._exchanges: list[Exchange] = []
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
            self._exchanges.append(Exchange(self._buckets[at], self._group))
        # MPI moves data only while it is being called.
        all(exchange.task.is_completed() for exchange in self._exchanges)

    def pass_finished(self) -> None:
        """Start the other buckets, and wait for all."""
        if self._is_reached:
            rest = self._buckets[len(self._exchanges) :]
            for exchange in self._exchanges + [Exchange(each, self._group) for each in rest]:
                exchange.finish()
        self._exchanges = []
