"""Film reviews (Maas et al., 2011): word ids, and 0 for praise or 1 for blame."""

import re
import string
from collections import Counter
from collections.abc import Iterator
from typing import Any

from paddle.dataset import common
from paddle.dataset._words import numbered
from sampan.dataloader.readers import Reader
from sampan.io.reading import open_tar

__all__ = ["build_dict", "test", "train", "word_dict"]

URL, MD5 = (
    "https://dataset.bj.bcebos.com/imdb%2FaclImdb_v1.tar.gz",
    "7c2ac02c03563afcf9b574c7e56c153a",
)


def _reviews(pattern: str | re.Pattern[str], path: str | None = None) -> Iterator[list[bytes]]:
    with open_tar(path or common.download(URL, "imdb", MD5)) as archive:
        for member in archive:
            if re.match(pattern, member.name) and (file := archive.extractfile(member)):
                yield file.read().translate(None, string.punctuation.encode()).lower().split()


def build_dict(pattern: str | re.Pattern[str], cutoff: int) -> dict[Any, int]:
    """Number the words that occur more than ``cutoff`` times in the files that match."""
    return numbered(Counter(word for words in _reviews(pattern) for word in words), cutoff)


def word_dict() -> dict[Any, int]:
    """Number the words that occur more than 150 times."""
    return build_dict(r"aclImdb/(train|test)/(pos|neg)/.*\.txt$", 150)


def _reader(part: str, ids: dict[Any, int], path: str | None = None) -> Reader:
    samples = [
        ([ids.get(word, ids["<unk>"]) for word in words], label)
        for label, mood in enumerate(["pos", "neg"])
        for words in _reviews(rf"aclImdb/{part}/{mood}/.*\.txt$", path)
    ]
    return samples.__iter__


def train(word_idx: dict[Any, int]) -> Reader:
    """Return the reader of the training set."""
    return _reader("train", word_idx)


def test(word_idx: dict[Any, int]) -> Reader:
    """Return the reader of the test set."""
    return _reader("test", word_idx)
