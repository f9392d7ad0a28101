"""Fetchers, which load and collate a batch in a worker or in the training process."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from sampan.core import Tensor
from sampan.dataloader._errors import add_context
from sampan.dataloader.collate import Allocate, Stacker, collate
from sampan.dataloader.datasets import TensorDataset
from sampan.dataloader.samplers import batched

Collate = Callable[[Any], Any]


class Sentinel(enum.Enum):
    """What a fetcher returns in place of a batch."""

    END = enum.auto()


class Fetcher(Protocol):
    """Makes one batch for each task."""

    dataset: Any

    def begin(self) -> None:
        """Start an epoch."""

    def fetch(self, task: Any, allocate: Allocate) -> Any:
        """Return the batch, or `Signal.END`. Large arrays are best built with ``allocate``."""


class MapFetcher:
    """A task is a list of indices. If not ``is_batched``, it has one, whose sample is the batch."""

    def __init__(self, dataset: Any, collate_fn: Collate | None, is_batched: bool) -> None:
        self.dataset, self._collate_fn, self._is_batched = dataset, collate_fn, is_batched

    def begin(self) -> None:
        """Do nothing, as tasks are independent."""

    def fetch(self, task: Sequence[Any], allocate: Allocate) -> Any:
        """Return the batch of the samples at the indices ``task``."""
        stacker = None
        if self._collate_fn is None:
            if len(task) == 0:
                raise ValueError("DataLoader: the batch sampler gave a batch with no indices.")
            if type(self.dataset) is TensorDataset and (arrays := _arrays(self.dataset)):
                return [array[list(task)] for array in arrays]
            stacker = Stacker(len(task), allocate)
        samples = self._samples(task, stacker)
        try:
            return (self._collate_fn or collate)(samples if self._is_batched else samples[0])
        except Exception as error:
            add_context(error, f"Raised while collating the samples {list(task)!s:.400}.")
            raise

    def _samples(self, indices: Sequence[Any], stacker: Stacker | None) -> list[Any]:
        dataset, index = self.dataset, None
        samples: list[Any] = []
        remaining = iter(indices)
        try:
            if stacker is not None:
                for position, index in enumerate(remaining):
                    samples.append(stacker.absorb(dataset[index], position))
                    if not stacker.batches:
                        break
            for index in remaining:
                samples.append(dataset[index])
        except Exception as error:
            add_context(error, f"Raised while loading the sample at index {index}.")
            raise
        return samples


def _arrays(dataset: TensorDataset) -> list[Any]:
    """Return the dataset's tensors as arrays, or nothing if it holds anything else."""
    arrays = [each._array() if isinstance(each, Tensor) else each for each in dataset.tensors]
    is_plain = all(type(each) is np.ndarray and each.dtype.kind in "biufc" for each in arrays)
    return arrays if is_plain else []


class IterableFetcher:
    """Reads on through an iterable. With no ``batch_size``, each of its items is a batch."""

    def __init__(
        self, dataset: Any, collate_fn: Collate | None, batch_size: int | None, drop_last: bool
    ) -> None:
        self.dataset, self._collate_fn = dataset, collate_fn or collate
        self._batch_size, self._drop_last = batch_size, drop_last
        self._groups: Iterator[Any] = iter(())

    def begin(self) -> None:
        """Start from the first sample."""
        self._groups = self._samples()
        if self._batch_size is not None:
            self._groups = batched(self._groups, self._batch_size, self._drop_last)

    def fetch(self, task: None, allocate: Allocate) -> Any:
        """Return the next batch."""
        group = next(self._groups, Sentinel.END)
        return group if group is Sentinel.END else self._collate_fn(group)

    def _samples(self) -> Iterator[Any]:
        count = 0
        try:
            for sample in self.dataset:
                yield sample
                count += 1
        except Exception as error:
            add_context(error, f"Raised while reading the stream's item at index {count}.")
            raise
