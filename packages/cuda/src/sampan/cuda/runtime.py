"""Memory, streams and events. A ``device`` is a number, a name, a place or None."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from sampan.core.places import as_place
from sampan.cuda.faults import raise_faults
from sampan.cuda.graphs import release_graphs, reserved_by_graphs
from sampan.cuda.library import device_count, library
from sampan.cuda.workspace import release_workspaces
from sampan.kernels import _native

# For each device, the most bytes that were reserved. That falls only in `empty_cache`.
_most_reserved: dict[int, int] = {}


def device_number(device: Any) -> int:
    """Return the number of a GPU. The CPU stands for this process's own."""
    if isinstance(device, int):
        return device
    place = as_place(device)
    return (place if place.is_gpu_place() else as_place("gpu")).gpu_device_id()


def _cuda(device: Any = None) -> Any:
    return library(device_number(device)).cuda


def synchronize(device: Any = None) -> None:
    """Wait for the device's work, and raise any fault that it met."""
    _cuda(device).runtime.deviceSynchronize()
    raise_faults(device_number(device))


def empty_cache() -> None:
    """Give back to the driver the memory that no tensor uses, with that of CUDA graphs."""
    # Touching another GPU would start a context on it.
    used = [number for number in range(device_count()) if _native.device_usage(number)[1]]
    for number in used:
        max_memory_reserved(number)
    release_graphs()
    release_workspaces()
    for number in used:
        library(number).get_default_memory_pool().free_all_blocks()


def memory_allocated(device: Any = None) -> int:
    """Return the bytes that tensors hold."""
    library(number := device_number(device))
    return _native.device_usage(number)[0]


def max_memory_allocated(device: Any = None) -> int:
    """Return the most bytes that tensors have held."""
    library(number := device_number(device))
    return _native.device_usage(number)[1]


def reset_max_memory_allocated(device: Any = None) -> None:
    """Start `max_memory_allocated` afresh."""
    library(number := device_number(device))
    _native.reset_device_peak(number)


def memory_reserved(device: Any = None) -> int:
    """Return the bytes that CuPy's pool and CUDA graphs hold."""
    pool = library(number := device_number(device)).get_default_memory_pool()
    return int(pool.total_bytes()) + reserved_by_graphs(number)


def max_memory_reserved(device: Any = None) -> int:
    """Return the most that `memory_reserved` has been."""
    number = device_number(device)
    most = _most_reserved[number] = max(memory_reserved(number), _most_reserved.get(number, 0))
    return most


def reset_max_memory_reserved(device: Any = None) -> None:
    """Start `max_memory_reserved` afresh."""
    _most_reserved[device_number(device)] = memory_reserved(device)


def get_device_properties(device: Any = None) -> SimpleNamespace:
    """Return the device's name, compute capability, memory and number of multiprocessors."""
    found = _cuda(device).runtime.getDeviceProperties(device_number(device))
    return SimpleNamespace(
        name=found["name"].decode(),
        major=found["major"],
        minor=found["minor"],
        total_memory=found["totalGlobalMem"],
        multi_processor_count=found["multiProcessorCount"],
    )


def cuda_version() -> int | None:
    """Return the version of CUDA's runtime, such as 13000, or None if there is no GPU."""
    return int(_cuda().runtime.runtimeGetVersion()) if device_count() else None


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
        self._event = _cuda().Event(blocking, not enable_timing, interprocess)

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
        return float(_cuda().get_elapsed_time(self._event, end_event._event))


class Stream:
    """A queue of work, which may overlap that of others. ``priority`` is a hint."""

    def __init__(self, device: Any = None, priority: int = 2) -> None:
        self._stream = _cuda(device).Stream()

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
    stream._stream = _cuda(device).get_current_stream()
    return stream


@contextlib.contextmanager
def stream_guard(stream: Stream | None) -> Iterator[None]:
    """Send the block's ops to ``stream``."""
    with contextlib.nullcontext() if stream is None else stream._stream:
        yield
