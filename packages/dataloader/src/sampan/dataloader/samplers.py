"""Samplers. As in Paddle, shuffling draws from NumPy's global generator."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from sampan.core.ranks import launched_rank
from sampan.dataloader._checks import as_count
from sampan.dataloader._random_state import permutation

_Item = TypeVar("_Item", covariant=True)


def batched(items: Iterable[_Item], size: int, drop_last: bool) -> Iterator[list[_Item]]:
    """Yield lists of ``size`` items, and a shorter last one unless ``drop_last``."""
    remaining = iter(items)
    while len(batch := list(itertools.islice(remaining, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


def _listed(indices: Any) -> Iterator[int]:
    listed: list[int] = indices.tolist()
    return iter(listed)


def _batch_count(samples: int, size: int, drop_last: bool) -> int:
    return samples // size if drop_last else -(-samples // size)


class Sampler(Generic[_Item]):
    """An order of indices. A subclass defines ``__iter__``, and ``__len__`` if it is known."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[_Item]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")


class SequenceSampler(Sampler[int]):
    """Every index, in order."""

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Random indices, by default each one once. A ``generator`` supplies them itself."""

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterator[int] | None = None,
    ) -> None:
        super().__init__(data_source)
        self.replacement, self.generator = replacement, generator
        if num_samples is not None:
            num_samples = as_count("RandomSampler", "num_samples", num_samples)
            if not replacement and num_samples > len(data_source):
                raise ValueError(
                    f"RandomSampler: num_samples is {num_samples}, but without replacement it "
                    f"must be at most the dataset's length, {len(data_source)}."
                )
        self._num_samples = num_samples

    @property
    def num_samples(self) -> int:
        """How many indices an epoch has."""
        return self._num_samples or len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return itertools.islice(self.generator, len(self))
        if self.replacement:
            return _listed(np.random.randint(len(self.data_source), size=len(self)))
        return _listed(np.random.permutation(len(self.data_source))[: len(self)])

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in an order that `sampan.core.seed` decides."""

    def __init__(self, indices: Sequence[int]) -> None:
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        return (self.indices[position] for position in permutation(len(self)))

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """``num_samples`` indices, each drawn with a chance in proportion to its weight."""

    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        self.weights = np.asarray(weights, np.float64)
        self.num_samples = as_count("WeightedRandomSampler", "num_samples", num_samples)
        self.replacement = replacement
        if self.weights.ndim != 1 or not np.all(np.isfinite(self.weights) & (self.weights >= 0)):
            raise ValueError(
                f"WeightedRandomSampler: weights is {self.weights}, but must be a list of finite "
                "numbers that are not negative."
            )
        positive, needed = np.count_nonzero(self.weights), 1 if replacement else self.num_samples
        if positive < needed:
            raise ValueError(
                f"WeightedRandomSampler: {positive} weights are positive, but {needed} must be."
            )

    def __iter__(self) -> Iterator[int]:
        chances = self.weights / self.weights.sum()
        return _listed(np.random.choice(len(chances), len(self), self.replacement, chances))

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Lists of indices, from either a ``dataset`` or a ``sampler``."""

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        if (dataset is None) == (sampler is None):
            raise ValueError("BatchSampler: give either dataset or sampler.")
        if sampler is None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        elif shuffle:
            raise ValueError("BatchSampler: shuffle must be False, as the sampler sets the order.")
        self.sampler, self.shuffle, self.drop_last = sampler, shuffle, drop_last
        self.batch_size = as_count("BatchSampler", "batch_size", batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        return batched(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return _batch_count(len(self.sampler), self.batch_size, self.drop_last)


class DistributedBatchSampler(BatchSampler):
    """One process's share of the batches. Samples repeat if needed to make the shares equal.

    Args:
        dataset: Anything with a length.
        batch_size: The samples in one process's batch.
        num_replicas, rank: The number of processes and this one's, by default the job's.
        shuffle: Whether to shuffle. The epoch is the seed, so all processes agree on the order.
        drop_last: Whether to leave out a last batch that is short.

    >>> list(paddle.io.DistributedBatchSampler(range(8), 2, num_replicas=2, rank=1))
    [[2, 3], [6, 7]]
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        owner = "DistributedBatchSampler"
        num_replicas = launched_rank()[1] if num_replicas is None else num_replicas
        rank = launched_rank()[0] if rank is None else rank
        self.dataset, self.shuffle, self.drop_last = dataset, shuffle, drop_last
        self.batch_size = as_count(owner, "batch_size", batch_size)
        self.nranks = as_count(owner, "num_replicas", num_replicas)
        self.local_rank = as_count(owner, "rank", rank, 0)
        if rank >= num_replicas:
            raise ValueError(f"{owner}: rank is {rank}, but num_replicas is {num_replicas}.")
        self.epoch = 0
        self.num_samples = -(-len(dataset) // self.nranks)
        self.total_size = self.num_samples * self.nranks

    def set_epoch(self, epoch: int) -> None:
        """Choose the next shuffle. Left alone, the epoch rises by one with each pass."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        # Each round deals a batch to every process, and the last deals what is left.
        stride = self.batch_size * self.nranks
        for start in range(0, len(self) * stride, stride):
            yield order[start : start + stride].reshape(self.nranks, -1)[self.local_rank].tolist()

    def __len__(self) -> int:
        return _batch_count(self.num_samples, self.batch_size, self.drop_last)
