"""MovieLens 1M (Harper and Konstan, 2015): a user's four fields, a film's three, and a rating."""

from __future__ import annotations

import functools
import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from paddle.dataset import common
from sampan.dataloader.readers import Reader

__all__ = [
    "age_table",
    "get_movie_title_dict",
    "max_job_id",
    "max_movie_id",
    "max_user_id",
    "movie_categories",
    "movie_info",
    "test",
    "train",
    "user_info",
]

URL, MD5 = "https://dataset.bj.bcebos.com/movielens%2Fml-1m.zip", "c4d9eecfca2ab87c1945afe126590906"
age_table = [1, 18, 25, 35, 45, 50, 56]


class MovieInfo(NamedTuple):
    """A film."""

    index: int  # type: ignore[assignment]
    categories: list[str]
    title: str

    def value(self) -> list[Any]:
        """Return its fields as ids."""
        categories, words = movie_categories(), get_movie_title_dict()
        return [
            self.index,
            [categories[c] for c in self.categories],
            [words[w] for w in self.title.lower().split()],
        ]


class UserInfo(NamedTuple):
    """A user. ``age`` is a position in `age_table`."""

    index: int  # type: ignore[assignment]
    is_male: bool
    age: int
    job_id: int

    def value(self) -> list[int]:
        """Return its fields as ids."""
        return [self.index, int(not self.is_male), self.age, self.job_id]


def _rows(table: str, path: str | None = None) -> list[list[str]]:
    with zipfile.ZipFile(path or common.download(URL, "movielens", MD5)) as archive:
        lines = archive.read(f"ml-1m/{table}.dat").splitlines()
    return [line.decode("latin-1").split("::") for line in lines]


def _numbered(words: Iterable[str]) -> dict[str, int]:
    return {word: at for at, word in enumerate(sorted(set(words)))}


@functools.cache
def movie_info() -> dict[int, MovieInfo]:
    """Return the films by id."""
    return _movies()


def _movies(path: str | None = None) -> dict[int, MovieInfo]:
    return {
        int(at): MovieInfo(int(at), kinds.split("|"), re.sub(r"\(\d+\)$", "", title))
        for at, title, kinds in _rows("movies", path)
    }


@functools.cache
def user_info() -> dict[int, UserInfo]:
    """Return the users by id."""
    return _users()


def _users(path: str | None = None) -> dict[int, UserInfo]:
    return {
        int(at): UserInfo(int(at), sex == "M", age_table.index(int(age)), int(job))
        for at, sex, age, job, _ in _rows("users", path)
    }


@functools.cache
def movie_categories() -> dict[str, int]:
    """Return the id of each category."""
    return _numbered(kind for movie in movie_info().values() for kind in movie.categories)


@functools.cache
def get_movie_title_dict() -> dict[str, int]:
    """Return the id of each word of the titles."""
    return _numbered(
        word for movie in movie_info().values() for word in movie.title.lower().split()
    )


def max_movie_id() -> int:
    """Return the largest id of a film."""
    return max(movie_info())


def max_user_id() -> int:
    """Return the largest id of a user."""
    return max(user_info())


def max_job_id() -> int:
    """Return the largest id of a job."""
    return max(user.job_id for user in user_info().values())


def _ratings(is_test: bool) -> Iterator[Any]:
    random = np.random.RandomState(0)
    for user, movie, stars, _ in _rows("ratings"):
        if (random.random() < 0.1) == is_test:
            yield [
                *user_info()[int(user)].value(),
                *movie_info()[int(movie)].value(),
                [float(stars) * 2 - 5],
            ]


def train() -> Reader:
    """Return the reader of nine tenths of the ratings."""
    return functools.partial(_ratings, False)


def test() -> Reader:
    """Return the reader of the other tenth."""
    return functools.partial(_ratings, True)
