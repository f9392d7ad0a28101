"""Small photographs: 3072 pixels in [0, 1] with channels first, and a label."""

import itertools
from collections.abc import Iterator
from typing import Any

from sampan.dataloader.readers import Reader
from sampan.vision.datasets import Cifar10, Cifar100

__all__ = ["test10", "test100", "train10", "train100"]


def _reader(data: Cifar10, cycle: bool = False) -> Reader:
    def read() -> Iterator[Any]:
        for at in (itertools.cycle if cycle else iter)(range(len(data))):
            yield (
                data.images[at].transpose(2, 0, 1).ravel().astype("float32") / 255,
                int(data.labels[at]),
            )

    return read


def train10(cycle: bool = False) -> Reader:
    """Return the reader of CIFAR-10's training set, which with ``cycle`` never ends."""
    return _reader(Cifar10(mode="train"), cycle)


def test10(cycle: bool = False) -> Reader:
    """Return the reader of CIFAR-10's test set, which with ``cycle`` never ends."""
    return _reader(Cifar10(mode="test"), cycle)


def train100() -> Reader:
    """Return the reader of CIFAR-100's training set."""
    return _reader(Cifar100(mode="train"))


def test100() -> Reader:
    """Return the reader of CIFAR-100's test set."""
    return _reader(Cifar100(mode="test"))
