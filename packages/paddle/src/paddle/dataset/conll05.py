"""The test set of CoNLL-2005's semantic roles (Carreras and Màrquez, 2005)."""

import gzip
import itertools
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from paddle.dataset import common
from sampan.dataloader.readers import Reader

__all__ = ["get_dict", "get_embedding", "test"]

_ROOT = "https://paddlemodels.bj.bcebos.com/conll05st"
_FILES = {
    "data": ("/conll05st-tests.tar.gz", "387719152ae52d60422c016e92a742fc"),
    "words": ("%2FwordDict.txt", "ea7fb7d4c75cc6254716f0177a506baa"),
    "verbs": ("%2FverbDict.txt", "0d2977293bbb6cbefab5b0f97db1e77c"),
    "roles": ("%2FtargetDict.txt", "d8c7f03ceb5fc2e5a0fa7503a4353751"),
    "embedding": ("%2Femb", "bf436eb0faa1f6f9103017f8be57cdb7"),
}
UNK_IDX = 0


def _fetch(part: str) -> str:
    return common.download(_ROOT + _FILES[part][0], "conll05st", _FILES[part][1])


def get_embedding() -> str:
    """Return the path of pretrained word vectors: a header of 16 bytes, then rows of 32 floats."""
    return _fetch("embedding")


def get_dict() -> tuple[dict[str, int], ...]:
    """Number the words, the verbs and the tags."""
    return _dicts(_fetch)


def _dicts(locate: Callable[[str], str]) -> tuple[dict[str, int], ...]:
    words, verbs, listed = (
        Path(locate(part)).read_text("utf-8").splitlines() for part in ("words", "verbs", "roles")
    )
    roles = sorted({tag.strip()[2:] for tag in listed if tag.startswith(("B-", "I-"))})
    tags = [*(f"{side}-{role}" for role in roles for side in "BI"), "O"]
    return tuple({x.strip(): at for at, x in enumerate(each)} for each in (words, verbs, tags))


def _tags(brackets: tuple[str, ...]) -> Iterator[str]:
    """Turn a column such as ``(A0*  *)  *`` into ``B-A0  I-A0  O``."""
    inside = "O"
    for each in brackets:
        role = each.partition("*")[0].removeprefix("(")
        yield f"B-{role}" if role else inside
        inside = "O" if each.endswith(")") else f"I-{role}" if role else inside


def _propositions(path: str) -> Iterator[tuple[tuple[str, ...], str, list[str]]]:
    with tarfile.open(path) as archive:
        names = (
            f"conll05st-release/test.wsj/{kind}/test.wsj.{kind}.gz" for kind in ("words", "props")
        )
        files: list[Any] = list(map(archive.extractfile, names))
        columns = [gzip.decompress(file.read()).decode().splitlines() for file in files]
    rows = (f"{word} {roles}".split() for word, roles in zip(*columns, strict=False))
    for is_sentence, lines in itertools.groupby(rows, bool):
        if is_sentence:
            words, verbs, *brackets = zip(*lines, strict=True)
            for verb, column in zip((x for x in verbs if x != "-"), brackets, strict=False):
                yield words, verb, list(_tags(column))


def test() -> Reader:
    """Return a reader of nine sequences for each verb of each sentence.

    They are the words; five that repeat the words around the verb; the verb; 1 near it; the tags.
    """
    return _reader(_fetch)


def _reader(locate: Callable[[str], str]) -> Reader:
    word_ids, verb_ids, tag_ids = _dicts(locate)

    def read() -> Iterator[Any]:
        for words, verb, tags in _propositions(locate("data")):
            at, count = tags.index("B-V"), len(words)
            around = ("bos", "bos", *words, "eos", "eos")[at : at + 5]
            yield (
                [word_ids.get(word, UNK_IDX) for word in words],
                *([word_ids.get(word, UNK_IDX)] * count for word in around),
                [verb_ids.get(verb)] * count,
                [int(abs(place - at) <= 2) for place in range(count)],
                [tag_ids.get(tag) for tag in tags],
            )

    return read
