"""Times every op, for a table and for Chrome's trace viewer.

While it records, programs run op by op, so that each one is seen.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import json
import os
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from paddle import _lazy
from paddle._refusals import refuse
from sampan.core import Tensor
from sampan.core.arguments import require_choice
from sampan.core.dispatch import modes
from sampan.core.dispatch.op import Op
from sampan.kernels import _native

__all__ = [
    "Profiler",
    "ProfilerState",
    "ProfilerTarget",
    "RecordEvent",
    "SortedKeys",
    "SummaryView",
    "export_chrome_tracing",
    "load_profiler_result",
    "make_scheduler",
]

ProfilerState = enum.IntEnum("ProfilerState", "CLOSED READY RECORD RECORD_AND_RETURN", start=0)
ProfilerTarget = enum.IntEnum("ProfilerTarget", "CPU GPU", start=0)
SortedKeys = enum.IntEnum("SortedKeys", "CPUTotal CPUAvg CPUMax CPUMin", start=0)
SummaryView = enum.IntEnum("SummaryView", {"OverView": 1, "OperatorView": 5, "UDFView": 8})

_PER_MICROSECOND = {"s": 1e-6, "ms": 1e-3, "us": 1.0, "ns": 1e3}
_MEASURES: list[Callable[[list[float]], float]] = [sum, statistics.fmean, max, min]
_recording: list[Profiler] = []


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerState]:
    """Return the state for each step, in cycles. A ``repeat`` of 0 goes on forever."""
    if min(closed, ready, record - 1, repeat, skip_first) < 0:
        raise ValueError("make_scheduler: record must be positive, and no count negative.")

    def state(step: int) -> ProfilerState:
        cycle, at = divmod(step - skip_first, closed + ready + record)
        stage = sum(at >= edge for edge in (closed, closed + ready, closed + ready + record - 1))
        return ProfilerState(0 if cycle < 0 or 0 < repeat <= cycle else stage)

    return state


def _note(kind: str, name: str, start: float, **details: Any) -> None:
    span = {"ts": start * 1e6, "dur": (time.perf_counter() - start) * 1e6}
    where = {"pid": os.getpid(), "tid": threading.get_native_id()}
    for profiler in _recording:
        profiler._events.append(
            {"name": name, "cat": kind, "ph": "X", "args": details, **span, **where}
        )


class RecordEvent(contextlib.ContextDecorator):
    """Names a stretch of code, as a context, a decorator, or between `begin` and `end`."""

    def __init__(self, name: str) -> None:
        self.name, self._starts = name, list[float]()

    def begin(self) -> None:
        """Start the stretch."""
        self._starts.append(time.perf_counter())

    def end(self, *_: object) -> None:
        """End the stretch."""
        _note("user", self.name, self._starts.pop())

    __enter__, __exit__ = begin, end


class _Timing(modes.GlobalMode):
    def __init__(self, profiler: Profiler) -> None:
        self._profiler = profiler

    def __call__(self, op: Op[Any], arguments: Sequence[Any], /) -> Any:
        start, details = time.perf_counter(), dict[str, Any]()
        result = super().__call__(op, arguments)
        if self._profiler.record_shapes:
            details["shapes"] = [x.shape for x in arguments if isinstance(x, Tensor)]
        if self._profiler.profile_memory:
            details["bytes in use"] = _native.memory_stats()[0]
        _note("op", op.name, start, **details)
        return result


class Profiler:
    """Records the steps that ``scheduler`` picks: a function, a range of steps, or else all.

    ``on_trace_ready`` gets the profiler after each run of recorded steps. ``targets`` is a hint.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Callable[[int], ProfilerState] | Sequence[int] | None = None,
        on_trace_ready: Callable[[Profiler], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: Sequence[str] = (),
        with_flops: bool = False,
    ) -> None:
        if emit_nvtx or custom_device_types or with_flops:
            refuse("Profiler", "emit_nvtx, custom_device_types or with_flops")
        if isinstance(scheduler, Sequence):
            scheduler = make_scheduler(
                closed=scheduler[0], ready=0, record=scheduler[1] - scheduler[0], repeat=1
            )
        self.scheduler = scheduler or (lambda _: ProfilerState.RECORD)
        self.on_trace_ready, self.timer_only = on_trace_ready, timer_only
        self.record_shapes, self.profile_memory = record_shapes, profile_memory
        self.step_num, self._events = 0, list[dict[str, Any]]()
        self._steps: list[tuple[float, int | None]] = []

    def start(self) -> None:
        """Begin the first step."""
        self._start = time.perf_counter()
        if self.scheduler(self.step_num) < ProfilerState.RECORD or self.timer_only:
            self.stop()
        elif self not in _recording:
            if _recording:
                raise RuntimeError("Profiler: another one is recording.")
            self._events = []
            _recording.append(self)
            modes.set_global_mode("profiler", _Timing(self))

    def stop(self, *_: object) -> None:
        """End the recording."""
        if self in _recording:
            _recording.remove(self)
            modes.set_global_mode("profiler", None)
            if self.on_trace_ready is not None:
                self.on_trace_ready(self)

    def __enter__(self) -> Profiler:
        self.start()
        return self

    __exit__ = stop

    def step(self, num_samples: int | None = None) -> None:
        """End a step, and begin the next."""
        _note("step", f"ProfileStep#{self.step_num}", self._start)
        self._steps.append((time.perf_counter() - self._start, num_samples))
        if self.scheduler(self.step_num) == ProfilerState.RECORD_AND_RETURN:
            self.stop()
        self.step_num += 1
        self.start()

    def step_info(self, unit: str | None = None) -> str:
        """Return the mean time and the throughput of the steps since this was last called."""
        steps, self._steps = self._steps, []
        if not steps:
            return ""
        seconds, count = sum(each for each, _ in steps), sum(n or 1 for _, n in steps)
        label = "steps" if steps[0][1] is None else unit or "samples"
        return f" batch_cost: {seconds / len(steps):.5f} s ips: {count / seconds:.3f} {label}/s"

    def export(self, path: str | os.PathLike[str] = "", format: str = "json") -> None:
        """Write the events as a Chrome trace."""
        require_choice("export", "format", format, ["json"])
        Path(path).write_text(json.dumps({"traceEvents": self._events}), encoding="utf-8")

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: SummaryView | Sequence[SummaryView] | None = None,
    ) -> None:
        """Print a row for each op and event. ``op_detail`` parts them by any recorded shapes."""
        require_choice("summary", "time_unit", time_unit, list(_PER_MICROSECOND))
        kinds = dict(zip(["step", "op", "user"], SummaryView, strict=True))
        shown = [views] if isinstance(views, SummaryView) else views or list(SummaryView)
        rows = collections.defaultdict(list)
        for event in self._events:
            shapes = event["args"].get("shapes", "") if op_detail else ""
            thread = f"thread {event['tid']}: " if thread_sep else ""
            if kinds[event["cat"]] in shown:
                label = f"{thread}{event['name'].partition('#')[0]} {shapes}"
                rows[label].append(event["dur"] * _PER_MICROSECOND[time_unit])
        width = max(map(len, ["Name", *rows]))
        print(
            f"{'Name':{width}}   Calls",
            *(f"{f'{h} ({time_unit})':>12}" for h in ("Total", "Mean", "Most", "Least")),
        )
        for name, times in sorted(rows.items(), key=lambda row: -_MEASURES[sorted_by](row[1])):
            print(f"{name:{width}} {len(times):7}", *(f"{f(times):12.3f}" for f in _MEASURES))


def export_chrome_tracing(
    dir_name: str, worker_name: str | None = None
) -> Callable[[Profiler], None]:
    """Return an ``on_trace_ready`` that writes each trace into a folder."""

    def write(profiler: Profiler) -> None:
        os.makedirs(dir_name, exist_ok=True)
        stem = f"{worker_name or f'pid_{os.getpid()}'}_time_{time.time_ns()}"
        profiler.export(Path(dir_name, f"{stem}.paddle_trace.json"))

    return write


def load_profiler_result(filename: str | os.PathLike[str]) -> Profiler:
    """Return a profiler that holds the events of a trace that `Profiler.export` wrote."""
    profiler = Profiler()
    profiler._events = json.loads(Path(filename).read_bytes())["traceEvents"]
    return profiler


__getattr__, __dir__ = _lazy.attach(__name__)
