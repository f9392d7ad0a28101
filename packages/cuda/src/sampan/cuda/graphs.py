"""Replays plans as CUDA graphs.

A graph has its addresses built in. So inputs that move between runs, or that come from the host,
are copied to places of the graph's own, as are random keys. Results are lent from the graph's
memory, apart from those that the caller turns out to keep until the next run, which are copied out.

A plan is first watched, to see which inputs move. One real run then rehearses with the copies,
which compiles every kernel and shows whether any op needs the host. The run after that is captured.
"""

from __future__ import annotations

import contextlib
import enum
import os
import threading
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Op, Role
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.ops.copy import clone, overwrite
from sampan.core.random import next_key
from sampan.core.tensor import Tensor, from_array
from sampan.cuda.library import library
from sampan.cuda.workspace import own_workspaces
from sampan.kernels import _native

_Plan = Callable[[list[Tensor]], list[Tensor]]

# Runs before a rehearsal, and runs outside a graph after which a plan is left alone.
_WATCHED_RUNS, _MOST_TRIES = 2, 24
# A run that a graph cannot serve counts for this many that it can, so a rare one is forgiven.
_MISS, _MOST_MISSES = 3, 7
# A graph must save this many launches for each copy that it needs.
_OPS_PER_COPY = 4
_MOST_STAGED_BYTES = 256 << 20
# A graph's memory serves nothing else, so all of them together get at most this share of a GPU's.
_MEMORY_SHARE = 0.25


class _Watch(threading.local):
    has_host_work = False


_watch = _Watch()
_plans: weakref.WeakSet[CapturedPlan] = weakref.WeakSet()


def note_host_work() -> None:
    """Tell any rehearsal on this thread of something that a graph could not repeat."""
    _watch.has_host_work = True


def release_graphs() -> None:
    """Drop every graph. A plan that goes on running is captured again."""
    for plan in list(_plans):
        plan.graph = None


def reserved_by_graphs(device: int) -> int:
    """Return the bytes that graphs hold on a device."""
    graphs = (plan.graph for plan in list(_plans) if plan.device == device)
    return sum(graph.bytes for graph in graphs if graph)


def _is_plain(value: Any) -> bool:
    """Return whether an attribute is data, and so no subgraph or callback."""
    if isinstance(value, (tuple, list)):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, (int, float, complex, str, enum.Enum))


def _is_resident(x: Tensor, device: int) -> bool:
    return x._device == device and _native.is_lent(x)


def _draw_keys(count: int) -> Tensor:
    return from_array(np.stack([next_key.compute()._array() for _ in range(count)]), DType.INT64)


class _Recorder:
    """A mode that keeps random keys on the device, and notes the ops that a graph cannot hold."""

    def __init__(self, device: int, keys: Sequence[Tensor] | None) -> None:
        self._device, self._keys, self.op_count, self.key_count = device, keys, 0, 0

    def __call__(self, op: Op[Any], arguments: Sequence[Any]) -> Any:
        if op is next_key:
            self.key_count += 1
            if self._keys is not None:
                return self._keys[self.key_count - 1]._alias()
            was_noted, key = _watch.has_host_work, clone.compute(next_key.compute())
            _watch.has_host_work = was_noted
            return key
        self.op_count += Trait.VIEW not in op.traits
        attributes = [
            x
            for each, x in zip(op.parameters, arguments, strict=True)
            if each.role is Role.ATTRIBUTE
        ]
        edited = [x for x, each in op.tensors_in(arguments) if each.is_mutated]
        is_ordinary = type(op) is Op and Trait.STATEFUL not in op.traits and _is_plain(attributes)
        if not is_ordinary or not all(_is_resident(x, self._device) for x in edited):
            note_host_work()
        return op.compute(*arguments)


class _Staging:
    """The device's own copies of some of a plan's inputs."""

    def __init__(self, inputs: Sequence[Tensor], positions: Collection[int]) -> None:
        self.copies = {at: clone.compute(inputs[at]) for at in positions}
        self.key_count = 0

    def load(self, inputs: Sequence[Tensor]) -> None:
        for at, copy in self.copies.items():
            overwrite.compute(copy, inputs[at])

    def run(
        self, plan: _Plan, inputs: Sequence[Tensor], recorder: _Recorder, device: int
    ) -> list[Tensor]:
        """Run the plan on the copies. No result on the device shares its memory with anything."""
        _watch.has_host_work = False
        with using_mode(recorder):
            results = plan([self.copies.get(at, x) for at, x in enumerate(inputs)])
        for at, x in enumerate(results):
            if _is_resident(x, device) and not x._is_exclusive():
                results[at] = clone.compute(x)
        return results


class _Loan:
    """Lives for as long as any tensor is on a result's memory."""

    def __init__(self, result: Tensor) -> None:
        self.result = result


class _Graph:
    """A captured run."""

    def __init__(
        self, plan: _Plan, inputs: Sequence[Tensor], staging: _Staging, device: int
    ) -> None:
        self._device, self._staging, self._cuda = device, staging, (cuda := library(device).cuda)
        self._fixed = [at for at in range(len(inputs)) if at not in staging.copies]
        self._placements = [_native.placement([inputs[at]]) for at in self._fixed]
        self._all_placements = b"".join(self._placements)
        self._keys = clone.compute(
            _native.shared_zeros([max(staging.key_count, 1), 2], DType.INT64.code)
        )
        recorder = _Recorder(device, list(self._keys))
        self.stream, self._pool = cuda.get_current_stream().ptr, cuda.MemoryPool()
        self.misses = 0
        self._loans: dict[int, weakref.ref[_Loan]] = {}
        self._recording = stream = cuda.Stream(non_blocking=True)
        with stream, cuda.using_allocator(self._pool.malloc), own_workspaces():
            stream.begin_capture()
            try:
                self._results = staging.run(plan, inputs, recorder, device)
            finally:
                self._graph = stream.end_capture()
        if _watch.has_host_work:
            raise RuntimeError("The run differed from its rehearsal.")
        self.bytes = int(self._pool.total_bytes())

    def moved_inputs(self, inputs: Sequence[Tensor]) -> set[int]:
        """Return the positions of the inputs that are not where the graph reads them."""
        fixed = [inputs[at] for at in self._fixed]
        if _native.placement(fixed) == self._all_placements:
            return set()
        places = zip(self._fixed, fixed, self._placements, strict=True)
        return {at for at, x, place in places if _native.placement([x]) != place}

    def held_results(self) -> set[int]:
        """Return the positions of the last run's results that another run would spoil."""
        return {at for at, loan in self._loans.items() if loan() is not None}

    def replay(self, inputs: Sequence[Tensor], copied: Collection[int]) -> list[Tensor]:
        self._staging.load(inputs)
        if self._staging.key_count:
            overwrite.compute(self._keys, _draw_keys(self._staging.key_count))
        library(self._device)
        self._graph.launch()
        return [self._hand_out(at, x, at in copied) for at, x in enumerate(self._results)]

    def _hand_out(self, at: int, x: Tensor, is_copied: bool) -> Tensor:
        if not _is_resident(x, self._device):
            return x._alias()
        # A loss usually outlives its step.
        if is_copied or x.size <= 1:
            return clone(x)
        self._loans[at] = weakref.ref(loan := _Loan(x))
        lent: Tensor = _native.adopt(
            loan, x.data_ptr(), x._shape, None, x._dtype_code, self._device, True
        )
        return lent


class CapturedPlan:
    """Runs a plan, as a CUDA graph wherever that is sure to give the same."""

    def __init__(self, plan: _Plan, edited: Collection[int], device: int) -> None:
        self._plan, self._edited, self.device = plan, list(edited), device
        self._tries = 0 if os.environ.get("SAMPAN_CUDA_GRAPHS") != "0" else _MOST_TRIES
        self._lock, self._placements = threading.Lock(), list[bytes]()
        # The inputs and the results that have spoiled an earlier graph.
        self._moving, self._kept = set[int](), set[int]()
        self._staging: _Staging | None = None
        self.graph: _Graph | None = None
        _plans.add(self)

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        """Return the plan's outputs."""
        if (self._tries >= _MOST_TRIES and not self.graph) or not self._lock.acquire(False):
            return self._plan(inputs)
        try:
            results = self._replay(inputs) if self.graph else None
            return self._try(inputs) if results is None else results
        finally:
            self._lock.release()

    def _replay(self, inputs: list[Tensor]) -> list[Tensor] | None:
        if (graph := self.graph) is None:
            return None
        if library(self.device).cuda.get_current_stream().ptr != graph.stream:
            return self._plan(inputs)
        moved, held = graph.moved_inputs(inputs), graph.held_results()
        graph.misses = graph.misses + _MISS if moved or held else max(graph.misses - 1, 0)
        if graph.misses >= _MOST_MISSES:
            self._moving |= moved.difference(self._edited)
            self._kept |= held
            self.graph = None
            return None
        if moved or held:
            return self._plan(inputs)
        results = graph.replay(inputs, self._kept)
        _native.count_writes(inputs[at] for at in self._edited)
        return results

    def _to_stage(self, inputs: list[Tensor]) -> set[int] | None:
        """Return the inputs that a graph would need copies of, or None if it is no time for one."""
        previous, self._placements = self._placements, [_native.placement([x]) for x in inputs]
        if not _WATCHED_RUNS < self._tries <= _MOST_TRIES:
            return None
        zero = _native.shared_zeros([], DType.BOOL.code).data_ptr()
        # A kernel takes a number of the host's by value, so only those zeros may stay there.
        staged = self._moving | {
            at
            for at, x in enumerate(inputs)
            if self._placements[at] != previous[at]
            or not (_is_resident(x, self.device) or x.data_ptr() == zero)
        }
        size = sum(inputs[at].size * inputs[at].dtype.itemsize for at in staged)
        return staged if staged.isdisjoint(self._edited) and size <= _MOST_STAGED_BYTES else None

    def _try(self, inputs: list[Tensor]) -> list[Tensor]:
        """Run the plan, and take the next step toward a graph."""
        self._tries += 1
        staging, self._staging = self._staging, None
        if (staged := self._to_stage(inputs)) is None:
            return self._plan(inputs)
        if staging is None or not staged <= staging.copies.keys():
            return self._rehearse(inputs, _Staging(inputs, staged))
        # Nothing has run if this fails, as it does when memory is short.
        with contextlib.suppress(Exception):
            graph = _Graph(self._plan, inputs, staging, self.device)
            total = library(self.device).cuda.runtime.memGetInfo()[1]
            if graph.bytes + reserved_by_graphs(self.device) <= total * _MEMORY_SHARE:
                self.graph = graph
        graph = staging = None  # type: ignore[assignment]
        if (results := self._replay(inputs)) is not None:
            return results
        self._tries = _MOST_TRIES
        return self._plan(inputs)

    def _rehearse(self, inputs: list[Tensor], staging: _Staging) -> list[Tensor]:
        recorder = _Recorder(self.device, None)
        results = staging.run(self._plan, inputs, recorder, self.device)
        staging.key_count, copies = recorder.key_count, len(staging.copies) + len(self._kept)
        if _watch.has_host_work:
            self._tries = _MOST_TRIES
        elif recorder.op_count >= _OPS_PER_COPY * (copies + 1):
            self._staging = staging
        return results
