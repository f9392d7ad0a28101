"""The decorators of readers, which are functions that return samples."""

import pytest

from sampan.dataloader import readers


def five():
    return iter(range(5))


def broken():
    yield 0
    raise KeyError("the cause")


@pytest.mark.parametrize(
    ("reader", "expected"),
    [
        (readers.batch(five, 2), [[0, 1], [2, 3], [4]]),
        (readers.batch(five, 2, drop_last=True), [[0, 1], [2, 3]]),
        (readers.firstn(readers.chain(five, five), 7), [0, 1, 2, 3, 4, 0, 1]),
        (readers.compose(five, readers.compose(five, five)), [(n, n, n) for n in range(5)]),
        (readers.map_readers(max, five, five), [*range(5)]),
        (readers.buffered(readers.cache(five), 2), [*range(5)]),
        (readers.xmap_readers(str, five, 2, 2, order=True), [*"01234"]),
    ],
)
def test_each_pass_gives_the_samples(reader, expected):
    assert list(reader()) == list(reader()) == expected


def test_shuffling_and_processes_lose_nothing():
    assert sorted(readers.shuffle(five, 3)()) == [*range(5)]
    assert sorted(readers.multiprocess_reader([five, five])()) == sorted([*range(5)] * 2)


@pytest.mark.parametrize(
    "reader",
    [
        readers.buffered(broken, 2),
        readers.xmap_readers(str, broken, 2, 2),
        readers.multiprocess_reader([broken]),
    ],
)
def test_an_error_arrives(reader):
    with pytest.raises(KeyError, match="the cause"):
        list(reader())
