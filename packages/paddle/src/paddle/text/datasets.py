"""The corpora of `paddle.dataset` as Datasets, from a given file or a checked download."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from paddle import _lazy
from paddle.dataset import common, conll05, imdb, imikolov, movielens, uci_housing, wmt14, wmt16
from paddle.dataset._words import numbered
from sampan.core import get_default_dtype
from sampan.core.arguments import require_choice
from sampan.dataloader import Dataset
from sampan.io.atomic.save import PathLike
from sampan.io.download import download as _download

__all__ = ["WMT14", "WMT16", "Conll05st", "Imdb", "Imikolov", "Movielens", "UCIHousing"]


def _located(given: PathLike | None, url: str, folder: str, md5: str, may_fetch: bool) -> str:
    cached = os.path.join(common.DATA_HOME, folder, url.rpartition("/")[2])
    return os.fspath(given) if given else _download(url, cached, md5, may_fetch)


class _Corpus(Dataset[Any]):
    """Samples in memory, each a tuple of arrays."""

    data: list[Any]

    def __init__(self, mode: str, modes: Collection[str] = ("train", "test")) -> None:
        self.mode = mode.lower()
        require_choice(type(self).__name__, "mode", self.mode, modes)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple(map(np.array, self.data[index]))

    def _require_positive(self, **sizes: int) -> None:
        for name, size in sizes.items():
            if size <= 0:
                raise ValueError(f"{type(self).__name__}: {name} is {size}, but must be positive.")


class UCIHousing(_Corpus):
    """Boston's house prices (Harrison and Rubinfeld, 1978): 13 scaled features, and a price."""

    def __init__(
        self, data_file: PathLike | None = None, mode: str = "train", download: bool = True
    ) -> None:
        super().__init__(mode)
        self.data_file = _located(
            data_file, uci_housing.URL, "uci_housing", uci_housing.MD5, download
        )
        self.dtype = get_default_dtype()
        self.data = list(map(np.hstack, uci_housing._reader(self.mode == "test", self.data_file)()))

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple(np.split(self.data[index].astype(self.dtype), [-1]))


class Imdb(_Corpus):
    """Film reviews (Maas et al., 2011): word ids, and ``[0]`` for praise or ``[1]`` for blame.

    ``word_idx`` numbers the words that occur more than ``cutoff`` times.
    """

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        cutoff: int = 150,
        download: bool = True,
    ) -> None:
        super().__init__(mode)
        path = self.data_file = _located(data_file, imdb.URL, "imdb", imdb.MD5, download)
        reviews = imdb._reviews(r"aclImdb/(train|test)/(pos|neg)/.*\.txt$", path)
        self.word_idx = numbered(_counts(reviews), cutoff)
        samples = list(imdb._reader(self.mode, self.word_idx, path)())
        self.docs, self.labels = ([sample[at] for sample in samples] for at in (0, 1))

    def __len__(self) -> int:
        return len(self.docs)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return np.array(self.docs[index]), np.array([self.labels[index]])


def _counts(texts: Iterable[Iterable[Any]]) -> Counter[Any]:
    return Counter(word for words in texts for word in words)


class Imikolov(_Corpus):
    """Mikolov's Penn Treebank, as "NGRAM"s of ``window_size`` ids or as "SEQ"uences up to that."""

    def __init__(
        self,
        data_file: PathLike | None = None,
        data_type: str = "NGRAM",
        window_size: int = -1,
        mode: str = "train",
        min_word_freq: int = 50,
        download: bool = True,
    ) -> None:
        super().__init__(mode)
        self.data_type, self.window_size = data_type.upper(), window_size
        require_choice("Imikolov", "data_type", self.data_type, ("NGRAM", "SEQ"))
        if self.data_type == "NGRAM":
            self._require_positive(window_size=window_size)
        path = _located(data_file, imikolov.URL, "imikolov", imikolov.MD5, download)
        texts = imikolov._sentences("train", path) + imikolov._sentences("valid", path)
        self.data_file, self.word_idx = path, numbered(_counts(texts), min_word_freq)
        kind = imikolov.DataType[self.data_type]
        self.data = list(imikolov._reader(self.mode, self.word_idx, window_size, kind, path)())


class Movielens(_Corpus):
    """MovieLens 1M (Harper and Konstan, 2015): a user's four fields, a film's three, a rating."""

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        test_ratio: float = 0.1,
        rand_seed: int = 0,
        download: bool = True,
    ) -> None:
        super().__init__(mode)
        path = _located(data_file, movielens.URL, "sentiment", movielens.MD5, download)
        self.data_file, self.data = path, []
        self.movie_info, self.user_info = movielens._movies(path), movielens._users(path)
        films, random = self.movie_info.values(), np.random.RandomState(rand_seed)
        self.categories_dict = movielens._numbered(x for film in films for x in film.categories)
        self.movie_title_dict = movielens._numbered(
            word for film in films for word in film.title.lower().split()
        )
        fields = {
            film.index: [
                [film.index],
                [self.categories_dict[kind] for kind in film.categories],
                [self.movie_title_dict[word] for word in film.title.lower().split()],
            ]
            for film in films
        }
        for user, film, stars, _ in movielens._rows("ratings", path):
            if (random.random() < test_ratio) == (self.mode == "test"):
                own = ([field] for field in self.user_info[int(user)].value())
                self.data.append([*own, *fields[int(film)], [float(stars) * 2 - 5]])


class WMT14(_Corpus):
    """French and English sentences: the source's ids, the target's, and those from its second."""

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        dict_size: int = -1,
        download: bool = True,
    ) -> None:
        super().__init__(mode, ("train", "test", "gen"))
        self._require_positive(dict_size=dict_size)
        self.data_file = _located(data_file, wmt14.URL_TRAIN, "wmt14", wmt14.MD5_TRAIN, download)
        self.dict_size = dict_size
        self.data = list(wmt14._reader(self.mode, dict_size, self.data_file)())

    def get_dict(self, reverse: bool = False) -> tuple[dict[Any, Any], ...]:
        """Number the source's and the target's words, or with ``reverse`` look them up."""
        return wmt14._dicts(self.dict_size, reverse, self.data_file)


class WMT16(_Corpus):
    """English and German captions (Elliott and others, 2016), from ``lang``, as in `WMT14`."""

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        src_dict_size: int = -1,
        trg_dict_size: int = -1,
        lang: str = "en",
        download: bool = True,
    ) -> None:
        super().__init__(mode, ("train", "test", "val"))
        self._require_positive(src_dict_size=src_dict_size, trg_dict_size=trg_dict_size)
        self.data_file = _located(data_file, wmt16.DATA_URL, "wmt16", wmt16.DATA_MD5, download)
        self.lang, self.src_dict_size, self.trg_dict_size = lang, src_dict_size, trg_dict_size
        reader = wmt16._reader(self.mode, src_dict_size, trg_dict_size, lang, self.data_file)
        self.data = list(reader())

    def get_dict(self, lang: str, reverse: bool = False) -> dict[Any, Any]:
        """Number the words of a language, or with ``reverse`` look them up."""
        size = self.src_dict_size if lang == self.lang else self.trg_dict_size
        return wmt16._dict(lang, size, reverse, self.data_file)


class Conll05st(_Corpus):
    """CoNLL-2005's semantic roles (Carreras and Màrquez), as `paddle.dataset.conll05` has them."""

    def __init__(
        self,
        data_file: PathLike | None = None,
        word_dict_file: PathLike | None = None,
        verb_dict_file: PathLike | None = None,
        target_dict_file: PathLike | None = None,
        emb_file: PathLike | None = None,
        download: bool = True,
    ) -> None:
        super().__init__("test")
        files = data_file, word_dict_file, verb_dict_file, target_dict_file, emb_file
        self._given, self._may_fetch = dict(zip(conll05._FILES, files, strict=True)), download
        self.data = list(conll05._reader(self._locate)())

    def _locate(self, part: str) -> str:
        name, md5 = conll05._FILES[part]
        return _located(self._given[part], conll05._ROOT + name, "conll05st", md5, self._may_fetch)

    def get_dict(self) -> tuple[dict[str, int], ...]:
        """Number the words, the verbs and the tags."""
        return conll05._dicts(self._locate)

    def get_embedding(self) -> str:
        """Return the path of pretrained word vectors."""
        return self._locate("embedding")


__getattr__, __dir__ = _lazy.attach(__name__)
