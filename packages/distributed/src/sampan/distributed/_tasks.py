"""Operations in flight, and the check that every rank means the same one."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampan.distributed._groups import Group, job
from sampan.distributed._job import Call

_LABEL_BYTES = 128


class Task:
    """An operation that may still be running. Its tensors must be left alone until `wait`."""

    def __init__(
        self,
        requests: Sequence[Any] = (),
        call: Call | None = None,
        finish: Callable[[], object] = lambda: None,
        after: Task | None = None,
    ) -> None:
        self._requests, self._call, self._after = list(requests), call, after
        self._finish: Callable[[], object] | None = finish
        if self._requests:
            job().unfinished.add(self)

    def is_completed(self) -> bool:
        """Make progress, and return whether the result is in place."""
        if self._after is not None and not self._after.is_completed():
            return False
        is_done = not self._requests or job().mpi.Request.Testall(self._requests)
        return is_done and self.wait()

    def wait(self) -> bool:
        """Return True, once the result is in place."""
        if self._after is not None:
            self._after.wait()
        if self._requests and self._call is not None:
            job().wait(self._requests, self._call)
            job().unfinished.discard(self)
            self._requests = []
        finish, self._finish = self._finish, None
        if finish is not None:
            finish()
        return True


def _compare_labels(group: Group, call: Call) -> Task:
    """Start gathering each rank's label. MPI would match unlike calls, and hang or miscount."""
    text = call.label.encode()
    labels = np.zeros(group.nranks, f"S{_LABEL_BYTES}")
    labels[group.rank] = b"%08x%s" % (zlib.crc32(text), text)

    def compare() -> None:
        for position in np.flatnonzero(labels != labels[0])[:1]:
            first, other = (labels[at][8:].decode(errors="replace") for at in (0, position))
            raise ValueError(
                f"The ranks disagree: rank {group.ranks[0]} calls {first}, but rank "
                f"{group.ranks[position]} calls {other}."
            )

    request = group._comm.Iallgather(job().mpi.IN_PLACE, labels.view(np.uint8))
    return Task([request], call, compare)


def agree(group: Group, label: str) -> Call:
    """Wait until every rank of ``group`` has called this, and raise if their labels differ."""
    call = group._begin_call(label)
    _compare_labels(group, call).wait()
    return call


def collective(
    group: Group,
    label: str,
    start: Callable[[Any], Any],
    finish: Callable[[], object],
    sync_op: bool,
) -> Task:
    """Run ``start`` on the group's communicator, and ``finish`` once its requests complete."""
    call = group._begin_call(label)
    comparison = _compare_labels(group, call)
    if sync_op:
        comparison.wait()
    started = start(group._comm)
    task = Task(started if isinstance(started, list) else [started], call, finish, comparison)
    if sync_op:
        task.wait()
    return task
