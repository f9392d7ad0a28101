"""Divides a reader among ranks."""

from collections.abc import Iterator
from typing import Any

from paddle import _lazy
from sampan.core.ranks import launched_rank
from sampan.dataloader.readers import Reader
from sampan.dataloader.samplers import batched

__all__ = ["distributed_batch_reader"]


def distributed_batch_reader(batch_reader: Reader) -> Reader:
    """Give this rank its batch of each round. A last round that is short is dropped."""
    rank, count = launched_rank()

    def read() -> Iterator[Any]:
        return (batches[rank] for batches in batched(batch_reader(), count, True))

    return read


__getattr__, __dir__ = _lazy.attach(__name__)
