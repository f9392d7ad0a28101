"""Paddle 1's readers. A reader is a function that returns an iterator of samples."""

from __future__ import annotations

import collections
import functools
import itertools
import queue
import random
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from sampan.dataloader._checks import as_count
from sampan.dataloader._worker import get_worker_info
from sampan.dataloader.datasets import IterableDataset
from sampan.dataloader.loader import DataLoader
from sampan.dataloader.samplers import batched
from sampan.kernels import _native

__all__ = [
    "ComposeNotAligned",
    "batch",
    "buffered",
    "cache",
    "chain",
    "compose",
    "firstn",
    "map_readers",
    "multiprocess_reader",
    "shuffle",
    "xmap_readers",
]

Reader = Callable[[], Iterable[Any]]
_END = object()


class ComposeNotAligned(ValueError):
    """Readers that are composed have different lengths."""


def batch(reader: Reader, batch_size: float, drop_last: bool = False) -> Reader:
    """Group the samples into lists."""
    is_whole = isinstance(batch_size, float) and batch_size.is_integer()  # As `64 / 2` gives.
    size = as_count("batch", "batch_size", int(batch_size) if is_whole else batch_size)
    return lambda: batched(reader(), size, drop_last)


def cache(reader: Reader) -> Reader:
    """Read all the samples now, and give them from memory."""
    return functools.partial(iter, list(reader()))


def chain(*readers: Reader) -> Reader:
    """Give each reader's samples in turn."""
    return lambda: (sample for reader in readers for sample in reader())


def firstn(reader: Reader, n: int) -> Reader:
    """Stop after ``n`` samples."""
    return lambda: itertools.islice(reader(), n)


def map_readers(func: Callable[..., Any], *readers: Reader) -> Reader:
    """Give ``func`` of a sample from each reader."""
    return lambda: map(func, *(reader() for reader in readers))


def shuffle(reader: Reader, buf_size: int) -> Reader:
    """Shuffle each run of ``buf_size`` samples, with Python's global generator."""

    def read() -> Iterator[Any]:
        for samples in batched(reader(), max(buf_size, 1), False):
            random.shuffle(samples)
            yield from samples

    return read


def compose(*readers: Reader, check_alignment: bool = True) -> Reader:
    """Join a sample from each reader into one flat tuple."""

    def read() -> Iterator[Any]:
        for parts in itertools.zip_longest(*(reader() for reader in readers), fillvalue=_END):
            if ended := [at for at, part in enumerate(parts) if part is _END]:
                if check_alignment:
                    raise ComposeNotAligned(f"compose: the readers {ended} end before the others.")
                return
            yield sum((part if isinstance(part, tuple) else (part,) for part in parts), ())

    return read


def _compute_at_once() -> None:
    """Keep a reader's thread out of static mode, in which new threads may start."""
    _native.set_mode(None)


def _fill(reader: Reader, ahead: queue.Queue[Any], is_stopped: threading.Event) -> None:
    _compute_at_once()
    try:
        for sample in reader():
            ahead.put((sample, None))
            if is_stopped.is_set():
                return
        ahead.put((_END, None))
    except BaseException as error:
        ahead.put((None, error))


def buffered(reader: Reader, size: int) -> Reader:
    """Read up to ``size`` samples ahead, in a thread that ends when the iterator is dropped."""

    def read() -> Iterator[Any]:
        # Once emptied, it has room for the last two items that the thread can put.
        ahead: queue.Queue[Any] = queue.Queue(max(size, 2))
        is_stopped = threading.Event()
        threading.Thread(target=_fill, args=(reader, ahead, is_stopped), daemon=True).start()
        try:
            while (item := ahead.get())[0] is not _END:
                if item[1] is not None:
                    raise item[1]
                yield item[0]
        finally:
            is_stopped.set()
            while not ahead.empty():
                ahead.get()

    return read


def xmap_readers(
    mapper: Callable[[Any], Any],
    reader: Reader,
    process_num: int,
    buffer_size: int,
    order: bool = False,
) -> Reader:
    """Map the samples in ``process_num`` threads. They stay in order, whatever ``order`` allows."""

    def read() -> Iterator[Any]:
        pool = ThreadPoolExecutor(process_num, initializer=_compute_at_once)
        pending = collections.deque[Future[Any]]()
        try:
            for sample in reader():
                pending.append(pool.submit(mapper, sample))
                if len(pending) > max(buffer_size, process_num):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    return read


class _Opaque:
    """Carries a sample through a loader as it is."""

    def __init__(self, sample: Any) -> None:
        self.sample = sample


class _OnePerWorker(IterableDataset[Any]):
    def __init__(self, readers: Sequence[Reader]) -> None:
        self._readers = readers

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        return iter(self._readers[worker.id if worker else 0]())


def in_processes(readers: Sequence[Reader], ahead: int, timeout: float = 0) -> Iterator[Any]:
    """Yield in turn the samples of readers that each run in a worker process."""
    settings: dict[str, Any] = {"batch_size": None, "collate_fn": _Opaque, "timeout": timeout}
    loader = DataLoader(
        _OnePerWorker(readers), num_workers=len(readers), prefetch_factor=ahead, **settings
    )
    return (each.sample for each in loader._batches())


def multiprocess_reader(
    readers: Sequence[Reader], use_pipe: bool = True, queue_size: int = 1000
) -> Reader:
    """Run each reader in a process, and take their samples in turn. ``use_pipe`` is a hint."""
    if not readers:
        raise ValueError("multiprocess_reader: readers is empty.")
    return lambda: in_processes(readers, min(queue_size or 64, 64))
