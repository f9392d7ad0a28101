"""Map-style and iterable datasets, and ways to combine them."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from sampan.dataloader._checks import as_count
from sampan.dataloader._random_state import permutation

_Sample = TypeVar("_Sample", covariant=True)


class Dataset(Generic[_Sample]):
    """Samples by index. A subclass defines ``__getitem__`` and ``__len__``.

    >>> class Squares(paddle.io.Dataset):
    ...     def __len__(self):
    ...         return 3
    ...
    ...     def __getitem__(self, index):
    ...         return index**2
    >>> [batch.tolist() for batch in paddle.io.DataLoader(Squares(), batch_size=3)]
    [[0, 1, 4]]
    """

    def __getitem__(self, idx: int) -> _Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__.")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__.")


class IterableDataset(Dataset[_Sample]):
    """A stream of samples. A subclass defines ``__iter__``.

    Each worker reads a whole copy, so ``__iter__`` picks its share with `get_worker_info`.
    """

    def __iter__(self) -> Iterator[_Sample]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")

    def __getitem__(self, idx: int) -> _Sample:
        raise TypeError(f"{type(self).__name__} is an IterableDataset, so it cannot be indexed.")

    def __len__(self) -> int:
        # `list` and progress bars take a TypeError to mean that the length is unknown.
        raise TypeError(f"{type(self).__name__} is an IterableDataset, so it has no length.")

    def __bool__(self) -> bool:
        return True


def _indexable(owner: str, datasets: Iterable[Dataset[Any]]) -> list[Dataset[Any]]:
    listed = list(datasets)
    if not listed:
        raise ValueError(f"{owner}: datasets is empty.")
    for position, dataset in enumerate(listed):
        if isinstance(dataset, IterableDataset):
            raise TypeError(f"{owner}: dataset {position} is an IterableDataset, with no indices.")
    return listed


def _require_one_length(owner: str, name: str, parts: Sequence[Any]) -> None:
    lengths = [len(part) for part in parts]
    if len(set(lengths)) != 1:
        raise ValueError(f"{owner}: the {name} have lengths {lengths}, but must have one length.")


class TensorDataset(Dataset[tuple[Any, ...]]):
    """Sample ``i`` is the tuple of row ``i`` of each tensor or array."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        _require_one_length("TensorDataset", "tensors", tensors)
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class ComposeDataset(Dataset[tuple[Any, ...]]):
    """Datasets of one length side by side: a sample has the fields of them all."""

    def __init__(self, datasets: Iterable[Dataset[Any]]) -> None:
        self.datasets = _indexable("ComposeDataset", datasets)
        _require_one_length("ComposeDataset", "datasets", self.datasets)

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        return joined_fields([dataset[idx] for dataset in self.datasets], (list, tuple))

    def __len__(self) -> int:
        return len(self.datasets[0])


def joined_fields(samples: Iterable[Any], kinds: tuple[type, ...]) -> tuple[Any, ...]:
    """Return one sample with the fields of all. One that is not of ``kinds`` is a single field."""
    groups: list[Any] = [each if isinstance(each, kinds) else [each] for each in samples]
    return tuple(itertools.chain(*groups))


class ConcatDataset(Dataset[_Sample]):
    """Datasets end to end."""

    def __init__(self, datasets: Iterable[Dataset[_Sample]]) -> None:
        self.datasets: list[Dataset[_Sample]] = _indexable("ConcatDataset", datasets)
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> _Sample:
        count = len(self)
        if not -count <= idx < count:
            raise IndexError(f"ConcatDataset: index {idx} is out of range for {count} samples.")
        idx %= count
        part = bisect.bisect_right(self.cumulative_sizes, idx)
        return self.datasets[part][idx - self.cumulative_sizes[part - 1] if part else idx]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[_Sample]):
    """Streams, one after another."""

    def __init__(self, datasets: Iterable[IterableDataset[_Sample]]) -> None:
        self.datasets = list(datasets)
        for position, dataset in enumerate(self.datasets):
            if not isinstance(dataset, IterableDataset):
                raise TypeError(
                    f"ChainDataset: dataset {position} is a {type(dataset).__name__}, not an "
                    "IterableDataset. ConcatDataset joins datasets that have indices."
                )

    def __iter__(self) -> Iterator[_Sample]:
        return itertools.chain.from_iterable(self.datasets)


class Subset(Dataset[_Sample]):
    """The samples of ``dataset`` at ``indices``."""

    def __init__(self, dataset: Dataset[_Sample], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> _Sample:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Dataset[_Sample], lengths: Sequence[float], generator: None = None
) -> list[Subset[_Sample]]:
    """Deal the samples into subsets. ``lengths`` are counts, or fractions that sum to 1."""
    if generator is not None:
        raise ValueError("random_split: generator must be None. `seed` decides the split.")
    total = len(dataset)
    if math.isclose(sum(lengths), 1) and min(lengths) >= 0:
        floors = [math.floor(total * fraction) for fraction in lengths]
        counts = [count + (part < total - sum(floors)) for part, count in enumerate(floors)]
    else:
        counts = [as_count("random_split", "a length", count, 0) for count in lengths]
    if sum(counts) != total:
        raise ValueError(
            f"random_split: lengths is {list(lengths)}, but must sum to 1 or to the dataset's "
            f"length, {total}."
        )
    order = iter(permutation(total))
    return [Subset(dataset, list(itertools.islice(order, count))) for count in counts]
