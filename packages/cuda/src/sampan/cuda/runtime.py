"""Memory, streams and events. A ``device`` is a number, a name, a place or None."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from sampan.core.places import as_place
from sampan.cuda.arrays import raise_faults
from sampan.cuda.library import device_count, library

# For each device, the most bytes that have been allocated, and reserved.
_peaks: dict[int, list[int]] = {}


def _number(device: Any) -> int:
    number = device if isinstance(device, int) else max(as_place(device).gpu_device_id(), 0)
    library(number)
    return number


def synchronize(device: Any = None) -> None:
    """Wait for the device's work, and raise any fault that it met."""
    library().cuda.Device(number := _number(device)).synchronize()
    raise_faults(number)


def empty_cache() -> None:
    """Give back to the driver the memory that no tensor uses."""
    for number in range(device_count()):
        with library().cuda.Device(number):
            library().get_default_memory_pool().free_all_blocks()


def note_usage(device: Any) -> tuple[list[int], list[int]]:
    """Return the bytes that are allocated and reserved, and the peaks, which this updates."""
    with library().cuda.Device(number := _number(device)):
        pool = library().get_default_memory_pool()
        now = [pool.used_bytes(), pool.total_bytes()]
    peaks = _peaks[number] = list(map(max, now, _peaks.get(number, now)))
    return now, peaks


def memory_allocated(device: Any = None) -> int:
    """Return the bytes in use."""
    return note_usage(device)[0][0]


def memory_reserved(device: Any = None) -> int:
    """Return the bytes that CuPy's pool holds."""
    return note_usage(device)[0][1]


def max_memory_allocated(device: Any = None) -> int:
    """Return the most bytes that were in use after any op."""
    return note_usage(device)[1][0]


def max_memory_reserved(device: Any = None) -> int:
    """Return the most bytes that the pool has held."""
    return note_usage(device)[1][1]


def reset_max_memory_allocated(device: Any = None) -> None:
    """Start `max_memory_allocated` afresh."""
    note_usage(device)[1][0] = 0


def reset_max_memory_reserved(device: Any = None) -> None:
    """Start `max_memory_reserved` afresh."""
    note_usage(device)[1][1] = 0


def get_device_properties(device: Any = None) -> SimpleNamespace:
    """Return the device's name, compute capability, memory and number of multiprocessors."""
    found = library().cuda.runtime.getDeviceProperties(_number(device))
    return SimpleNamespace(
        name=found["name"].decode(),
        major=found["major"],
        minor=found["minor"],
        total_memory=found["totalGlobalMem"],
        multi_processor_count=found["multiProcessorCount"],
    )


def get_device_name(device: Any = None) -> str:
    """Return the device's name."""
    return str(get_device_properties(device).name)


def get_device_capability(device: Any = None) -> tuple[int, int]:
    """Return the major and the minor compute capability."""
    found = get_device_properties(device)
    return found.major, found.minor


class Event:
    """A point in a stream's work."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        self._event = library().cuda.Event(blocking, not enable_timing, interprocess)

    def record(self, stream: Stream | None = None) -> None:
        """Mark the end of the work so far in ``stream``, by default the current one."""
        self._event.record((stream or current_stream())._stream)

    def query(self) -> bool:
        """Return whether the marked work is done."""
        return bool(self._event.done)

    def synchronize(self) -> None:
        """Wait for the marked work."""
        self._event.synchronize()

    def elapsed_time(self, end_event: Event) -> float:
        """Return the milliseconds until a later event. Both need ``enable_timing``."""
        end_event.synchronize()
        return float(library().cuda.get_elapsed_time(self._event, end_event._event))


class Stream:
    """A queue of work, which may overlap that of others. ``priority`` is a hint."""

    def __init__(self, device: Any = None, priority: int = 2) -> None:
        with library().cuda.Device(_number(device)):
            self._stream = library().cuda.Stream()

    @property
    def cuda_stream(self) -> int:
        """The driver's handle."""
        return int(self._stream.ptr)

    def query(self) -> bool:
        """Return whether all the work is done."""
        return bool(self._stream.done)

    def synchronize(self) -> None:
        """Wait for the work."""
        self._stream.synchronize()

    def record_event(self, event: Event | None = None) -> Event:
        """Mark the end of the work so far."""
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Hold later work back until ``event``."""
        self._stream.wait_event(event._event)

    def wait_stream(self, stream: Stream) -> None:
        """Hold later work back until that of ``stream`` so far is done."""
        self.wait_event(stream.record_event())


def current_stream(device: Any = None) -> Stream:
    """Return the stream that this thread's ops join."""
    stream = Stream.__new__(Stream)
    stream._stream = library().cuda.get_current_stream(_number(device))
    return stream


@contextlib.contextmanager
def stream_guard(stream: Stream | None) -> Iterator[None]:
    """Send the block's ops to ``stream``."""
    with contextlib.nullcontext() if stream is None else stream._stream:
        yield
