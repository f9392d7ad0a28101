"""The DataLoader, and its position in an epoch."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan.core import DenseTensor, DType, Tensor, get_default_dtype
from sampan.core.backends.base import HOST
from sampan.core.tensor import allocate, placed
from sampan.dataloader._checks import as_count
from sampan.dataloader._fetchers import Collate, Fetcher, IterableFetcher, MapFetcher, Sentinel
from sampan.dataloader._random_state import get_states, set_states
from sampan.dataloader._worker import WorkerConfig
from sampan.dataloader.collate import Array, as_tensors, default_convert_fn, map_arrays
from sampan.dataloader.datasets import IterableDataset
from sampan.dataloader.feed import as_places, feeds
from sampan.dataloader.samplers import BatchSampler, batched
from sampan.kernels import _native

if TYPE_CHECKING:
    from sampan.dataloader._pool import WorkerPool


@dataclasses.dataclass
class _Position:
    """Enough to replay an epoch: how it began, and how many batches were taken."""

    random_at_start: dict[str, Any]
    sampler_epoch: int | None
    batches: int = 0
    is_finished: bool = False


class DataLoader:
    """Batches of a dataset's samples, as tensors in the samples' own nest of lists and dicts.

    Args:
        dataset: A `Dataset` or an `IterableDataset`.
        feed_list, places, return_list: In static mode, ``return_list=False`` gives lists with a
            feed of ``feed_list`` for each of ``places``.
        batch_sampler: Gives each batch's indices, in place of the next three arguments.
        batch_size: The samples in a batch. With None, each sample is a batch.
        shuffle: Whether each epoch has a new random order.
        drop_last: Whether to leave out a last batch that is short.
        collate_fn: Makes a batch from a list of samples. By default each field is stacked.
        num_workers: The processes that prepare batches. With 0, this one does.
        use_buffer_reader, reader_buffer_size: Hints that change nothing.
        prefetch_factor: The batches that each worker prepares ahead.
        use_shared_memory: Whether workers hand over arrays in shared memory, or else as copies.
        timeout: The seconds to wait for a worker before raising an error. 0 sets no limit.
        worker_init_fn: Each worker calls it first, with its number.
        persistent_workers: Whether the workers outlast an epoch.
        multiprocessing_context: How workers start, such as "spawn".

    >>> dataset = paddle.io.TensorDataset([paddle.arange(5)])
    >>> [x.tolist() for (x,) in paddle.io.DataLoader(dataset, batch_size=2)]
    [[0, 1], [2, 3], [4]]
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: Sequence[Any] | None = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Collate | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        persistent_workers: bool = False,
        *,
        multiprocessing_context: Any = None,
    ) -> None:
        self.dataset, self.collate_fn, self.worker_init_fn = dataset, collate_fn, worker_init_fn
        self.feed_list, self.places, self.return_list = feed_list, as_places(places), return_list
        self.num_workers = as_count("DataLoader", "num_workers", num_workers, 0)
        self.prefetch_factor = as_count("DataLoader", "prefetch_factor", prefetch_factor)
        self.use_buffer_reader, self.reader_buffer_size = use_buffer_reader, reader_buffer_size
        self.use_shared_memory, self.persistent_workers = use_shared_memory, persistent_workers
        self.multiprocessing_context = multiprocessing_context
        if not timeout >= 0:
            raise ValueError(f"DataLoader: timeout is {timeout}, but must be at least 0.")
        self.timeout = timeout
        if not return_list and not feed_list and _native.get_mode() is not None:
            raise ValueError("DataLoader: return_list=False needs a feed_list in static mode.")

        self._is_stream = isinstance(dataset, IterableDataset)
        if self._is_stream and (shuffle or batch_sampler is not None):
            raise ValueError("DataLoader: an IterableDataset takes no shuffle or batch_sampler.")
        if not self._is_stream and not hasattr(dataset, "__getitem__"):
            raise TypeError(f"DataLoader: a {type(dataset).__name__} is not a dataset.")
        if batch_sampler is not None and (batch_size not in (1, None) or shuffle or drop_last):
            raise ValueError(
                "DataLoader: batch_sampler is not combined with batch_size, shuffle or drop_last."
            )
        self.auto_collate_batch = batch_sampler is not None or batch_size is not None
        if batch_size is not None:
            batch_size = as_count("DataLoader", "batch_size", batch_size)
        self.batch_size = batch_size if batch_sampler is None else None
        self.drop_last = drop_last
        if batch_sampler is None and not self._is_stream:
            batch_sampler = BatchSampler(dataset, None, shuffle, batch_size or 1, drop_last)
        self.batch_sampler = batch_sampler

        self._idle_pool: WorkerPool | None = None
        self._position: _Position | None = None
        self._restored: dict[str, Any] | None = None

    def __len__(self) -> int:
        if self._is_stream:
            raise _NoLength("DataLoader: the length of an IterableDataset is not known.")
        return len(self.batch_sampler)

    def __bool__(self) -> bool:
        return self._is_stream or not hasattr(self.batch_sampler, "__len__") or len(self) > 0

    def __iter__(self) -> DataLoaderIterator:
        return DataLoaderIterator(self)

    def __call__(self) -> DataLoaderIterator:
        """Start an epoch, as ``iter`` does."""
        return DataLoaderIterator(self)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle_pool": None}

    def state_dict(self) -> dict[str, Any]:
        """Return the position in the latest epoch, and the global random states, as plain data."""
        if self._restored is not None:
            return dict(self._restored)
        position = self._position
        if position is None or position.is_finished:
            position = self._new_position()
        return {**vars(position), "random_now": get_states(), "layout": self._layout()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next epoch carry on from `state_dict`, with the global random states of then."""
        fields = {field.name for field in dataclasses.fields(_Position)} | {"random_now", "layout"}
        if missing := sorted(fields - set(state_dict)):
            raise ValueError(f"set_state_dict: the state is not a loader's, as it lacks {missing}.")
        if state_dict["layout"] != self._layout():
            raise ValueError(
                f"set_state_dict: the state is of a loader with {state_dict['layout']}, but this "
                f"one has {self._layout()}."
            )
        self._restored = dict(state_dict)

    def _layout(self) -> dict[str, int | None]:
        """Return the settings that give a count of batches its meaning."""
        if self._is_stream:
            return {"batch_size": self.batch_size, "num_workers": self.num_workers}
        count = len(self) if hasattr(self.batch_sampler, "__len__") else None
        return {"batch_size": self.batch_size, "batches": count}

    def _new_position(self) -> _Position:
        return _Position(get_states(), getattr(self.batch_sampler, "epoch", None))

    def _fetcher(self) -> Fetcher:
        collate_fn = self.collate_fn or (None if self.auto_collate_batch else default_convert_fn)
        if self._is_stream:
            return IterableFetcher(self.dataset, collate_fn, self.batch_size, self.drop_last)
        return MapFetcher(self.dataset, collate_fn, self.auto_collate_batch)

    def _batches(self) -> Generator[Any, None, None]:
        """Yield one epoch, or the rest of a restored one."""
        restored, self._restored = self._restored, None
        if restored is not None:
            set_states(restored["random_at_start"])
            if restored["sampler_epoch"] is not None:
                self.batch_sampler.epoch = restored["sampler_epoch"]
        position = self._position = self._new_position()
        done = position.batches = restored["batches"] if restored else 0
        seed = np.random.randint(2**32, size=2).tolist() if self.num_workers else []

        # Indices can be skipped without loading their samples, but a stream must be read again.
        tasks = itertools.repeat(None) if self._is_stream else iter(self.batch_sampler)
        if not self._is_stream:
            _skip(tasks, done)
            seed.append(done)
        batches = (
            self._from_workers(tasks, seed) if self.num_workers else self._from_this_process(tasks)
        )
        with contextlib.closing(batches):
            if self._is_stream:
                _skip(batches, done)
            if restored is not None:
                set_states(restored["random_now"])
            for batch in batches:
                position.batches += 1
                yield batch
        position.is_finished = True

    def _from_this_process(self, tasks: Iterator[Any]) -> Generator[Any, None, None]:
        fetcher = self._fetcher()
        fetcher.begin()
        is_owned = self.auto_collate_batch and self.collate_fn is None
        for task in tasks:
            if (batch := fetcher.fetch(task, _allocate)) is Sentinel.END:
                return
            yield as_tensors(batch, is_owned)

    def _from_workers(self, tasks: Iterator[Any], seed: list[int]) -> Generator[Any, None, None]:
        from sampan.dataloader._pool import WorkerPool

        pool, self._idle_pool = self._idle_pool, None
        if pool is None or not pool.is_usable:
            config = WorkerConfig(
                self._fetcher(),
                self.num_workers,
                self.worker_init_fn,
                self.use_shared_memory,
                get_default_dtype(),
            )
            pool = WorkerPool(config, self.multiprocessing_context, self.timeout)
        try:
            for batch in pool.run(tasks, self.prefetch_factor, seed):
                yield as_tensors(batch, True)
        finally:
            if self.persistent_workers and self._idle_pool is None:
                self._idle_pool = pool
            else:
                pool.close()


class _NoLength(TypeError, ValueError):
    """Python's ``list`` expects a TypeError, and code written for Paddle a ValueError."""


def _allocate(size: int) -> Array:
    return allocate([size], DType.UINT8)._array()


def _skip(items: Iterator[Any], count: int) -> None:
    next(itertools.islice(items, count, count), None)


class DataLoaderIterator:
    """One pass over a loader. Its workers end with it, or as soon as it is dropped."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader = loader
        self._batches: Iterator[Any] = loader._batches()
        if _native.get_mode() is not None:
            self._batches = _for_executor(loader, self._batches)

    def __iter__(self) -> DataLoaderIterator:
        return self

    def __next__(self) -> Any:
        # A dataset computes its samples at once, also in static mode.
        mode, device = _native.set_mode(None), _native.swap_thread_device((HOST, False))
        try:
            batch, place = next(self._batches), self._loader.places[0]
            if place.is_cpu_place():
                return batch
            # Samples are made on the host. Copies to a GPU go through pinned memory, and overlap
            # the steps that the GPU has not finished.
            return map_arrays(lambda x: placed(x, place) if isinstance(x, Tensor) else x, batch)
        finally:
            _native.swap_thread_device(device)
            _native.set_mode(mode)

    next = __next__

    def __len__(self) -> int:
        return len(self._loader)


def _for_executor(loader: DataLoader, batches: Iterator[Any]) -> Iterator[Any]:
    dense, places = (map_arrays(DenseTensor, batch) for batch in batches), len(loader.places)
    if not loader.return_list:
        return feeds(dense, loader.feed_list or (), places, loader.drop_last)
    return dense if places == 1 else batched(dense, places, loader.drop_last)
