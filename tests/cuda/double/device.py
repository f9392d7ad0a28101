"""The double's devices: memory, streams, events and graphs. Work is done as soon as it is given."""

import contextlib
import itertools
import os
import threading
import weakref
from types import SimpleNamespace

import numpy as np

COUNT = int(os.environ.get("SAMPAN_DOUBLE_GPUS", "1"))
MEMORY_BYTES = 1 << 33
# New memory holds NaN, and so does a margin on each side, which no kernel may change.
POISON, MARGIN = 0xFF, 256

reads, replays = [], []
_streams, _numbers = weakref.WeakValueDictionary(), itertools.count(16)


class Stream:
    done = True

    def __init__(self, *, null=False, non_blocking=False):
        self.ptr, self._is_blocking = 0 if null else next(_numbers), not non_blocking
        self.captured, self._previous = None, []
        _streams[self.ptr] = self

    def __enter__(self):
        self._previous.append(current.stream)
        current.stream = self
        return self

    def __exit__(self, *exception):
        current.stream = self._previous.pop()

    def wait_event(self, event):
        assert event.is_recorded

    def synchronize(self):
        wait("synchronize")

    def begin_capture(self):
        assert not self._is_blocking, "Other threads' work on the default stream would end it."
        self.captured = []

    def end_capture(self):
        graph, self.captured = Graph(self.captured), None
        return graph


DEFAULT_STREAM = Stream(null=True)


class Current(threading.local):
    number, stream, allocator = 0, DEFAULT_STREAM, None


current = Current()


def require_no_capture(what):
    if current.stream.captured is not None:
        raise RuntimeError(f"{what} is not permitted when the stream is capturing.")


def wait(what):
    require_no_capture(what)
    reads.append(what)


def enqueue(stream, work):
    assert stream == current.stream.ptr, "Work went to another stream than the current one."
    if current.stream.captured is None:
        work()
    else:
        current.stream.captured.append(work)


class Graph:
    def __init__(self, steps):
        self._steps = steps

    def launch(self):
        require_no_capture("Launching a graph")
        replays.append(len(self._steps))
        for step in self._steps:
            step()


class Event:
    done, is_recorded = True, False

    def __init__(self, block=False, disable_timing=False, interprocess=False):
        self.ptr = next(_numbers)

    def record(self, stream):
        self.is_recorded = isinstance(stream, Stream)

    synchronize = Stream.synchronize


def _check_margins(block, start, size):
    assert (block[:start] == POISON).all(), "A kernel wrote before its memory."
    assert (block[start + size :] == POISON).all(), "A kernel wrote past its memory."
    block[:] = POISON


class Memory:
    def __init__(self, size):
        self.block = np.full(size + 3 * MARGIN, POISON, "uint8")
        start = MARGIN + -self.block.ctypes.data % MARGIN
        self.ptr = self.block.ctypes.data + start
        weakref.finalize(self, _check_margins, self.block, start, size).atexit = False


class MemoryPool:
    """It never uses memory twice. A graph's pool keeps what is freed, as the real one does."""

    def __init__(self):
        self._held = []

    def malloc(self, size):
        self._held.append(Memory(size))
        return self._held[-1]

    def total_bytes(self):
        return sum(memory.block.size for memory in self._held)

    def free_all_blocks(self):
        pass


def alloc(size):
    if current.allocator:
        return current.allocator(size)
    require_no_capture("Taking from the shared pool")
    return Memory(size)


@contextlib.contextmanager
def using_allocator(allocator):
    previous, current.allocator = current.allocator, allocator
    try:
        yield
    finally:
        current.allocator = previous


def _set_device(number):
    assert 0 <= number < COUNT
    current.number = number


def _properties(number):
    sizes = {"totalGlobalMem": MEMORY_BYTES, "multiProcessorCount": 1}
    return {"name": b"Double", "major": 9, "minor": 0, **sizes}


runtime = SimpleNamespace(
    deviceSynchronize=lambda: wait("synchronize"),
    driverGetVersion=lambda: 13000,
    runtimeGetVersion=lambda: 13000,
    getDeviceCount=lambda: COUNT,
    getDeviceProperties=_properties,
    memGetInfo=lambda: (MEMORY_BYTES, MEMORY_BYTES),
    setDevice=_set_device,
    streamWaitEvent=lambda stream, event: None,
)
