"""Handwritten digits: 784 pixels in [-1, 1], and a label."""

from sampan.dataloader.readers import Reader
from sampan.vision.datasets import MNIST

__all__ = ["test", "train"]


def _reader(mode: str) -> Reader:
    data = MNIST(mode=mode)
    return lambda: (
        (x.ravel().astype("float32") / 255 * 2 - 1, int(y[0]))
        for x, y in zip(data.images, data.labels, strict=True)
    )


def train() -> Reader:
    """Return the reader of the training set."""
    return _reader("train")


def test() -> Reader:
    """Return the reader of the test set."""
    return _reader("test")
