"""Mikolov's edition of the Penn Treebank, as n-grams or as sentences of word ids."""

import enum
from collections import Counter
from collections.abc import Iterator
from typing import Any

from paddle.dataset import common
from paddle.dataset._words import numbered
from sampan.dataloader.readers import Reader
from sampan.io.reading import open_tar

__all__ = ["DataType", "build_dict", "test", "train"]

URL = "https://dataset.bj.bcebos.com/imikolov%2Fsimple-examples.tgz"
MD5 = "30177ea32e27c525793142b6bf2c8e2d"
DataType = enum.IntEnum("DataType", "NGRAM SEQ")


def _sentences(part: str, path: str | None = None) -> list[list[Any]]:
    with open_tar(path or common.download(URL, "imikolov", MD5)) as archive:
        lines = archive.extractfile(f"./simple-examples/data/ptb.{part}.txt") or ()
        return [["<s>", *line.split(), "<e>"] for line in lines]


def build_dict(min_word_freq: int = 50) -> dict[Any, int]:
    """Number the words that occur more than ``min_word_freq`` times."""
    sentences = _sentences("train") + _sentences("valid")
    return numbered(Counter(word for words in sentences for word in words), min_word_freq)


def _reader(
    part: str, word_idx: dict[Any, int], n: int, data_type: int, path: str | None = None
) -> Reader:
    def read() -> Iterator[Any]:
        for words in _sentences(part, path):
            ids = [word_idx.get(word, word_idx["<unk>"]) for word in words]
            if data_type == DataType.NGRAM:
                yield from (tuple(ids[at : at + n]) for at in range(len(ids) - n + 1))
            elif not 0 < n < len(ids) - 1:
                yield ids[:-1], ids[1:]

    return read


def train(word_idx: dict[Any, int], n: int, data_type: int = DataType.NGRAM) -> Reader:
    """Return the reader of the training set's ``n``-grams, or of its sentences up to that long."""
    return _reader("train", word_idx, n, data_type)


def test(word_idx: dict[Any, int], n: int, data_type: int = DataType.NGRAM) -> Reader:
    """Return the same for the validation set."""
    return _reader("valid", word_idx, n, data_type)
