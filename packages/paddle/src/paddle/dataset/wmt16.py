"""The English and German captions of WMT 2016's multimodal task (Elliott and others, 2016)."""

import functools
import tarfile
from collections import Counter
from collections.abc import Iterator
from typing import Any

from paddle.dataset import common
from sampan.dataloader.readers import Reader

__all__ = ["fetch", "get_dict", "test", "train", "validation"]

DATA_URL = "https://paddlemodels.bj.bcebos.com/wmt/wmt16.tar.gz"
DATA_MD5 = "0c38be43600334966403524a40dcd81e"
START_MARK, END_MARK, UNK_MARK = "<s>", "<e>", "<unk>"
_TOTALS = {"en": 11250, "de": 19220}


def fetch() -> str:
    """Return the path of the archive, fetching it if need be."""
    return common.download(DATA_URL, "wmt16", DATA_MD5, "wmt16.tar.gz")


def _pairs(part: str, path: str | None) -> Iterator[dict[str, list[str]]]:
    with tarfile.open(path or fetch()) as archive:
        for line in archive.extractfile(f"wmt16/{part}") or ():
            if len(sides := line.decode().strip().split("\t")) == 2:
                yield dict(zip(_TOTALS, map(str.split, sides), strict=True))


def get_dict(lang: str, dict_size: int, reverse: bool = False) -> dict[Any, Any]:
    """Number the three marks and then the commonest words, or with ``reverse`` look them up."""
    return _dict(lang, dict_size, reverse, None)


def _dict(lang: str, dict_size: int, reverse: bool, path: str | None) -> dict[Any, Any]:
    if lang not in _TOTALS:
        raise ValueError(f"The language is {lang!r}, but must be 'en' or 'de'.")
    counts = Counter(word for pair in _pairs("train", path) for word in pair[lang])
    words = [START_MARK, END_MARK, UNK_MARK, *(word for word, _ in counts.most_common())]
    numbered = dict(enumerate(words[: min(dict_size, _TOTALS[lang])]))
    return numbered if reverse else {word: at for at, word in numbered.items()}


def _reader(
    part: str, src_dict_size: int, trg_dict_size: int, src_lang: str = "en", path: str | None = None
) -> Reader:
    """Return a reader of the source's ids, the target's, and the target's from its second on."""
    sizes = {src_lang: src_dict_size, "de" if src_lang == "en" else "en": trg_dict_size}
    dicts = functools.cache(
        lambda: {lang: _dict(lang, size, False, path) for lang, size in sizes.items()}
    )

    def read() -> Iterator[Any]:
        for pair in _pairs(part, path):
            source, target = ([ids.get(x, 2) for x in pair[lang]] for lang, ids in dicts().items())
            yield [0, *source, 1], [0, *target], [*target, 1]

    return read


train, test, validation = (functools.partial(_reader, part) for part in ("train", "test", "val"))
