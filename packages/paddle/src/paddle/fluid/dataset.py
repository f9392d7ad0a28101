"""Datasets of slot files."""

from __future__ import annotations

from sampan.dataloader.slots import InMemoryDataset, QueueDataset

__all__ = ["DatasetFactory", "InMemoryDataset", "QueueDataset"]


class DatasetFactory:
    """Makes a dataset by the name of its class."""

    def create_dataset(self, datafeed_class: str = "QueueDataset") -> QueueDataset:
        """Return a "QueueDataset" or an "InMemoryDataset"."""
        kinds = {kind.__name__: kind for kind in (QueueDataset, InMemoryDataset)}
        if datafeed_class not in kinds:
            raise ValueError(f"create_dataset: {datafeed_class!r} is not one of {list(kinds)}.")
        return kinds[datafeed_class]()
