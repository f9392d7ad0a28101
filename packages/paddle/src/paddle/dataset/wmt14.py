"""A selection of WMT 2014's French and English sentences."""

import functools
import itertools
import tarfile
from collections.abc import Iterator
from typing import Any

from paddle.dataset import common
from sampan.dataloader.readers import Reader

__all__ = ["gen", "get_dict", "test", "train"]

URL_TRAIN = "https://paddlemodels.bj.bcebos.com/wmt/wmt14.tgz"
MD5_TRAIN = "0791583d57d5beb693b9414c5b36798c"
START, END, UNK, UNK_IDX = "<s>", "<e>", "<unk>", 2
_LONGEST = 80


def _lines(suffix: str, path: str | None) -> Iterator[str]:
    with tarfile.open(path or common.download(URL_TRAIN, "wmt14", MD5_TRAIN)) as archive:
        for member in archive:
            if member.name.endswith(suffix):
                yield from (line.decode().strip() for line in archive.extractfile(member) or ())


def get_dict(dict_size: int, reverse: bool = True) -> tuple[dict[Any, Any], ...]:
    """Look up the source's and the target's commonest words, or without ``reverse`` number them."""
    return _dicts(dict_size, reverse, None)


def _dicts(dict_size: int, reverse: bool, path: str | None) -> tuple[dict[Any, Any], ...]:
    sides = (
        enumerate(itertools.islice(_lines(f"{side}.dict", path), dict_size))
        for side in ("src", "trg")
    )
    return tuple(dict(each) if reverse else {word: at for at, word in each} for each in sides)


def _reader(part: str, dict_size: int, path: str | None = None) -> Reader:
    """Return a reader of the source's ids, the target's, and the target's from its second on."""

    def read() -> Iterator[Any]:
        sources, targets = _dicts(dict_size, False, path)
        for line in _lines(f"{part}/{part}", path):
            if len(sides := line.split("\t")) == 2:
                source = [sources.get(word, UNK_IDX) for word in (START, *sides[0].split(), END)]
                target = [targets.get(word, UNK_IDX) for word in sides[1].split()]
                if max(len(source), len(target)) <= _LONGEST:
                    yield source, [targets[START], *target], [*target, targets[END]]

    return read


train, test, gen = (functools.partial(_reader, part) for part in ("train", "test", "gen"))
