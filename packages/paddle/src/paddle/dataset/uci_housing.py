"""Boston's house prices (Harrison and Rubinfeld, 1978): 13 scaled features, and a price."""

from pathlib import Path

import numpy as np

from paddle.dataset import common
from sampan.dataloader.readers import Reader

__all__ = ["feature_names", "test", "train"]

URL = "http://paddlemodels.bj.bcebos.com/uci_housing/housing.data"
MD5 = "d4accdce7a25600298819f8e28e8d593"
feature_names = [
    "CRIM",
    "ZN",
    "INDUS",
    "CHAS",
    "NOX",
    "RM",
    "AGE",
    "DIS",
    "RAD",
    "TAX",
    "PTRATIO",
    "B",
    "LSTAT",
]


def _reader(part: int, path: str | None = None) -> Reader:
    numbers = Path(path or common.download(URL, "uci_housing", MD5)).read_bytes().split()
    x, y = np.split(np.array(numbers, float).reshape(-1, 14), [13], 1)
    rows = np.split(np.hstack([(x - x.mean(0)) / np.ptp(x, 0), y]), [int(len(x) * 0.8)])[part]
    return lambda: ((row[:-1], row[-1:]) for row in rows)


def train() -> Reader:
    """Return the reader of the first four fifths."""
    return _reader(0)


def test() -> Reader:
    """Return the reader of the last fifth."""
    return _reader(1)
